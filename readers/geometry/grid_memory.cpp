#include "readers/geometry/grid_memory.hpp"

#include <algorithm>
#include <cstring>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "storage/background.hpp"

namespace gridstream {
namespace {

/// The long lists of this process, for as long as somebody has them.
template <class Value>
class LivingLists {
 public:
  using First = std::shared_ptr<const Value>;

  std::vector<First> of_size(Index count) {
    std::vector<First> found;
    const MutexLock lock{mutex_};
    std::erase_if(lists_, [](const auto& list) { return list.first.expired(); });
    for (const auto& [list, size] : lists_) {
      if (First first = size == count ? list.lock() : nullptr) found.push_back(std::move(first));
    }
    return found;
  }

  void add(const First& first, Index count) {
    const MutexLock lock{mutex_};
    lists_.emplace_back(first, count);
  }

 private:
  Mutex mutex_;  ///< A list is added only when it is whole.
  std::vector<std::pair<std::weak_ptr<const Value>, Index>> lists_ GUARDED_BY(mutex_);
};

/// Compares each piece with the living lists, and begins a new list only when the last of those differs.
template <class Value>
SharedList<Value> find_or_make_list(GridMemory& memory, Index count, GridMemory::Fill<Value> fill) {
  auto& living = of_this_process<LivingLists<Value>>();
  auto alike = living.of_size(count);
  std::vector<Value> made;
  GridMemory::Hold held;
  const auto begin_list = [&](std::span<const Value> so_far) {
    held = memory.hold(saturating_mul(count, sizeof(Value)));
    made.reserve(count);
    made.assign(so_far.begin(), so_far.end());
  };
  if (alike.empty()) begin_list({});
  std::vector<Value> piece;
  for (Index first = 0; first < count; first += GridMemory::kValuesInPiece) {
    Interruptible::poll();
    piece.resize(std::min(GridMemory::kValuesInPiece, count - first));
    fill(first, piece);
    if (!alike.empty()) {
      const auto any = alike.front();
      std::erase_if(alike, [&](const auto& list) {
        return std::memcmp(list.get() + first, piece.data(), piece.size() * sizeof(Value)) != 0;
      });
      if (!alike.empty()) continue;
      begin_list({any.get(), static_cast<std::size_t>(first)});
    }
    made.insert(made.end(), piece.begin(), piece.end());
  }
  if (!alike.empty()) return {alike.front(), count};
  const auto list = std::make_shared<const SharedList<Value>>(GridMemory::keep(std::move(made), std::move(held)));
  const std::shared_ptr<const Value> first{list, list->data()};
  living.add(first, count);
  return {first, count};
}

}  // namespace

GridMemory::Hold GridMemory::hold(Index size_bytes) {
  const Index bytes = std::min(size_bytes, kHuge);
  const Index total = *held_bytes_ += bytes;
  Hold held{this, [counter = held_bytes_, bytes](const void* /*only not null*/) { *counter -= bytes; }};
  if (total > budget_bytes_ + kOpeningSlackBytes) refuse();
  for (Index peak = peak_bytes_; peak < total && !peak_bytes_.compare_exchange_weak(peak, total);) {
  }
  return held;
}

void GridMemory::work(Index working_bytes, FunctionRef<void()> action) {
  if (working_bytes <= kMiB) return action();
  const MutexLock lock{turn_};
  const Hold held = hold(working_bytes);
  action();
}

template <class Value>
SharedList<Value> GridMemory::list(Index count, Fill<Value> fill, Index working_bytes) {
  if (!is_long(count)) {
    std::vector<Value> values(count);
    work(working_bytes, [&] { fill(0, values); });
    return values;
  }
  const MutexLock lock{turn_};
  if (is_short_ && !advice_) refuse();  // The job's other files are only looked through, for what they would need.
  const Hold held = hold(working_bytes);
  return find_or_make_list(*this, count, fill);
}

template <class Value>
SharedList<Value> GridMemory::pick(const SharedList<Value>& values, const AxisMap& cells, Index count) {
  if (values.empty()) return {};
  if (!cells.listed && cells.step == 1 && cells.first + count <= cells.length) return values.part(cells.first, count);
  return list<Value>(count, [&](Index first, std::span<Value> piece) {
    for (Value& value : piece) value = values[cells(first++)];
  });
}

void GridMemory::refuse() {
  is_short_ = true;
  fail(ErrorCode::memory,
       "a memory budget of {} is too small for the positions of the grid's cells{}; raise memory.host",
       format_bytes(budget_bytes_),
       advice_ ? fmt::format("; the least that works is {} or less", format_setting(advice_())) : "");
}

template SharedList<double> GridMemory::list(Index, Fill<double>, Index);
template SharedList<float> GridMemory::list(Index, Fill<float>, Index);
template SharedList<Index> GridMemory::list(Index, Fill<Index>, Index);
template SharedList<double> GridMemory::pick(const SharedList<double>&, const AxisMap&, Index);
template SharedList<float> GridMemory::pick(const SharedList<float>&, const AxisMap&, Index);

}  // namespace gridstream
