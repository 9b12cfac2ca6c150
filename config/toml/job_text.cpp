#include "config/toml/job_text.hpp"

#include <fmt/format.h>

#include <array>

#include "config/packing.hpp"
#include "config/spans.hpp"
#include "config/toml/value_text.hpp"
#include "config/transforms.hpp"
#include "config/values.hpp"
#include "core/text.hpp"

// Each function takes its struct apart by a structured binding. So a new member does not compile until it is written.

namespace gridstream {
namespace {

/// A value that is in TOML's spelling already.
struct Spelled {
  std::string text;
};

std::string to_toml(const Spelled& value) { return value.text; }
std::string to_toml(bool value) { return value ? "true" : "false"; }
std::string to_toml(Index value) { return std::to_string(value); }
std::string to_toml(double value) { return fmt::format("{}", value); }
std::string to_toml(const std::string& text) { return toml_string(text); }

std::string to_toml(std::chrono::microseconds length) { return to_toml(format_duration(length.count())); }
std::string to_toml(const TimeOffset& offset) {
  return std::visit([](const auto& amount) { return to_toml(amount); }, offset);
}

std::string to_toml(const StatedSpan& span) { return to_toml(format_span(span)); }
std::string to_toml(const StatedPacking& packing) { return to_toml(format_packing(packing)); }
std::string to_toml(const Selected& selected);
std::string to_toml(const TimeRange& range);
std::string to_toml(const VariableName& variable);
std::string to_toml(const Transform& transform);

template <class Item, std::size_t Count>
std::string to_toml(const std::array<Item, Count>& items);

template <class Item>
std::string to_toml(const std::vector<Item>& items) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Item& item : items) texts.push_back(to_toml(item));
  return "[" + join(texts, ", ") + "]";
}

template <class Item, std::size_t Count>
std::string to_toml(const std::array<Item, Count>& items) {
  return to_toml(std::vector<Item>(items.begin(), items.end()));
}

std::string to_toml(const Selected& selected) {
  return selected.labels().empty() ? to_toml(selected.numbers()) : to_toml(selected.labels());
}

std::string to_toml(const TimeRange& range) { return to_toml(std::array{range.begin, range.end}); }

std::string key_in_toml(const std::string& key) { return is_plain_name(key) ? key : to_toml(key); }

/// The keys of one table. It leaves out those that are empty, or have their default.
class TableText {
 public:
  template <class Value>
  TableText& add(const std::string& key, const Value& value) {
    if constexpr (requires { value.empty(); }) {
      if (value.empty()) return *this;
    }
    members_.push_back(key_in_toml(key) + " = " + to_toml(value));
    return *this;
  }

  template <class Value>
  TableText& add(const std::string& key, const std::optional<Value>& value) {
    return value ? add(key, *value) : *this;
  }

  template <class Value>
  TableText& add(const std::string& key, const std::map<std::string, Value>& values) {
    TableText table;
    for (const auto& [name, value] : values) table.add(name, value);
    return add(key, table);
  }

  TableText& add(const std::string& key, const TableText& table) {
    return table.members_.empty() ? *this : add(key, Spelled{table.in_one_line()});
  }

  template <class Value>
  TableText& add_unless_zero(const std::string& key, const Value& value) {
    return value == Value{} ? *this : add(key, value);
  }

  /// `names` lists the values of the enumeration in order. The first is the default.
  template <class Enum>
  TableText& add_choice(const std::string& key, Enum value, const std::vector<std::string>& names) {
    return value == Enum{} ? *this : add(key, names[static_cast<std::size_t>(value)]);
  }

  [[nodiscard]] std::string in_one_line() const { return "{ " + join(members_, ", ") + " }"; }
  [[nodiscard]] std::string in_lines() const { return members_.empty() ? "" : join(members_, "\n") + "\n"; }

 private:
  std::vector<std::string> members_;
};

std::string to_toml(const VariableName& variable) {
  const auto& [stored, as] = variable;
  return as.empty() || as == stored ? to_toml(stored) : TableText{}.add(as, stored).in_one_line();
}

void add_step(TableText& table, const Clip& clip) { table.add("clip", std::array{clip.low, clip.high}); }
void add_step(TableText& table, const Fill& fill) { table.add("fill", fill.value); }
void add_step(TableText& table, const Scale& scale) { table.add("scale", scale.factor); }
void add_step(TableText& table, const Offset& offset) { table.add("offset", offset.amount); }
void add_step(TableText& table, const Log& log) { table.add("log", log.offset); }
void add_step(TableText& table, const Log1p& /*unused*/) { table.add("log1p", true); }
void add_step(TableText& table, const Sqrt& /*unused*/) { table.add("sqrt", true); }
void add_step(TableText& table, const Power& power) { table.add("power", power.exponent); }

void add_step(TableText& table, const Anomaly& anomaly) {
  table.add("anomaly", std::string{anomaly.period == Anomaly::Period::month ? "month" : "day_of_year"});
}

void add_step(TableText& table, const Difference& difference) {
  table.add("difference", difference.from ? format_time_offset(*difference.from) : "previous");
}

void add_step(TableText& table, const Normalise& normalise) {
  const auto& [method, centre, spread, files, over, vars] = normalise;
  TableText given;
  given.add("mean", centre).add("std", spread);
  given.add("mean", files.mean).add("std", files.std).add("min", files.min).add("max", files.max);
  table.add("normalise", given).add("normalise", std::string{name_of_learnt(method)}).add("over", over);
}

std::string to_toml(const Transform& transform) {
  TableText table;
  std::visit([&](const auto& step) { add_step(table, step); }, transform);
  return table.add("vars", vars_of(transform)).in_one_line();
}

