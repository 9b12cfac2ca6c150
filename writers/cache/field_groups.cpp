#include "writers/cache/field_groups.hpp"

#include "config/derived.hpp"
#include "config/packing.hpp"
#include "config/spans.hpp"
#include "readers/catalogue/variables/kinds.hpp"

namespace gridstream::cache {
namespace {

bool read_alike(const Field& a, const Field& b) {
  const auto how = [](const Field& f) {
    std::string packing;
    for (const StatedPacking& entry : f.packing) packing += format_packing(entry) + "\n";
    return std::tuple{f.files,          f.dims.time,    f.dims.y, f.dims.x, f.duplicates,
                      f.time_from_name, f.vars.empty(), packing,  f.runs,   f.calendar};
  };
  return how(a) == how(b);
}

template <class Item>
std::vector<Item> with_those_of(std::vector<Item> items, const std::vector<Item>& others) {
  for (const Item& item : others) {
    if (std::find(items.begin(), items.end(), item) == items.end()) items.push_back(item);
  }
  return items;
}

/// A dimension is kept whole unless both select from it, and both by numbers or both by labels.
void merge_selections(std::map<std::string, Selected>& into, const std::map<std::string, Selected>& other) {
  std::erase_if(into, [&](const auto& entry) {
    return !other.contains(entry.first) || other.at(entry.first).labels().empty() != entry.second.labels().empty();
  });
  for (auto& [dimension, selected] : into) {
    if (selected.labels().empty()) {
      selected = with_those_of(selected.numbers(), other.at(dimension).numbers());
    } else {
      selected = with_those_of(selected.labels(), other.at(dimension).labels());
    }
  }
}

void merge(Field& into, const Field& other) {
  for (const VariableName& name : other.vars) {
    const auto same = [&](const VariableName& known) { return known.stored == name.stored; };
    if (std::none_of(into.vars.begin(), into.vars.end(), same)) into.vars.push_back({name.stored});
  }
  merge_selections(into.select, other.select);
}

/// The group goes by stored names, whatever a field calls a variable.
void merge_times(FieldGroup& group, const Field& field) {
  const auto stored = [&](const std::string& name) {
    const auto is_it = [&](const VariableName& one) { return one.as == name; };
    const auto found = std::find_if(field.vars.begin(), field.vars.end(), is_it);
    return found == field.vars.end() ? name : found->stored;
  };
  const auto add = [](std::vector<std::string>& names, const std::string& name) {
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  };
  for (const auto& [name, span] : field.spans) {
    if (span.kind != StatedSpan::Kind::as_stored) group.field.spans.emplace(stored(name), span);
  }
  for (const std::string& name : field.static_vars) add(group.field.static_vars, stored(name));
  for (const std::string& name : field.samples) add(group.samples, name);
  for (const auto& entry : field.accumulate) group.uses.emplace(stored(entry.first), Statistic::sum);
  for (const auto& entry : field.average) group.uses.emplace(stored(entry.first), Statistic::mean);
  group.is_matched = group.is_matched || field.match.value_or(Match::exact) != Match::exact;
}

}  // namespace

std::vector<FieldGroup> group_fields(const Job& job) {
  std::vector<FieldGroup> groups;
  for (const Field& given : job.fields) {
    if (given.files.empty()) continue;  // Computed channels need no cache.
    const Field field = with_stored_vars(given);
    auto group =
        std::find_if(groups.begin(), groups.end(), [&](const FieldGroup& f) { return read_alike(f.field, field); });
    if (group == groups.end()) {
      group = groups.insert(groups.end(), {{.name = field.name,
                                            .files = field.files,
                                            .select = field.select,
                                            .runs = field.runs,
                                            .duplicates = field.duplicates,
                                            .time_from_name = field.time_from_name,
                                            .dims = field.dims,
                                            .packing = field.packing,
                                            .calendar = field.calendar}});
    }
    merge(group->field, field);
    merge_times(*group, field);
    if (field.grid != GridUse::same) group->field.grid = field.grid;
    group->members.push_back(field.name);
  }
  return groups;
}

}  // namespace gridstream::cache
