// The reports behind `inspect` and `check`. Their keys are public: add to them, but never rename or remove one.

#include "loader/describe.hpp"

#include <fmt/format.h>

#include "config/spans.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "gpu/device.hpp"
#include "gridstream/reader.hpp"
#include "loader/describe_shuffle.hpp"
#include "loader/fields/sites.hpp"
#include "loader/stream/open_stream.hpp"
#include "readers/catalogue/catalogue.hpp"
#include "readers/catalogue/time/variable_spans.hpp"
#include "readers/cf/values/value_kinds.hpp"

namespace gridstream {
namespace {

constexpr Index kMostGapsListed = 1000;

Json describe_axis(const GridAxis& axis) {
  return {{"name", axis.name},
          {"size", axis.size()},
          {"has_coordinates", axis.has_coordinates},
          {"first", axis.values.front()},
          {"last", axis.values.back()}};
}

Json describe_time(const Timeline& timeline) {
  const auto at = [&](Index step) {
    return timeline.has_dates() ? Json(format_time(timeline.times[step], timeline.calendar)) : Json(step);
  };
  const auto [first, last] = timeline.span();
  Json gaps = Json::array();
  for (const Index step : std::span{timeline.gaps}.first(std::min(std::ssize(timeline.gaps), kMostGapsListed))) {
    gaps.push_back({{"after", at(step - 1)}, {"before", at(step)}});
  }
  return {{"steps", timeline.steps()},
          {"static", timeline.kind == TimeAxis::Kind::none},
          {"calendar", timeline.has_dates() ? Json(name(timeline.calendar)) : Json()},
          {"first", timeline.has_dates() ? Json(format_time(first, timeline.calendar)) : at(0)},
          {"last", timeline.has_dates() ? Json(format_time(last, timeline.calendar)) : at(timeline.steps() - 1)},
          {"spacing", timeline.has_dates() && timeline.cadence > 0 ? Json(format_spacing(timeline)) : Json()},
          {"gap_count", timeline.gaps.size()},
          {"gaps", gaps}};
}

/// The labels of each, by name.
Json describe_members(const Members& members) {
  Json all = Json::array();
  for (Index member = 0; !members.names.empty() && member < members.count(); ++member) {
    Json& labels = all.emplace_back(Json::object());
    for (std::size_t i = 0; i < members.names.size(); ++i) labels[members.names[i]] = members.labels[member][i];
  }
  return all;
}

/// Null without `runs`.
Json describe_runs(const Timeline& timeline) {
  if (timeline.track(0).run == kNoTime) return nullptr;
  std::set<Time> starts;
  Index longest_lead = 0;
  for (const Track& track : timeline.tracks) {
    starts.insert(track.run);
    longest_lead = std::max(longest_lead, timeline.times[track.steps.end - 1] - track.run);
  }
  return {{"count", starts.size()},
          {"first", format_time(*starts.begin(), timeline.calendar)},
          {"last", format_time(*starts.rbegin(), timeline.calendar)},
          {"longest_lead", format_duration(longest_lead)}};
}

/// One entry for each way in which the variable's files store it.
Json describe_storage(const Variable& variable) {
  Json ways = Json::array();
  std::vector<Index> files;
  for (const Segment& segment : variable.segments) {
    const Layout& layout = *segment.source.layout;
    Json way{{"type", name(layout.stored_type)},
             {"packed", segment.source.packing.scaled || segment.source.packs_each_map()},
             {"chunks", layout.decoding() == Decoding::direct ? Json() : Json(layout.chunk)},
             {"codecs", Json::array()},
             {"read_path", name(layout.decoding())}};
    for (const Filter& filter : layout.filters) way["codecs"].push_back(filter.name);
    const auto place = static_cast<std::size_t>(std::find(ways.begin(), ways.end(), way) - ways.begin());
    if (place == ways.size()) ways.push_back(way);
    files.resize(ways.size());
    ++files[place];
  }
  for (std::size_t i = 0; i < files.size(); ++i) ways[i]["files"] = files[i];
  return ways;
}

Json describe_channel_axis(const ChannelAxis& axis) {
  return {{"name", axis.name},
          {"values", axis.values},
          {"labels", axis.labels.empty() ? Json() : Json(axis.labels)},
          {"units", axis.units}};
}

Json describe_spans(const Spans& spans) {
  constexpr std::array kSources{"windows", "bounds", "producer", "job"};
  return {{"cover", list_lengths(spans)},
          {"have_one_length", has_one_length(spans)},
          {"source", kSources[static_cast<int>(spans.source)]}};
}

Json describe_variable(const Variable& variable) {
  Json windows = Json::array();
  const bool has_spans = variable.spans && (is_over_a_span(variable.statistic) || variable.spans->rule);
  for (const Index length : has_spans ? variable.spans->lengths : std::set<Index>{}) {
    if (length > 0 && !(variable.spans->rule && variable.spans->rule->since == kSinceStart))
      windows.push_back(format_duration(length));
  }
  const Description& description = *variable.description;
  Json dimensions = Json::array();
  for (const ChannelAxis& axis : description.channel_axes) dimensions.push_back(describe_channel_axis(axis));
  Json scalars = Json::array();
  for (const ChannelAxis& scalar : description.scalars) scalars.push_back(describe_channel_axis(scalar));
  return {{"name", variable.name},
          {"stored_name", description.name},
          {"long_name", description.long_name},
          {"units", description.units},
          {"kind", kind_of_values(description)},
          {"static", variable.is_static},
          {"channels", variable.channels.size()},
          {"dimensions", dimensions},
          {"storage", describe_storage(variable)},
          {"scalars", scalars},
          {"packing_rules", variable.packing_rules},
          {"parameter", description.parameter.empty() ? Json() : Json(description.parameter)},
          {"windows", windows},
          {"statistic", name(variable.statistic)},
          {"spans", has_spans ? describe_spans(*variable.spans) : Json()},
          {"has_grid", !description.is_gridless()},
          {"time", variable.has_own_steps() ? describe_time(*variable.own) : Json()}};
}

/// Null if there is a store among them, whose size only a listing of all its chunks would tell.
Json size_of_files(const Series& series) {
  Index bytes = 0;
  for (const auto& file : series.files) {
    if (file->store) return nullptr;
    bytes += file->stamp.size_bytes;
  }
  return bytes;
}

Json describe_series(const FieldData& field, GridMemory& memory, const Reporter& reporter) {
  const Series& series = field.stored_series ? *field.stored_series : field.series;
  const Grid& grid = *series.grid;

  Json report{{"name", field.spec->name},
              {"files", series.files.size()},
              {"bytes", size_of_files(series)},
              {"formats", series.formats}};
  if (field.spec->files.empty()) report.update({{"files", 0}, {"bytes", 0}});  // Those of its series are borrowed.
  report["grid"] = {
      {"kind", grid.kind()}, {"global", grid.is_global()}, {"y", describe_axis(grid.y)}, {"x", describe_axis(grid.x)}};
  if (grid.is_flat) report["grid"]["has_positions"] = !grid.latitudes.empty();
  if (grid.sites.are_marked) report["grid"]["sites"] = grid.x.size();
  if (!grid.latitude_variable.empty())
    report["grid"]["coordinates"] = Json::array({grid.latitude_variable, grid.longitude_variable});
  report["time"] = describe_time(series.timeline);
  report["members"] = describe_members(series.members);
  report["runs"] = describe_runs(series.timeline);
  report["variables"] = Json::array();
  report["derived"] = Json::array();
  for (const Variable& variable : series.variables) {
    if (variable.is_derived) {
      report["derived"].push_back({{"name", variable.name}, {"expression", variable.description->long_name}});
    } else {
      report["variables"].push_back(describe_variable(variable));
    }
  }
  report["computed"] = field.spec->computed;
  report["other_variables"] = Json::array();
  for (const OtherVariable& other : describe_others(series, *field.spec, memory, reporter)) {
    const Description& description = *other.description;
    report["other_variables"].push_back({{"name", other.name},
                                         {"grid", description.grid ? Json(format_shape(*description.grid)) : Json()},
                                         {"problem", description.grid ? Json() : Json(description.problem)}});
  }
  return report;
}

Json describe_split(const OpenedJob& opened, const Plan& plan, const SplitPlan& split, Index world,
                    Reporter& reporter) {
  const Sampler& sampler = split.sampler;
  const Index batches = split.pads() ? ceil_div(sampler.samples(), plan.batch) : sampler.samples() / plan.batch;
  Json report{{"name", split.spec->name},
              {"order", sampler.is_tiled() ? "tiles" : "random"},
              {"region", {sampler.y().length, sampler.x().length}},
              {"patch", {sampler.y().patch, sampler.x().patch}},
              {"align", {sampler.y().align, sampler.x().align}},
              {"anchors", split.anchors.count()},
              {"per_step", sampler.y().parts * sampler.x().parts},
              {"samples_per_epoch", sampler.samples()},
              {"batches_per_epoch", split.pads() ? ceil_div(batches, world) : batches / world},
              {"slot_bytes", split.slot_bytes},
              {"held_out", is_held_out(*split.spec)}};
  if (has_sites(opened)) report["sites"] = names_of_sites_in(split.view, *opened.grid_field().series.grid);
  if (const PatchSlice& slice = split.slice; slice.count() > 1) {
    const auto numbers = [](const Window& cells) { return Json{cells.row, cells.column, cells.rows, cells.columns}; };
    report["slice"] = {{"number", slice.number()},
                       {"count", slice.count()},
                       {"cells", numbers(slice.cells(slice.number()))},
                       {"counted", numbers(slice.counted(slice.number()))}};
  }
  describe_shuffle(report, plan, split, world, reporter);
  const std::optional<Plan> whole = with_outputs(plan);
  const std::vector<FieldLayout>& layouts = (whole ? whole->splits[&split - plan.splits.data()] : split).fields;
  for (std::size_t i = 0; i < opened.fields().size(); ++i) {
    const FieldData& field = opened.fields()[i];
    Json entry{{"name", field.spec->name}, {"shape", layouts[i].shape}, {"dtype", name(field.spec->dtype)},
               {"mask", field.spec->mask}, {"static", field.is_static}, {"grid", format_grid_use(field.spec->grid)}};
    entry["channels"] = field.channel_names();
    report[field.is_output ? "outputs" : "fields"].push_back(entry);
  }
  return report;
}

/// Ranks share each pass.
Json describe_passes(std::span<const PassCost> passes, Index threads) {
  Json report = Json::array();
  for (const PassCost& pass : passes) {
    report.push_back({{"task", pass.task},
                      {"decoded_bytes", pass.decoded_bytes},
                      {"seconds", pass.core_seconds / static_cast<double>(threads)},
                      {"disk_bytes", pass.disk_bytes},
                      {"can_be_sampled", pass.can_be_sampled}});
  }
  return report;
}

/// Why a stream of the split would not open, or null.
Json describe_refusal(const Plan& plan, Index split, const CalibrationForecast& forecast, Index world) {
  if (const std::string shortage = shortage_of_samples(plan, plan.splits[split], world); !shortage.empty())
    return shortage;
  const std::optional<Error>& refusal = forecast.refusals[split];
  return refusal ? Json(refusal->what()) : Json();
}

}  // namespace

std::string inspect(Job job, Hooks hooks) {
  Reporter reporter{std::move(hooks)};
  const OpenedJob opened{std::move(job), reporter};
  Json report;
  for (const FieldData& field : opened.fields())
    report["fields"].push_back(describe_series(field, opened.grid_memory(), reporter));
  report["warnings"] = reporter.notes();
  return to_text(report);
}

std::string describe_plan(const OpenedJob& opened, const Plan& plan, const Engine& engine,
                          const CalibrationForecast& forecast, Index world) {
  const MemoryPlan& memory = plan.memory;
  const Index decoders = memory.decoders_for(engine.threads());
  const Index index = memory.index_bytes + memory.sizes.address_bytes;
  const Index scratch = memory.scratch_bytes(decoders) + memory.disk_buffer_bytes();
  const Index rings = memory.ring_bytes / memory.slots * plan.slots;
  Json report{{"device", plan.device == kCpu ? "cpu" : "cuda:" + std::to_string(plan.device)},
              {"threads", engine.threads()},
              {"batch", plan.batch},
              {"members", describe_members(opened.anchor_axis().members)}};
  if (has_sites(opened)) {
    const Grid& grid = *opened.grid_field().series.grid;
    for (Index cell = 0; cell < grid.x.size(); ++cell) report["sites"].push_back(grid.site_name(cell));
  }
  report["memory"] = {{"budget_bytes", memory.budget_bytes},
                      {"least_budget_bytes", memory.least_budget_bytes},
                      {"index_bytes", index},
                      {"slots", plan.slots},
                      {"ring_bytes", rings},
                      {"decoders", decoders},
                      {"scratch_bytes", scratch},
                      {"pool_bytes", memory.budget_bytes - index - rings - scratch},
                      {"device_bytes", plan.device_bytes}};
  const DiskPool::Settings disk = disk_pool_for(opened.job());
  report["disk"] =
      disk.size_bytes == 0 ? Json() : Json{{"size_bytes", disk.size_bytes}, {"folder", disk.folder.string()}};
  for (const SplitPlan& split : plan.splits)
    report["splits"].push_back(describe_split(opened, plan, split, world, engine.reporter()));
  for (Index split = 0; split < std::ssize(plan.splits); ++split)
    report["splits"][split]["refusal"] = describe_refusal(plan, split, forecast, world);
  report["passes"] = describe_passes(forecast.passes, engine.threads() * world);
  report["warnings"] = engine.reporter().notes();
  return to_text(report);
}

}  // namespace gridstream
