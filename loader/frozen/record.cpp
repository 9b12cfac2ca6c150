#include "loader/frozen/record.hpp"

#include <algorithm>
#include <limits>

#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "core/values/json_list.hpp"
#include "readers/catalogue/time/periods.hpp"

namespace gridstream {
namespace {

std::vector<std::string> span_kind_names() { return {"untold", "one_length", "varying"}; }
std::vector<std::string> stamp_names() { return {"same_day", "middle", "last_day"}; }
std::vector<std::string> source_names() { return {"files", "frozen_file", "derived", "computed"}; }

/// JSON has null for what is not finite.
double number_in(const Json& json) {
  return json.is_null() ? std::numeric_limits<double>::quiet_NaN() : json.get<double>();
}

template <class Item>
std::vector<Item> items_in(const Json& list, Item (*read)(const Json&)) {
  std::vector<Item> items;
  items.reserve(list.size());
  for (const Json& item : list) items.push_back(read(item));
  return items;
}

Json write_step(const FrozenStep& step) {
  Json json{{"microseconds", step.length}, {"months", step.months}};
  if (step.stamp != FrozenStep::Stamp::same_day) json["stamp"] = stamp_names()[static_cast<int>(step.stamp)];
  return json;
}

FrozenStep read_step(const Json& json) {
  return {json.at("microseconds"), json.at("months"),
          parse_choice<FrozenStep::Stamp>(json.value("stamp", stamp_names()[0]), stamp_names())};
}

Json write_axis(const ChannelAxis& axis) {
  return {{"name", axis.name},   {"values", axis.values},        {"labels", axis.labels},
          {"units", axis.units}, {"vertical", axis.is_vertical}, {"tells_time", axis.tells_time}};
}

ChannelAxis read_axis(const Json& json) {
  return {.name = json.at("name"),
          .values = items_in(json.at("values"), number_in),
          .labels = json.at("labels"),
          .units = json.at("units"),
          .is_vertical = json.at("vertical"),
          .tells_time = json.at("tells_time")};
}

Json write_channel(const FrozenChannel& channel) {
  Json json{{"name", channel.name}, {"transforms", channel.transforms}};
  if (const auto& scaling = channel.scaling)
    json["normalise"] = {{"centre", scaling->centre}, {"factor", scaling->factor}, {"method", scaling->method}};
  if (channel.count) {
    json["statistics"]["count"] = *channel.count;
    for (std::size_t i = 0; i < channel.statistics.size(); ++i)
      json["statistics"][FrozenChannel::kStatisticsNames[i]] = channel.statistics[i];
  }
  if (channel.climatology >= 0) json["climatology"] = channel.climatology;
  return json;
}

FrozenChannel read_channel(const Json& json) {
  FrozenChannel channel{
      .name = json.at("name"), .transforms = json.at("transforms"), .climatology = json.value("climatology", -1)};
  if (const auto scaling = json.find("normalise"); scaling != json.end())
    channel.scaling = FrozenChannel::Scaling{scaling->at("centre"), scaling->at("factor"), scaling->at("method")};
  if (const auto statistics = json.find("statistics"); statistics != json.end()) {
    channel.count = statistics->at("count").get<Index>();
    for (std::size_t i = 0; i < channel.statistics.size(); ++i)
      channel.statistics[i] = number_in(statistics->at(FrozenChannel::kStatisticsNames[i]));
  }
  return channel;
}

Json write_variable(const FrozenVariable& variable) {
  const FrozenSpan& span = variable.span;
  return {{"name", variable.name},
          {"source", source_names()[static_cast<int>(variable.source)]},
          {"in_batches", variable.is_given},
          {"stored", variable.stored},
          {"array", variable.array},
          {"units", variable.units},
          {"kind", variable.kind},
          {"span",
           {{"kind", span_kind_names()[static_cast<int>(span.kind)]},
            {"microseconds", span.length},
            {"statistic", name(span.statistic)},
            {"in_words", format_span(span)}}},
          {"axes", json_list(variable.axes, write_axis)},
          {"scalars", json_list(variable.scalars, write_axis)},
          {"channels", json_list(variable.channels, write_channel)}};
}

FrozenVariable read_variable(const Json& json) {
  const Json& span = json.at("span");
  FrozenVariable variable{
      .name = json.at("name"),
      .source = parse_choice<FrozenVariable::Source>(json.at("source").get<std::string>(), source_names()),
      .is_given = json.at("in_batches"),
      .stored = json.at("stored"),
      .array = json.at("array"),
      .units = json.at("units"),
      .kind = json.at("kind"),
      .span = {parse_choice<FrozenSpan::Kind>(span.at("kind").get<std::string>(), span_kind_names()),
               span.at("microseconds"), statistic_of_name(span.at("statistic").get<std::string>())},
      .axes = items_in(json.at("axes"), read_axis),
      .scalars = items_in(json.at("scalars"), read_axis),
      .channels = items_in(json.at("channels"), read_channel)};
  Index channels = 1;
  for (const ChannelAxis& axis : variable.axes) channels = saturating_mul(channels, axis.size());
  if (channels == 0 || channels != std::ssize(variable.channels))
    fail(ErrorCode::bad_data, "'{}' has other channels than its axes give", variable.name);
  return variable;
}

Json write_field(const FrozenField& field) {
  const FrozenGrid& grid = field.grid;
  Json json{{"name", field.name},
            {"files", field.files},
            {"static", field.is_static},
            {"step", write_step(field.step)},
            {"grid",
             {{"kind", grid.kind},
              {"y", grid.y},
              {"x", grid.x},
              {"rows", grid.rows},
              {"columns", grid.columns},
              {"extent", grid.extent},
              {"site_samples", grid.has_site_samples}}},
            {"variables", json_list(field.variables, write_variable)}};
  if (field.reference) json["reference"] = format_time_offset(*field.reference);
  if (const auto& means = field.climatology)
    json["climatology"] = {{"periods", means->periods}, {"channels", means->channels}, {"offset", means->offset}};
  return json;
}

FrozenField read_frozen_field(const Json& json) {
  const Json& grid = json.at("grid");
  FrozenField field{.name = json.at("name"),
                    .files = json.at("files"),
                    .is_static = json.at("static"),
                    .step = read_step(json.at("step")),
                    .grid = {grid.at("kind"), grid.at("y"), grid.at("x"), grid.at("rows"), grid.at("columns"),
                             grid.at("extent"), grid.at("site_samples")},
                    .variables = items_in(json.at("variables"), read_variable)};
  if (json.contains("reference")) field.reference = parse_time_offset(json.at("reference").get<std::string>());
  if (const auto means = json.find("climatology"); means != json.end())
    field.climatology = FrozenClimatology{means->at("periods"), means->at("channels"), means->at("offset")};
  return field;
}

Json write_record(const FrozenRecord& record) {
  Json json{{"part", record.part},
            {"job", record.job},
            {"anchor_field", record.anchor_field},
            {"grid_field", record.grid_field},
            {"anchor_step", write_step(record.anchor_step)},
            {"split", record.split},
            {"region", record.region},
            {"fields", json_list(record.fields, write_field)}};
  if (record.stated_grid) json["stated_grid"] = write_field(*record.stated_grid);
  return json;
}

FrozenRecord read_record(const Json& json) {
  FrozenRecord record{.part = json.at("part"),
                      .job = json.at("job"),
                      .anchor_field = json.at("anchor_field"),
                      .grid_field = json.at("grid_field"),
                      .anchor_step = read_step(json.at("anchor_step")),
                      .split = json.at("split"),
                      .region = json.at("region"),
                      .fields = items_in(json.at("fields"), read_frozen_field)};
  if (json.contains("stated_grid")) record.stated_grid = read_frozen_field(json.at("stated_grid"));
  return record;
}

}  // namespace

const FrozenVariable* FrozenField::find(std::string_view variable) const {
  const auto found = std::find_if(variables.begin(), variables.end(), [&](auto& one) { return one.name == variable; });
  return found == variables.end() ? nullptr : &*found;
}

Range climatology_bytes(const FrozenField& field) {
  if (!field.climatology) return {};
  const FrozenClimatology& means = *field.climatology;
  const Index size_bytes =
      product({std::ssize(means.periods), means.channels, field.grid.rows, field.grid.columns, Index{sizeof(float)}});
  return {means.offset, saturating_add(means.offset, size_bytes)};
}

const FrozenField* FrozenRecord::find(std::string_view field) const {
  const auto found = std::find_if(fields.begin(), fields.end(), [&](const auto& one) { return one.name == field; });
  return found == fields.end() ? nullptr : &*found;
}

std::string write_records(const std::vector<FrozenRecord>& records) {
  return to_text({{"jobs", json_list(records, write_record)}}, -1);
}

std::string to_json(const FrozenReport& report) {
  return to_text({{"frozen_version", report.version}, {"jobs", json_list(report.jobs, write_record)}});
}

std::vector<FrozenRecord> read_records(std::string_view text) {
  try {
    return items_in(Json::parse(text).at("jobs"), read_record);
  } catch (const Json::exception& error) {
    fail(ErrorCode::bad_data, "{}", error.what());
  }
}

std::string format_span(const FrozenSpan& span) {
  if (span.kind == FrozenSpan::Kind::untold)
    return span.statistic == Statistic::sum ? "sums over a span that is not told" : "values with no span";
  const bool is_plain = span.statistic == Statistic::sum || span.statistic == Statistic::mean;
  const std::string values = is_plain ? std::string{name(span.statistic)} + "s" : "values";
  if (span.kind == FrozenSpan::Kind::varying) return values + " over spans of differing lengths";
  const Index months = months_in(span.length);
  return fmt::format("{} over {}", values, months > 0 ? count_of(months, "month") : format_duration(span.length));
}

}  // namespace gridstream
