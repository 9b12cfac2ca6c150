#include "readers/formats/grib/cubes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/text.hpp"
#include "core/values/dates.hpp"

namespace gridstream::grib {
namespace {

using Step = std::pair<Time, Time>;  ///< Its run, and its valid time.
using Entries = std::vector<const Entry*>;

/// What a job can tell variables apart by.
auto subject_of(const Entry& entry) {
  const Parameter& parameter = *entry.product.parameter;
  return std::tuple_cat(std::tie(parameter.name, parameter.level_type, parameter.statistic, parameter.marks, entry.grid,
                                 entry.is_along_axes, entry.product.level.kind),
                        std::tuple{entry.product.member.has_value()});
}

auto slot_of(const Entry& entry) {
  return std::tie(entry.product.run, entry.product.valid, entry.product.member, entry.product.level);
}

/// What sets a map apart from the first of its subject and its slot, which has the shortest window. Empty if it is
/// only a repeat.
std::string distinction_of(const Entry& entry, std::span<const Entry* const> earlier) {
  const Product& own = entry.product;
  const Product& first = earlier[0]->product;
  const bool is_from_start = own.valid - own.window_seconds * kSecond == own.run;
  if (own.window_seconds != first.window_seconds)
    return is_from_start ? "_from_start" : "_" + format_duration(own.window_seconds * kSecond);
  // GFS has both of its windows even at the first steps, where they are one.
  if (own.window_seconds > 0 && is_from_start && own.parameter->centre == kNcep && own.variant == first.variant)
    return "_from_start";
  std::vector<Index> variants;
  for (const Entry* other : earlier) {
    if (other->product.variant == own.variant) break;
    if (std::find(variants.begin(), variants.end(), other->product.variant) == variants.end())
      variants.push_back(other->product.variant);
  }
  return variants.empty() ? "" : fmt::format("_{}", variants.size() + 1);
}

template <class Value, class Get>
std::vector<Value> distinct_values(const Entries& entries, Get get) {
  std::vector<Value> values;
  values.reserve(entries.size());
  for (const Entry* entry : entries) values.push_back(get(entry->product));
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

template <class Value>
Index place_in(const std::vector<Value>& sorted, const Value& value) {
  return std::lower_bound(sorted.begin(), sorted.end(), value) - sorted.begin();
}

void find_axes(const Entries& entries, Cube& cube) {
  const Product& first = entries[0]->product;
  if (first.member) cube.members = distinct_values<Index>(entries, [](const Product& p) { return *p.member; });
  if (first.level.kind != Level::Kind::none)
    cube.levels = distinct_values<Level>(entries, [](const Product& p) { return p.level; });
  for (const auto& [run, valid] : distinct_values<Step>(entries, [](const Product& p) {
         return Step{p.run, p.valid};
       })) {
    cube.valid.push_back(valid);
    cube.runs.push_back(run);
  }
  if (distinct_values<Time>(entries, [](const Product& p) { return p.valid; }).size() == cube.valid.size()) return;
  auto runs = distinct_values<Time>(entries, [](const Product& p) { return p.run; });
  auto leads = distinct_values<Time>(entries, [](const Product& p) { return p.valid - p.run; });
  if (runs.size() * leads.size() != cube.valid.size()) return;
  cube.valid.clear();
  cube.runs = std::move(runs);
  cube.leads = std::move(leads);
}

/// In a lagged ensemble each member has runs of its own, so together they would fill little of one box.
std::vector<Entries> split_lagged_members(const Entries& entries) {
  std::map<Index, Entries> by_member;
  for (const Entry* entry : entries) by_member[entry->product.member.value_or(0)].push_back(entry);
  const auto count_runs = [](const Entries& some) {
    return distinct_values<Time>(some, [](const Product& p) { return p.run; }).size();
  };
  std::vector<Entries> members;
  std::size_t own_runs = 0;
  for (auto& [member, some] : by_member) {
    own_runs += count_runs(some);
    members.push_back(std::move(some));
  }
  return 2 * own_runs <= members.size() * count_runs(entries) ? members : std::vector<Entries>{entries};
}

Index first_byte_of(const Entries& entries) {
  Index first = kHuge;
  for (const Entry* entry : entries) first = std::min(first, entry->map.begin);
  return first;
}

Cube make_cube(const Entries& entries, const std::string& distinction) {
  const Parameter& parameter = *entries[0]->product.parameter;
  Cube cube{.parameter = &parameter,
            .statistic = parameter.statistic + distinction,
            .grid = entries[0]->grid,
            .is_along_axes = entries[0]->is_along_axes};
  for (const Entry* entry : entries) {
    if (cube.problem.empty() && entry->problem != nullptr) cube.problem = *entry->problem;
  }
  find_axes(entries, cube);
  const Index leads = std::max<Index>(std::ssize(cube.leads), 1);
  const Index members = std::max<Index>(std::ssize(cube.members), 1);
  const Index levels = std::max<Index>(std::ssize(cube.levels), 1);
  const Index maps = product({std::ssize(cube.runs), leads, members, levels});
  constexpr Index kMostMapsForEntry = 64;
  if (cube.problem.empty() && maps > kMostMapsForEntry * std::ssize(entries)) {
    cube.problem = fmt::format(
        "has only {} of the {} maps that its times, members and levels make; split the file with "
        "grib_copy",
        entries.size(), maps);
  }
  if (!cube.problem.empty()) return cube;

  const bool descends = parameter.level_name == "pressure_level";  // As in ERA5's NetCDF files.
  cube.table =
      std::make_shared<MapTable>(MapTable{parameter.over_window, std::vector<StoredMap>(maps, {.has_gaps = true})});
  cube.absent_maps = maps - std::ssize(entries);
  const auto steps = distinct_values<Step>(entries, [](const Product& p) { return Step{p.run, p.valid}; });
  for (const Entry* entry : entries) {
    const Product& own = entry->product;
    const Index step = place_in(steps, {own.run, own.valid});
    const Index member = place_in(cube.members, own.member.value_or(0));
    const Index level = place_in(cube.levels, own.level);
    StoredMap& map = cube.table->maps[(step * members + member) * levels +
                                      (descends && !cube.levels.empty() ? levels - 1 - level : level)];
    map = entry->map;
    map.window_seconds = static_cast<std::int32_t>(own.window_seconds);
  }
  if (descends) std::reverse(cube.levels.begin(), cube.levels.end());
  return cube;
}

}  // namespace

std::vector<Cube> sort_into_cubes(const Inventory& inventory) {
  std::map<decltype(subject_of(Entry{})), Entries> by_subject;
  for (const Entry& entry : inventory.entries) by_subject[subject_of(entry)].push_back(&entry);

  std::map<Index, Cube> by_first_byte;
  for (auto& [subject, entries] : by_subject) {
    std::stable_sort(entries.begin(), entries.end(), [](const Entry* a, const Entry* b) {
      return std::pair{slot_of(*a), a->product.window_seconds} < std::pair{slot_of(*b), b->product.window_seconds};
    });
    // A repeat goes to a cube of its own, where the job's `duplicates` finds it.
    std::map<std::tuple<std::string, std::string, Index>, Entries> by_kind;
    std::map<std::string, Index> repeats;
    for (std::size_t first = 0, i = 0; i < entries.size(); ++i) {
      if (slot_of(*entries[i]) != slot_of(*entries[first])) {
        first = i;
        repeats.clear();
      }
      const std::string distinction =
          i == first ? "" : distinction_of(*entries[i], std::span{entries}.subspan(first, i - first));
      by_kind[{distinction, entries[i]->product.parameter->numbers, repeats[distinction]++}].push_back(entries[i]);
    }
    for (const auto& [kind, all] : by_kind) {
      for (const Entries& some : split_lagged_members(all))
        by_first_byte.emplace(first_byte_of(some), make_cube(some, std::get<0>(kind)));
    }
  }
  std::vector<Cube> cubes;
  cubes.reserve(by_first_byte.size());
  for (auto& entry : by_first_byte) cubes.push_back(std::move(entry.second));
  return cubes;
}

}  // namespace gridstream::grib
