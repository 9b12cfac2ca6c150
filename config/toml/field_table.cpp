#include "config/toml/field_table.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "config/derived.hpp"
#include "config/packing.hpp"
#include "config/spans.hpp"
#include "config/toml/transform_table.hpp"
#include "config/transforms.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

Subsample read_subsample(Entry entry) {
  if (!entry.is_table()) return entry.parse(parse_subsample);
  using Method = Subsample::Method;
  Subsample subsample;
  Index methods = 0;
  const auto reader_of = [&](Method method) {
    return [&, method](Entry e) {
      subsample.method = method;
      subsample.size = e.integer();
      ++methods;
    };
  };
  entry.read({
      {"stride", reader_of(Method::stride)},
      {"mean", reader_of(Method::mean)},
      {"points", reader_of(Method::points)},
      {"apart_from", [&](Entry e) { subsample.apart_from = e.text(); }},
  });
  if (methods != 1) entry.reject("takes exactly one of stride, mean and points");
  return subsample;
}

std::vector<VariableName> read_variables(Entry entry) {
  std::vector<VariableName> names;
  for (Entry item : entry.some_items()) {
    if (item.is_table()) {
      for (Entry member : item.members()) names.push_back({.stored = member.text(), .as = member.name()});
    } else {
      names.push_back({.stored = item.text()});
    }
  }
  return names;
}

/// A list is of labels if any item is text that is no number.
void read_selections(Entry entry, Field& field) {
  field.select.clear();
  for (Entry member : entry.members()) {
    const auto items = member.items();
    if (std::any_of(items.begin(), items.end(), [](Entry item) {
          return item.is_text() && !std::isfinite(parse_number(item.text()).value_or(INFINITY));
        })) {
      field.select[member.name()] = member.texts();
    } else {
      field.select[member.name()] = member.numbers();
    }
  }
}

std::vector<StatedPacking> read_packing(Entry entry) {
  std::vector<StatedPacking> entries;
  for (Entry item : entry.items()) {
    if (item.is_text()) {
      entries.push_back(item.parse(parse_packing));
      continue;
    }
    StatedPacking& packing = entries.emplace_back();
    item.read({
        {"scale", [&](Entry e) { packing.scale = e.number(); }},
        {"offset", [&](Entry e) { packing.offset = e.number(); }},
        {"missing", [&](Entry e) { packing.missing = e.numbers(); }},
        {"valid",
         [&](Entry e) {
           const auto ends = e.items(2, "[0, 100]");
           packing.valid = {ends[0].number(), ends[1].number()};
         }},
        {"vars", [&](Entry e) { packing.vars = e.texts(); }},
    });
  }
  return entries;
}

DimensionNames read_dimension_names(Entry entry) {
  DimensionNames names;
  entry.read({
      {"time", [&](Entry e) { names.time = e.text(); }},
      {"y", [&](Entry e) { names.y = e.text(); }},
      {"x", [&](Entry e) { names.x = e.text(); }},
  });
  return names;
}

std::vector<TimeOffset> read_offset_range(Entry entry) {
  std::optional<TimeOffset> from;
  std::optional<TimeOffset> to;
  std::optional<TimeOffset> every;
  entry.read({
      {"from", [&](Entry e) { from = e.parse(parse_time_offset); }},
      {"to", [&](Entry e) { to = e.parse(parse_time_offset); }},
      {"every", [&](Entry e) { every = e.parse(parse_time_offset); }},
  });
  if (!from || !to) entry.reject(R"(needs from and to; write it like { from = "6h", to = "72h", every = "6h" })");
  try {
    return time_range(*from, *to, every.value_or(Index{1}));
  } catch (const Error& error) {
    entry.reject(error.what());
  }
}

std::map<std::string, TimeOffset> read_sum_lengths(Entry entry) {
  if (!entry.is_table()) entry.reject(R"(needs a length for each variable; write it like { tp = "6h" })");
  std::map<std::string, TimeOffset> lengths;
  for (Entry member : entry.members()) lengths[member.name()] = member.parse(parse_time_offset);
  return lengths;
}