TableText table_of(const Subsample& subsample) {
  const auto& [method, size, apart_from] = subsample;
  constexpr std::array kKeys{"", "stride", "mean", "points"};
  TableText table;
  if (method != Subsample::Method::none) table.add(kKeys[static_cast<std::size_t>(method)], size);
  return table.add("apart_from", apart_from);
}

TableText table_of(const Field& field) {
  const auto& [field_name, files, vars, derived, computed, select, samples, times, match, tolerance, runs, delay,
               accumulate, average, grid, margin, transform, subsample, dtype, mask, duplicates, time_from_name, dims,
               packing, calendar, spans, static_vars] = field;
  TableText table;
  table.add("files", files).add("vars", vars).add("select", select);
  TableText expressions;
  for (const auto& [derived_name, expression, units] : derived)
    expressions.add(derived_name, TableText{}.add("expression", expression).add("units", units));
  table.add("derived", expressions).add("packing", packing).add("time_from_name", time_from_name);
  table.add("dims", TableText{}.add("time", dims.time).add("y", dims.y).add("x", dims.x));
  table.add_choice("duplicates", duplicates, {"refuse", "first", "last"});
  if (calendar) table.add("calendar", std::string{name(*calendar)});
  table.add("spans", spans).add("static", static_vars).add("samples", samples);
  table.add_choice("runs", runs, {"none", "latest"}).add_unless_zero("delay", delay);
  table.add("times", times).add_unless_zero("tolerance", tolerance);
  if (match) table.add("match", format_match(*match));
  table.add("accumulate", accumulate).add("average", average).add("computed", computed);
  if (grid != GridUse::same) table.add("grid", format_grid_use(grid));
  table.add_unless_zero("margin", margin).add("subsample", table_of(subsample)).add("transform", transform);
  if (dtype != DType::float32) table.add("dtype", std::string{name(dtype)});
  return table.add_unless_zero("mask", mask);
}

TableText table_of(const std::optional<DateFilter>& filter) {
  if (!filter) return {};
  const auto& [years, months, days, hours] = *filter;
  return TableText{}.add("years", years).add("months", months).add("days", days).add("hours", hours);
}

TableText table_of(const Augment& augment) {
  const auto& [flip, rotate, vectors] = augment;
  TableText table;
  table.add_choice("flip", flip, {"false", "true", "x", "y"}).add("rotate", rotate);
  return vectors ? table.add("vectors", Spelled{to_toml(*vectors)}) : table;
}

TableText table_of(const std::optional<StatedGrid>& grid) {
  if (!grid) return {};
  const auto& [resolution, like, method] = *grid;
  TableText table;
  table.add("resolution", resolution).add("like", like);
  return method ? table.add("method", format_grid_use(*method)) : table;
}

TableText table_of(const Split& split) {
  const auto& [split_name, time, every, only, except, region, select, may_overlap, shuffle, order, halo, per_step,
               min_valid, weight, importance, augment] = split;
  TableText table;
  if (time.size() == 1) {
    table.add_unless_zero("time", time[0]);
  } else {
    table.add("time", time);
  }
  table.add("every", every).add("only", table_of(only)).add("except", table_of(except)).add("select", select);
  table.add("region", TableText{}.add("lat", region.lat).add("lon", region.lon).add("y", region.y).add("x", region.x));
  if (shuffle != Shuffle{}) table.add("shuffle", format_shuffle(shuffle));
  table.add_choice("order", order, {"random", "tiles"}).add_unless_zero("halo", halo).add("per_step", per_step);
  table.add_unless_zero("min_valid", min_valid).add_choice("weight", weight, {"uniform", "area"});
  if (importance) table.add("importance", TableText{}.add("field", importance->field).add("floor", importance->floor));
  if (augment) table.add("augment", table_of(*augment));
  return table.add_unless_zero("may_overlap", may_overlap);
}

TableText table_of(const Patch& patch) {
  const auto& [size, align, wrap, lat, lon, shared] = patch;
  const auto side = [](Index cells) { return Spelled{cells == Patch::kFull ? "\"full\"" : to_toml(cells)}; };
  TableText table;
  if (size) table.add("size", std::array{side((*size)[0]), side((*size)[1])});
  table.add_unless_zero("wrap", wrap).add_unless_zero("shared", shared);
  table.add_choice("lat", lat, {"stored", "ascending", "descending"});
  table.add_choice("lon", lon, {"stored", "0..360", "-180..180"});
  if (align != Patch{}.align) table.add("align", align);
  return table;
}

TableText table_of(const StatisticsOptions& statistics) {
  const auto& [folder, file, split, weight, steps] = statistics;
  TableText table;
  table.add("folder", folder).add("file", file).add("split", split).add("steps", steps);
  return table.add_choice("weight", weight, {"uniform", "area"});
}

}  // namespace

std::string format_job(const Job& job) {
  const auto& [seed, batch, device, threads, memory, disk, patch, grid, slice, fields, splits, statistics, mix, frozen,
               frozen_part, origin] = job;
  TableText table;
  table.add("frozen", frozen)
      .add("frozen_part", frozen_part)
      .add_unless_zero("seed", static_cast<Index>(seed))
      .add("batch", batch);
  table.add("memory", TableText{}.add("host", memory.host_bytes)).add("patch", table_of(patch));
  table.add("grid", table_of(grid));
  std::string text = table.add("statistics", table_of(statistics)).in_lines();
  for (const Field& field : fields)
    text += fmt::format("\n[field.{}]\n{}", key_in_toml(field.name), table_of(field).in_lines());
  for (const Split& split : splits)
    text += fmt::format("\n[split.{}]\n{}", key_in_toml(split.name), table_of(split).in_lines());
  return text;
}

}  // namespace gridstream
