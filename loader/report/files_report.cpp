#include "loader/report/files_report.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "config/spans.hpp"
#include "loader/fields/opened_job.hpp"
#include "readers/catalogue/catalogue.hpp"
#include "readers/catalogue/time/spacing.hpp"
#include "readers/catalogue/time/variable_spans.hpp"
#include "readers/cf/values/value_kinds.hpp"

namespace gridstream {
namespace {

constexpr Index kMostGapsListed = 1000;

AxisReport describe_axis(const GridAxis& axis) {
  return {.name = axis.name,
          .size = axis.size(),
          .has_coordinates = axis.has_coordinates,
          .first = axis.values.front(),
          .last = axis.values.back()};
}

GridReport describe_grid(const Grid& grid) {
  return {.kind = std::string{grid.kind()},
          .is_global = grid.is_global(),
          .y = describe_axis(grid.y),
          .x = describe_axis(grid.x),
          .is_flat = grid.is_flat,
          .has_positions = grid.is_flat && !grid.latitudes.empty(),
          .has_sites = grid.sites.are_marked,
          .latitude_variable = grid.latitude_variable,
          .longitude_variable = grid.longitude_variable};
}

TimeReport describe_time(const Timeline& timeline) {
  TimeReport report{.steps = timeline.steps(),
                    .is_static = timeline.kind == TimeAxis::Kind::none,
                    .last = timeline.steps() - 1,
                    .gap_count = std::ssize(timeline.gaps)};
  if (timeline.has_dates()) {
    const auto [first, last] = timeline.span();
    report.calendar = timeline.calendar;
    report.first = first;
    report.last = last;
    if (timeline.cadence > 0) report.spacing = format_spacing(timeline);
  }
  const auto at = [&](Index step) { return timeline.has_dates() ? timeline.times[step] : step; };
  for (const Index step : std::span{timeline.gaps}.first(std::min(report.gap_count, kMostGapsListed)))
    report.gaps.push_back({.after = at(step - 1), .before = at(step)});
  return report;
}

std::optional<RunsReport> describe_runs(const Timeline& timeline) {
  if (timeline.track(0).run == kNoTime) return std::nullopt;
  std::set<Time> starts;
  Index longest_lead = 0;
  for (const Track& track : timeline.tracks) {
    starts.insert(track.run);
    longest_lead = std::max(longest_lead, timeline.times[track.steps.end - 1] - track.run);
  }
  return RunsReport{.count = std::ssize(starts),
                    .calendar = timeline.calendar,
                    .first = *starts.begin(),
                    .last = *starts.rbegin(),
                    .longest_lead_microseconds = longest_lead};
}

/// One entry for each way in which the variable's files store it.
std::vector<StorageReport> describe_storage(const Variable& variable) {
  std::vector<StorageReport> ways;
  std::vector<Index> files;
  for (const Segment& segment : variable.segments) {
    const Layout& layout = *segment.source.layout;
    StorageReport way{.type = std::string{name(layout.stored_type)},
                      .is_packed = segment.source.packing.scaled || segment.source.packs_each_map(),
                      .read_path = std::string{name(layout.decoding())}};
    if (layout.decoding() != Decoding::direct) way.chunk = layout.chunk;
    for (const Filter& filter : layout.filters) way.codecs.emplace_back(filter.name);
    const Index place = std::find(ways.begin(), ways.end(), way) - ways.begin();
    if (place == std::ssize(ways)) ways.push_back(std::move(way));
    files.resize(ways.size());
    ++files[place];
  }
  for (std::size_t i = 0; i < files.size(); ++i) ways[i].files = files[i];
  return ways;
}

std::optional<SpansReport> describe_spans(const Variable& variable) {
  constexpr std::array kSources{"windows", "bounds", "producer", "job"};
  if (!variable.spans || !(is_over_a_span(variable.statistic) || variable.spans->rule)) return std::nullopt;
  const Spans& spans = *variable.spans;
  SpansReport report{.cover = list_lengths(spans),
                     .have_one_length = has_one_length(spans),
                     .source = kSources[static_cast<int>(spans.source)]};
  if (spans.rule && spans.rule->since == kSinceStart) return report;
  for (const Index length : spans.lengths) {
    if (length > 0) report.lengths_microseconds.push_back(length);
  }
  return report;
}

VariableReport describe_variable(const Variable& variable) {
  const Description& description = *variable.description;
  return {.name = variable.name,
          .stored_name = description.name,
          .long_name = description.long_name,
          .units = description.units,
          .kind = std::string{kind_of_values(description)},
          .parameter = description.parameter,
          .is_static = variable.is_static,
          .has_grid = !description.is_gridless(),
          .channels = variable.channels.size(),
          .dimensions = description.channel_axes,
          .scalars = description.scalars,
          .time = variable.has_own_steps() ? std::optional{describe_time(*variable.own)} : std::nullopt,
          .statistic = variable.statistic,
          .spans = describe_spans(variable),
          .storage = describe_storage(variable),
          .packing_rules = variable.packing_rules};
}

std::optional<Index> size_of_files(const Series& series) {
  Index bytes = 0;
  for (const auto& file : series.files) {
    if (file->store) return std::nullopt;
    bytes += file->stamp.size_bytes;
  }
  return bytes;
}

FieldFilesReport describe_files(const FieldData& field, GridMemory& memory, const Reporter& reporter) {
  const Series& series = field.stored_series ? *field.stored_series : field.series;
  const bool has_files = !field.spec->files.empty();  // Else those of its series are borrowed.
  FieldFilesReport report{.name = field.spec->name,
                          .files = has_files ? std::ssize(series.files) : 0,
                          .size_bytes = has_files ? size_of_files(series) : 0,
                          .formats = {series.formats.begin(), series.formats.end()},
                          .grid = describe_grid(*series.grid),
                          .time = describe_time(series.timeline),
                          .members = describe_members(series.members),
                          .runs = describe_runs(series.timeline),
                          .computed = field.spec->computed};
  for (const Variable& variable : series.variables) {
    if (variable.is_derived) {
      report.derived.push_back({.name = variable.name, .expression = variable.description->long_name});
    } else {
      report.variables.push_back(describe_variable(variable));
    }
  }
  for (const OtherVariable& other : describe_others(series, *field.spec, memory, reporter)) {
    const Description& description = *other.description;
    report.other_variables.push_back({.name = other.name,
                                      .grid = description.grid ? format_shape(*description.grid) : "",
                                      .problem = description.grid ? "" : description.problem});
  }
  return report;
}

}  // namespace

MembersReport describe_members(const Members& members) {
  if (members.names.empty()) return {};
  return {.names = members.names, .labels = members.labels};
}

FilesReport inspect(Job job, Hooks hooks) {
  Reporter reporter{std::move(hooks)};
  const OpenedJob opened{std::move(job), reporter};
  FilesReport report;
  for (const FieldData& field : opened.fields())
    report.fields.push_back(describe_files(field, opened.grid_memory(), reporter));
  for (const std::string& note : reporter.notes()) report.warnings.push_back(note);
  return report;
}

}  // namespace gridstream