StatedSpan read_span(Entry entry) {
  if (!entry.is_table()) return entry.parse(parse_span);
  std::optional<StatedSpan> length;
  std::optional<StatedSpan::Stamp> stamp;
  std::optional<std::string> since;
  entry.read({
      {"length", [&](Entry e) { length = e.parse(parse_span); }},
      {"stamp", [&](Entry e) { stamp = e.parse(parse_stamp); }},
      {"since", [&](Entry e) { since = e.text(); }},
  });
  if (since && !length && !stamp) return {.kind = StatedSpan::Kind::since, .since = *since};
  if (since || !length || length->kind != StatedSpan::Kind::length)
    entry.reject(
        R"(takes a length or a since; write it like { length = "1d", stamp = "begin" } or { since = "00:00" })");
  length->stamp = stamp.value_or(length->stamp);
  return *length;
}

std::map<std::string, StatedSpan> read_spans(Entry entry) {
  if (!entry.is_table()) entry.reject(R"(needs a span for each variable; write it like { tp = "1h" })");
  std::map<std::string, StatedSpan> spans;
  for (Entry member : entry.members()) spans[member.name()] = read_span(member);
  return spans;
}

std::vector<Derived> read_derived(Entry entry) {
  if (!entry.is_table()) entry.reject(R"-(needs a name for each; write it like { speed = "hypot(u10, v10)" })-");
  std::vector<Derived> all;
  for (Entry member : entry.members()) {
    Derived& derived = all.emplace_back(Derived{member.name()});
    if (!member.is_table()) {
      derived.expression = member.text();
      continue;
    }
    member.read({
        {"expression", [&](Entry e) { derived.expression = e.text(); }},
        {"units", [&](Entry e) { derived.units = e.text(); }},
    });
  }
  return all;
}

/// Each key replaces all that `field` had for it.
TomlEntry::Readers field_readers(Field& field) {
  return {
      {"like", [](Entry /*resolved already*/) {}},
      {"files", [&](Entry e) { field.files = e.texts(); }},
      {"vars", [&](Entry e) { field.vars = read_variables(e); }},
      {"select", [&](Entry e) { read_selections(e, field); }},
      {"packing", [&](Entry e) { field.packing = read_packing(e); }},
      {"times", [&](Entry e) { field.times = read_times(e); }},
      {"tolerance", [&](Entry e) { field.tolerance = e.parse(parse_duration); }},
      {"accumulate", [&](Entry e) { field.accumulate = read_sum_lengths(e); }},
      {"average", [&](Entry e) { field.average = read_sum_lengths(e); }},
      {"spans", [&](Entry e) { field.spans = read_spans(e); }},
      {"static", [&](Entry e) { field.static_vars = e.texts(); }},
      {"match", [&](Entry e) { field.match = e.parse(parse_match); }},
      {"calendar", [&](Entry e) { field.calendar = e.parse(parse_stated_calendar); }},
      {"computed", [&](Entry e) { field.computed = e.texts(); }},
      {"derived", [&](Entry e) { field.derived = read_derived(e); }},
      {"transform", [&](Entry e) { field.transform = read_transforms(e); }},
      {"subsample", [&](Entry e) { field.subsample = read_subsample(e); }},
      {"dtype", [&](Entry e) { field.dtype = e.parse(parse_dtype); }},
      {"mask", [&](Entry e) { field.mask = e.boolean(); }},
      {"duplicates", [&](Entry e) { field.duplicates = e.parse(parse_duplicates); }},
      {"time_from_name", [&](Entry e) { field.time_from_name = e.text(); }},
      {"dims", [&](Entry e) { field.dims = read_dimension_names(e); }},
      {"grid", [&](Entry e) { field.grid = e.parse(parse_grid_use); }},
      {"margin", [&](Entry e) { field.margin = e.integer(); }},
      {"samples", [&](Entry e) { field.samples = e.texts(); }},
      {"runs", [&](Entry e) { field.runs = e.parse(parse_run_choice); }},
      {"delay", [&](Entry e) { field.delay = e.parse(parse_duration); }},
  };
}

