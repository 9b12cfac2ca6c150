#include "readers/formats/grib/inventory.hpp"

#include <map>

#include "core/advice.hpp"
#include "core/containers/lru.hpp"
#include "core/fail.hpp"
#include "core/threads/mutex.hpp"
#include "core/values/hash.hpp"
#include "readers/formats/grib/framing/gzip.hpp"
#include "readers/formats/grib/framing/sidecar.hpp"
#include "readers/formats/grib/metadata/parameter.hpp"
#include "storage/background.hpp"
#include "storage/side_by_side.hpp"

namespace gridstream::grib {
namespace {

using Names = std::pair<std::string, std::string>;

ByteWindow::ReadSome reads_of(const Object& file) {
  return [&file](Index offset, std::span<std::byte> out) {
    const Index count = std::clamp<Index>(file.size_bytes() - offset, 0, std::ssize(out));
    if (count > 0) file.read(offset, out.first(count));
    return count;
  };
}

/// Gathers an Inventory, map by map.
class Clerk {
 public:
  explicit Clerk(const Opening& opening) : opening_(opening) {}

  [[nodiscard]] bool wants(const Names& names) const {
    return !opening_.wants || opening_.wants(names.first, false) || opening_.wants(names.second, true) ||
           (!short_name_of(names.first).empty() && opening_.wants(short_name_of(names.first), true));
  }

  /// Returns what the map is of.
  std::shared_ptr<const Parameter> add(const Sections& sections) {
    inventory.editions.insert(sections.edition);
    Entry entry{read_product(sections), sections.map};
    const GridPlacement placement = place_on_grid(sections);
    entry.grid = placement.grid;
    entry.map.order = placement.order;
    entry.is_along_axes = placement.has_vectors_along_axes && entry.product.parameter->is_vector_part;
    const Geometry& grid = *inventory.grids[entry.grid];
    std::shared_ptr<const Parameter> parameter = entry.product.parameter;
    if (grid.problem.empty()) check_sizes(sections, grid.cells());
    const auto [verdict, is_new] = is_wanted_.try_emplace(parameter);
    if (is_new) verdict->second = wants({parameter->name, parameter->numbers});
    if (verdict->second) {
      std::string problem = !grid.problem.empty() ? grid.problem : parameter->problem;
      if (problem.empty()) problem = problem_of_packing(sections);
      if (!problem.empty()) entry.problem = &*inventory.problems.insert(std::move(problem)).first;
      inventory.entries.push_back(std::move(entry));
    } else if (is_new) {
      inventory.others.emplace(parameter->name, parameter->numbers);
    }
    return parameter;
  }

  Inventory inventory;

 private:
  struct GridPlacement {
    std::size_t grid;    ///< Its place in the inventory.
    std::uint8_t order;  ///< The CellOrder that puts the map on it.
    bool has_vectors_along_axes;
  };

  GridPlacement place_on_grid(const Sections& sections) {
    const Index key = Digest{}.add(sections.grid).value();
    if (const auto known = placements_.find(key); known != placements_.end()) return known->second;
    const auto own = geometry_of(sections.edition, sections.grid);
    for (std::size_t grid = 0; grid < inventory.grids.size(); ++grid) {
      if (const auto order = inventory.grids[grid]->order_of(*own))
        return placements_[key] = {grid, *order, own->has_vectors_along_axes};
    }
    inventory.grids.push_back(own);
    return placements_[key] = {inventory.grids.size() - 1, own->order, own->has_vectors_along_axes};
  }

  const Opening& opening_;
  std::map<Index, GridPlacement> placements_;
  std::map<std::shared_ptr<const Parameter>, bool> is_wanted_;
};

Inventory walk_through(const SourceFile& source, const Object& file, const Opening& opening) {
  constexpr Index kShortMessageBytes = 8 * kKiB;
  constexpr Index kShortRemoteMessageBytes = 64 * kKiB;
  constexpr Index kMessagesInRead = 16;
  const Index short_bytes = source.is_remote() ? kShortRemoteMessageBytes : kShortMessageBytes;
  std::optional<GzipStream> gzip;
  if (is_gzip(file.read_some(0, 2)))
    gzip.emplace(file.size_bytes(), [&](Index offset, std::span<std::byte> out) { file.read(offset, out); });
  ByteWindow window{gzip ? [&](Index offset, std::span<std::byte> out) { return gzip->read(offset, out); }
                         : reads_of(file)};
  const Index total = ceil_div(file.size_bytes(), kMiB);
  std::optional<Progress> progress;
  if (opening.reporter != nullptr) progress.emplace(*opening.reporter, "looking through GRIB, MiB", total);

  Clerk clerk{opening};
  clerk.inventory.is_under_gzip = gzip.has_value();
  MessageStart start;
  try {
    Next next = Next::end;
    for (; (next = find_message(window, start.begin)) == Next::message; ++start.number) {
      const Index end = read_message(window, start, [&](const Sections& sections) { clerk.add(sections); });
      const bool is_short = end - start.begin < short_bytes;
      window.least_read_bytes = is_short ? kMessagesInRead * short_bytes : ByteWindow::kHeadBytes;
      start.begin = end;
      if (progress) progress->update((gzip ? gzip->packed_position() : end) / kMiB);
    }
    if (next == Next::leftovers) {
      clerk.inventory.remark =
          fmt::format("a map may be lost, since the file's bytes from {} on are no whole message", start.begin);
    }
  } catch (const DamagedBytes& damage) {
    fail_as_damaged(source.shown, fmt::format("GRIB message {}, at byte {}, is damaged: {}", start.number, start.begin,
                                              damage.what()));
  }
  if (progress) progress->update(total);
  return std::move(clerk.inventory);
}

/// Which variables the subjects of sidecars have turned out to be. Their words are not ecCodes', so one message of
/// each subject is read, once for all the files of a producer.
struct KnownSubjects {
  /// A subject's names only grow, until it is forgotten. No message is read under it.
  Mutex mutex;
  Lru<Index, std::vector<Names>> names GUARDED_BY(mutex){16'384};
};

class ListedWalk {
 public:
  ListedWalk(const Object& file, std::vector<ListedMessage> list, const Opening& opening)
      : file_(file), list_(std::move(list)), is_read_(list_.size()), clerk_(opening), opening_(opening) {}

