#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>

#include "core/function_ref.hpp"
#include "core/threads/mutex.hpp"
#include "readers/geometry/grid.hpp"

namespace gridstream {

/// Of the 64 MiB that the process may take beside its budget, what opening may use. A smaller excess is left to the
/// memory plan, which knows the least budget exactly.
inline constexpr Index kOpeningSlackBytes = 24 * kMiB;

/// Keeps what grows with the cells of a job's grids within its budget, before there is a pool to reserve from:
/// positions, areas, regions, and the work on them. Memory is counted before it is allocated. Thread-safe.
class GridMemory {
 public:
  /// Bytes that are counted until its last copy is destroyed.
  using Hold = std::shared_ptr<const void>;

  /// Gives the values from `first` on. It is called once for each piece of a list, in order.
  template <class Value>
  using Fill = FunctionRef<void(Index first, std::span<Value> piece)>;

  static constexpr Index kValuesInPiece = Index{1} << 18;

  /// Shorter lists are among the program's own memory, or counted with the index.
  static bool is_long(Index count) { return count >= 64 * kKiB; }

  explicit GridMemory(Index budget_bytes = kHuge) : budget_bytes_(budget_bytes) {}

  /// Not while other threads use the object.
  void set_budget(Index budget_bytes) { budget_bytes_ = budget_bytes; }

  /// Throws ErrorCode::memory if the budget has no room, as do the functions below.
  [[nodiscard]] Hold hold(Index size_bytes);

  /// Runs what takes `working_bytes` for a moment. Where that is much, threads take turns.
  void work(Index working_bytes, FunctionRef<void()> action);

  /// A list that equals one which the process has already is that one, and takes no room. So a thousand files of one
  /// mesh cost its positions once, even for a moment. `fill` may take `working_bytes`, and must make no list itself.
  template <class Value>
  SharedList<Value> list(Index count, Fill<Value> fill, Index working_bytes = 0);

  /// The values at the first `count` of `cells`. Consecutive ones take no room.
  template <class Value>
  SharedList<Value> pick(const SharedList<Value>& values, const AxisMap& cells, Index count);

  /// `held` was taken for the values before they were made.
  template <class Value>
  static SharedList<Value> keep(std::vector<Value> values, Hold held) {
    const auto owner = std::make_shared<const std::pair<std::vector<Value>, Hold>>(std::move(values), std::move(held));
    return {std::shared_ptr<const Value>{owner, owner->first.data()}, std::ssize(owner->first)};
  }

  [[nodiscard]] Index held_bytes() const { return *held_bytes_; }

  /// The least budget that had room for all so far.
  [[nodiscard]] Index least_budget_bytes() const { return peak_bytes_ - kOpeningSlackBytes; }

  /// Whether something has been refused.
  [[nodiscard]] bool is_short() const { return is_short_; }

  /// From now on a refusal names the budget that this gives. Not while other threads use the object.
  void advise(std::function<Index()> sufficient_budget_bytes) { advice_ = std::move(sufficient_budget_bytes); }

  [[noreturn]] void refuse();

 private:
  Index budget_bytes_;
  const std::shared_ptr<std::atomic<Index>> held_bytes_ = std::make_shared<std::atomic<Index>>(0);
  std::atomic<Index> peak_bytes_ = 0;
  std::atomic<bool> is_short_ = false;
  std::function<Index()> advice_;
  /// Held through large work, so that neither its memory nor an equal list is there twice. It guards no member.
  Mutex turn_;
};

}  // namespace gridstream