std::optional<TomlEntry> member_named(Entry table, std::string_view name) {
  for (Entry member : table.members()) {
    if (member.name() == name) return member;
  }
  return std::nullopt;
}

std::set<std::string> listed_names(const Field& field) {
  std::set<std::string> names{field.computed.begin(), field.computed.end()};
  for (const VariableName& variable : field.vars) names.insert(name_in_field(variable));
  return names;
}

/// A field that lists fewer variables than its model does not take the sums and transforms of the others.
void drop_inherited_for_absent_variables(Entry entry, const Field& model, Field& field) {
  const std::set<std::string> own = listed_names(field);
  const auto is_absent = [&](const std::string& name) {
    const std::string variable = name.substr(0, name.find('['));
    const bool is_computed = std::find(model.computed.begin(), model.computed.end(), name) != model.computed.end();
    return (is_computed || member_named(entry, "vars")) && !own.contains(variable);
  };
  // Variables that only expressions name are still read, and summed.
  const std::set<std::string> inputs = names_derived_from(field);
  const auto is_unread = [&](const std::string& name) { return is_absent(name) && !inputs.contains(name); };
  const auto is_for_absent = [&](const auto& sum) { return is_unread(sum.first); };
  if (!member_named(entry, "derived"))
    std::erase_if(field.derived, [&](const Derived& derived) { return is_unread(derived.name); });
  if (!member_named(entry, "accumulate")) std::erase_if(field.accumulate, is_for_absent);
  if (!member_named(entry, "average")) std::erase_if(field.average, is_for_absent);
  if (!member_named(entry, "spans"))
    std::erase_if(field.spans, [&](const auto& span) { return span.first != kEveryVariable && is_for_absent(span); });
  if (!member_named(entry, "static")) std::erase_if(field.static_vars, is_unread);
  if (member_named(entry, "transform")) return;
  field.transform.clear();
  for (Transform transform : model.transform) {
    const bool is_for_all = vars_of(transform).empty();
    std::erase_if(vars_of(transform), is_absent);
    if (is_for_all || !vars_of(transform).empty()) field.transform.push_back(std::move(transform));
  }
}

/// `followers` counts the fields that led here through `like`.
Field read_field(Entry entry, Entry all, Index followers) {
  constexpr Index kLongestChain = 32;
  if (!entry.is_table()) entry.reject("a field needs a name; put its keys under a heading such as [field.inputs]");
  Field model;
  const std::optional<TomlEntry> like = member_named(entry, "like");
  if (like) {
    const std::optional<TomlEntry> other = member_named(all, like->text());
    if (!other) {
      std::vector<std::string> names;
      for (Entry member : all.members()) names.push_back(member.name());
      like->reject(fmt::format("the job has no field '{}'; {}", like->text(), suggest(like->text(), names)));
    }
    if (followers == kLongestChain) {
      like->reject(fmt::format("goes in a circle, or through more than {} fields; name a field that stands by itself",
                               kLongestChain));
    }
    model = read_field(*other, all, followers + 1);
  }
  Field field = model;
  field.name = entry.name();
  entry.read(field_readers(field));
  if (!like) return field;
  drop_inherited_for_absent_variables(entry, model, field);
  if (field.grid != GridUse::own && !member_named(entry, "margin")) field.margin = 0;
  if (field.match == Match::exact && !member_named(entry, "tolerance")) field.tolerance = {};
  if (field.runs == RunChoice::none && !member_named(entry, "delay")) field.delay = {};
  return field;
}

}  // namespace

std::vector<TimeOffset> read_times(Entry entry) {
  std::vector<TimeOffset> times;
  for (Entry item : entry.some_items()) {
    const auto more = item.is_table() ? read_offset_range(item) : item.parse(parse_time_offsets);
    times.insert(times.end(), more.begin(), more.end());
  }
  return times;
}

std::vector<std::string> field_keys() {
  Field unused;
  return keys_of_readers(field_readers(unused));
}

std::vector<Field> read_fields(Entry entry) {
  std::vector<Field> fields;
  for (Entry member : entry.members()) fields.push_back(read_field(member, entry, 0));
  return fields;
}

}  // namespace gridstream