  /// Throws DamagedBytes where the list and the file disagree.
  Inventory run() {
    if (list_.front().begin > kWidestPadding) throw DamagedBytes{"the list lacks messages"};
    read({0});  // It tells the producer.
    std::set<std::string_view> unknown;
    read_where([&](std::size_t i) {
      return (!names_of(i) && unknown.insert(list_[i].subject).second) || i + 1 == list_.size();
    });
    // Only the messages say which grids there are.
    const bool wants_grids = clerk_.wants({"latitude", "longitude"});
    read_where([&](std::size_t i) {
      const auto names = names_of(i);
      if (wants_grids || !names) return true;
      if (std::any_of(names->begin(), names->end(), [&](const Names& one) { return clerk_.wants(one); })) return true;
      clerk_.inventory.others.insert(names->begin(), names->end());
      return false;
    });
    std::deque<Entry>& entries = clerk_.inventory.entries;
    std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.map.begin < b.map.begin; });
    return std::move(clerk_.inventory);
  }

 private:
  static constexpr Index kWidestPadding = 128;
  static constexpr std::size_t kHeadsAtOnce = 256;

  [[nodiscard]] Index key_of(std::size_t i) const { return Digest{}.add(producer_).add(list_[i].subject).value(); }

  [[nodiscard]] std::optional<std::vector<Names>> names_of(std::size_t i) const {
    const MutexLock lock{known_.mutex};
    const std::vector<Names>* names = known_.names.find(key_of(i));
    return names != nullptr ? std::optional{*names} : std::nullopt;
  }

  void read_where(FunctionRef<bool(std::size_t)> is_needed) {
    std::vector<std::size_t> needed;
    for (std::size_t i = 0; i < list_.size(); ++i) {
      if (!is_read_[i] && is_needed(i)) needed.push_back(i);
      if (needed.size() == kHeadsAtOnce) read(std::exchange(needed, {}));
    }
    if (!needed.empty()) read(needed);
  }

  void read(const std::vector<std::size_t>& messages) {
    if (opening_.reporter != nullptr) opening_.reporter->poll();
    std::vector<Range> ranges;
    for (const std::size_t i : messages) {
      if (list_[i].begin >= file_.size_bytes()) throw DamagedBytes{"the list goes past the file"};
      ranges.push_back({list_[i].begin, std::min(list_[i].begin + ByteWindow::kHeadBytes, file_.size_bytes())});
    }
    std::vector<std::string> heads = read_side_by_side(file_, ranges);
    for (std::size_t k = 0; k < messages.size(); ++k) read_head(messages[k], std::move(heads[k]));
  }

  void read_head(std::size_t i, std::string head) {
    const ListedMessage& listed = list_[i];
    ByteWindow window{reads_of(file_), listed.begin, std::move(head)};
    std::vector<Names> names;
    // The first is read to its end, to see that the list has a line for each map.
    const MessageStart start{listed.begin, static_cast<Index>(i) + 1, listed.maps == 1 && i > 0};
    const Index end = read_message(window, start, [&](const Sections& sections) {
      if (i == 0) producer_ = 2 * sections.centre() + sections.edition;
      const auto parameter = clerk_.add(sections);
      names.emplace_back(parameter->name, parameter->numbers);
    });
    const Index padding = (i + 1 < list_.size() ? list_[i + 1].begin : file_.size_bytes()) - end;
    if (padding < 0 || padding > kWidestPadding || std::ssize(names) != listed.maps)
      throw DamagedBytes{"the list is of another file"};
    is_read_[i] = true;
    const MutexLock lock{known_.mutex};
    std::vector<Names>& all = known_.names.insert(key_of(i), {});
    for (const Names& one : names) {
      if (std::find(all.begin(), all.end(), one) == all.end()) all.push_back(one);
    }
  }

  const Object& file_;
  std::vector<ListedMessage> list_;
  std::vector<bool> is_read_;
  Clerk clerk_;
  const Opening& opening_;
  KnownSubjects& known_ = of_this_process<KnownSubjects>();
  Index producer_ = 0;
};

}  // namespace

Inventory take_inventory(const SourceFile& source, const Object& file, const Opening& opening) {
  try {
    if (source.is_remote() && file.size_bytes() > kSmallFileBytes) {
      if (auto list = read_sidecar(source, opening.note); !list.empty())
        return ListedWalk{file, std::move(list), opening}.run();
    }
  } catch (const DamagedBytes&) {
    // Either the list does not fit the file, or the walk will find the damage and name it.
  }
  return walk_through(source, file, opening);
}

}  // namespace gridstream::grib
