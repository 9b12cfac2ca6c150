#include "loader/report/json.hpp"

#include <array>

#include "config/values.hpp"
#include "core/text.hpp"
#include "core/values/json_list.hpp"
#include "gridstream/files_report.hpp"
#include "gridstream/plan_report.hpp"

namespace gridstream {
namespace {

template <class Item>
Json json_or_null(const std::optional<Item>& item, Json (*json_of_item)(const Item&)) {
  return item ? json_of_item(*item) : Json();
}

Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

// The files

Json axis_json(const AxisReport& axis) {
  return {{"name", axis.name},
          {"size", axis.size},
          {"has_coordinates", axis.has_coordinates},
          {"first", axis.first},
          {"last", axis.last}};
}

Json grid_json(const GridReport& grid) {
  Json json{{"kind", grid.kind}, {"global", grid.is_global}, {"y", axis_json(grid.y)}, {"x", axis_json(grid.x)}};
  if (grid.is_flat) json["has_positions"] = grid.has_positions;
  if (grid.has_sites) json["sites"] = grid.x.size;
  if (!grid.latitude_variable.empty())
    json["coordinates"] = Json::array({grid.latitude_variable, grid.longitude_variable});
  return json;
}

Json time_json(const TimeReport& time) {
  const auto shown = [&](Time at) { return time.calendar ? Json(format_time(at, *time.calendar)) : Json(at); };
  Json gaps = Json::array();
  for (const TimeReport::Gap& gap : time.gaps)
    gaps.push_back({{"after", shown(gap.after)}, {"before", shown(gap.before)}});
  return {{"steps", time.steps},
          {"static", time.is_static},
          {"calendar", time.calendar ? Json(name(*time.calendar)) : Json()},
          {"first", shown(time.first)},
          {"last", shown(time.last)},
          {"spacing", null_if_empty(time.spacing)},
          {"gap_count", time.gap_count},
          {"gaps", gaps}};
}

/// The labels of each member, by name.
Json members_json(const MembersReport& members) {
  Json all = Json::array();
  for (const std::vector<std::string>& labels : members.labels) {
    Json& member = all.emplace_back(Json::object());
    for (std::size_t i = 0; i < labels.size(); ++i) member[members.names[i]] = labels[i];
  }
  return all;
}

Json runs_json(const RunsReport& runs) {
  return {{"count", runs.count},
          {"first", format_time(runs.first, runs.calendar)},
          {"last", format_time(runs.last, runs.calendar)},
          {"longest_lead", format_duration(runs.longest_lead_microseconds)}};
}

Json storage_json(const StorageReport& way) {
  return {{"type", way.type},     {"packed", way.is_packed},    {"chunks", way.chunk ? Json(*way.chunk) : Json()},
          {"codecs", way.codecs}, {"read_path", way.read_path}, {"files", way.files}};
}

Json channel_axis_json(const ChannelAxis& axis) {
  return {{"name", axis.name},
          {"values", axis.values},
          {"labels", axis.labels.empty() ? Json() : Json(axis.labels)},
          {"units", axis.units}};
}

Json spans_json(const SpansReport& spans) {
  return {{"cover", spans.cover}, {"have_one_length", spans.have_one_length}, {"source", spans.source}};
}

Json variable_json(const VariableReport& variable) {
  Json windows = Json::array();
  if (variable.spans) {
    for (const Index length : variable.spans->lengths_microseconds) windows.push_back(format_duration(length));
  }
  return {{"name", variable.name},
          {"stored_name", variable.stored_name},
          {"long_name", variable.long_name},
          {"units", variable.units},
          {"kind", variable.kind},
          {"static", variable.is_static},
          {"channels", variable.channels},
          {"dimensions", json_list(variable.dimensions, channel_axis_json)},
          {"storage", json_list(variable.storage, storage_json)},
          {"scalars", json_list(variable.scalars, channel_axis_json)},
          {"packing_rules", variable.packing_rules},
          {"parameter", null_if_empty(variable.parameter)},
          {"windows", windows},
          {"statistic", name(variable.statistic)},
          {"spans", json_or_null(variable.spans, spans_json)},
          {"has_grid", variable.has_grid},
          {"time", json_or_null(variable.time, time_json)}};
}

Json derived_json(const Derived& derived) { return {{"name", derived.name}, {"expression", derived.expression}}; }

Json other_variable_json(const OtherVariableReport& other) {
  return {{"name", other.name},
          {"grid", null_if_empty(other.grid)},
          {"problem", other.grid.empty() ? Json(other.problem) : Json()}};
}

Json field_files_json(const FieldFilesReport& field) {
  return {{"name", field.name},
          {"files", field.files},
          {"bytes", field.size_bytes ? Json(*field.size_bytes) : Json()},
          {"formats", field.formats},
          {"grid", grid_json(field.grid)},
          {"time", time_json(field.time)},
          {"members", members_json(field.members)},
          {"runs", json_or_null(field.runs, runs_json)},
          {"variables", json_list(field.variables, variable_json)},
          {"derived", json_list(field.derived, derived_json)},
          {"computed", field.computed},
          {"other_variables", json_list(field.other_variables, other_variable_json)}};
}

// The plan

Json alternative_json(const AlternativeReport& other) {
  return {
      {"change", name(other.change)},           {"flags", other.flags},
      {"size_bytes", other.size_bytes},         {"gain", other.gain},
      {"shuffle", other.shuffle.plan},          {"spread", other.shuffle.spread},
      {"held_as", name(other.shuffle.held_as)}, {"decoded_bytes_per_sample", other.shuffle.decoded_bytes_per_sample}};
}

Json downloads_json(const DownloadsReport& downloads) {
  return {{"bytes", downloads.size_bytes},
          {"requests", downloads.requests},
          {"first_epoch_only", downloads.first_epoch_only}};
}

Json slice_json(const SliceReport& slice) {
  const auto numbers = [](const Window& cells) {
    return std::array{cells.row, cells.column, cells.rows, cells.columns};
  };
  return {{"number", slice.number},
          {"count", slice.count},
          {"cells", numbers(slice.cells)},
          {"counted", numbers(slice.counted)}};
}

Json field_json(const FieldReport& field) {
  return {{"name", field.name},        {"shape", field.shape},      {"dtype", name(field.dtype)},
          {"mask", field.has_mask},    {"static", field.is_static}, {"grid", format_grid_use(field.grid)},
          {"channels", field.channels}};
}

Json split_json(const SplitReport& split) {
  Json json{{"name", split.name},
            {"order", split.order == Split::Order::tiles ? "tiles" : "random"},
            {"region", split.region},
            {"patch", split.patch},
            {"align", split.align},
            {"anchors", split.anchors},
            {"per_step", split.per_step},
            {"samples_per_epoch", split.samples_per_epoch},
            {"batches_per_epoch", split.batches_per_epoch},
            {"slot_bytes", split.slot_bytes},
            {"held_out", split.is_held_out}};
  if (!split.sites.empty()) json["sites"] = split.sites;
  if (split.slice) json["slice"] = slice_json(*split.slice);
  json["shuffle"] = split.shuffle.plan;
  json["spread"] = split.shuffle.spread;
  json["spread_of_full"] = split.spread_of_full;
  json["held_as"] = name(split.shuffle.held_as);
  json["fits_in_memory"] = split.fits_in_memory;
  json["fits_on_disk"] = split.fits_on_disk;
  json["bytes_on_disk"] = split.bytes_on_disk;
  json["decoded_bytes_per_sample"] = split.shuffle.decoded_bytes_per_sample;
  json["used_bytes_per_sample"] = split.used_bytes_per_sample;
  json["downloads_per_epoch"] = json_or_null(split.downloads_per_epoch, downloads_json);
  json["alternatives"] = json_list(split.alternatives, alternative_json);
  json["fields"] = json_list(split.fields, field_json);
  if (!split.outputs.empty()) json["outputs"] = json_list(split.outputs, field_json);
  json["refusal"] = null_if_empty(split.refusal);
  return json;
}

Json disk_json(const DiskReport& disk) { return {{"size_bytes", disk.size_bytes}, {"folder", disk.folder.string()}}; }

Json pass_json(const PassReport& pass) {
  return {{"task", pass.task},
          {"decoded_bytes", pass.decoded_bytes},
          {"seconds", pass.seconds},
          {"disk_bytes", pass.disk_bytes},
          {"can_be_sampled", pass.can_be_sampled}};
}

Json plan_json(const PlanReport& plan) {
  Json json{{"device", plan.device},
            {"threads", plan.threads},
            {"batch", plan.batch},
            {"members", members_json(plan.members)}};
  if (!plan.sites.empty()) json["sites"] = plan.sites;
  const MemoryReport& memory = plan.memory;
  json["memory"] = {{"budget_bytes", memory.budget_bytes},   {"least_budget_bytes", memory.least_budget_bytes},
                    {"index_bytes", memory.index_bytes},     {"slots", memory.slots},
                    {"ring_bytes", memory.ring_bytes},       {"decoders", memory.decoders},
                    {"scratch_bytes", memory.scratch_bytes}, {"pool_bytes", memory.pool_bytes},
                    {"device_bytes", memory.device_bytes}};
  json["disk"] = json_or_null(plan.disk, disk_json);
  json["splits"] = json_list(plan.splits, split_json);
  json["passes"] = json_list(plan.passes, pass_json);
  json["warnings"] = plan.warnings;
  return json;
}

Json mixed_split_json(const SplitReport& split) {
  Json json{{"name", split.name},
            {"held_out", split.is_held_out},
            {"refusal", null_if_empty(split.refusal)},
            {"batches_per_epoch", split.batches_per_epoch}};
  for (const PartBatches& share : split.batches_of_parts) json["batches_of_parts"][share.part] = share.batches;
  return json;
}

Json mixture_json(const PlanReport& plan) {
  Json json{{"device", plan.device}, {"threads", plan.threads}};
  json["memory"] = {{"budget_bytes", plan.memory.budget_bytes}, {"least_budget_bytes", plan.memory.least_budget_bytes}};
  json["splits"] = json_list(plan.splits, mixed_split_json);
  for (const PartReport& part : plan.mix) {
    Json& own = json["mix"][part.name] = plan_json(part.plan);
    own["weight"] = part.weight;
  }
  return json;
}

}  // namespace

std::string to_json(const FilesReport& report) {
  return to_text({{"fields", json_list(report.fields, field_files_json)}, {"warnings", report.warnings}});
}

std::string to_json(const PlanReport& report) {
  return to_text(report.mix.empty() ? plan_json(report) : mixture_json(report));
}

Json json_of(const Metrics& metrics) {
  Json json{{"samples_per_second", metrics.samples_per_second()},
            {"bytes_per_second", metrics.bytes_per_second()},
            {"batches", metrics.batches},
            {"samples", metrics.samples},
            {"seconds", metrics.seconds},
            {"first_batch_seconds", metrics.first_batch_seconds},
            {"wait_seconds", metrics.wait_seconds},
            {"stall_fraction", metrics.stall_fraction()},
            {"bottleneck", name(metrics.bottleneck())},
            {"peak_rss_bytes", metrics.peak_rss_bytes},
            {"budget_bytes", metrics.budget_bytes},
            {"read_amplification", metrics.read_amplification()},
            {"read_bytes", metrics.read_bytes},
            {"disk_read_bytes", metrics.disk_read_bytes},
            {"disk_written_bytes", metrics.disk_written_bytes},
            {"requests", metrics.requests},
            {"downloaded_bytes", metrics.downloaded_bytes},
            {"worker_seconds",
             {{"read", metrics.read_seconds},
              {"decode", metrics.decode_seconds},
              {"gather", metrics.gather_seconds},
              {"stalled", metrics.stalled_seconds}}},
            {"gpu", nullptr}};
  if (const std::optional<Metrics::GpuBatch> gpu = metrics.gpu_batch()) {
    json["gpu"] = {{"copy_seconds_per_batch", gpu->copy_seconds},
                   {"kernel_seconds_per_batch", gpu->kernel_seconds},
                   {"copied_bytes_per_batch", gpu->copied_bytes}};
  }
  return json;
}

}  // namespace gridstream
