#include "loader/statistics/program_builder.hpp"

#include <cmath>
#include <limits>
#include <set>

#include "config/transforms.hpp"
#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "loader/fields/frozen/link.hpp"
#include "loader/sampling/weighting/area_weights.hpp"
#include "loader/sampling/weighting/weights.hpp"
#include "loader/statistics/frozen_numbers.hpp"
#include "loader/statistics/given_numbers.hpp"
#include "loader/statistics/passes/reading/computed_pass.hpp"
#include "loader/statistics/transform_ops.hpp"

namespace gridstream {
namespace {

bool overflows_float16(float value) {
  constexpr std::uint16_t kMagnitude = 0x7fff;
  constexpr std::uint16_t kInfinity = 0x7c00;
  return (to_float16(value) & kMagnitude) == kInfinity;
}

std::vector<bool> channels_for(const FieldData& field, const Transform& transform) {
  std::vector<bool> channels(field.channels());
  for (Index channel = 0; channel < field.channels(); ++channel) channels[channel] = field.is_for(transform, channel);
  return channels;
}

/// Then no pass is made at all.
bool is_reopened(const FieldData& field) { return field.frozen && field.frozen->is_reopened; }

std::vector<bool> channels_that_may_overflow(const Job& job, const FieldData& field) {
  if (field.spec->dtype != DType::float16) return {};
  std::vector<bool> channels(field.channels());
  for (Index channel = 0; channel < field.channels(); ++channel)
    channels[channel] = is_reopened(field) || !pass_bounds_values(job, field, channel);
  return channels;
}

void check_pooling(const FieldData& field, const Normalise& normalise, const JobOrigin& origin) {
  std::set<std::string> known;
  for (const Variable& variable : std::span{field.series.variables}.first(field.given_variables())) {
    for (const ChannelAxis& axis : variable.axes) known.insert(axis.name);
  }
  for (const std::string& name : normalise.over) {
    if (known.contains(name)) continue;
    const std::vector<std::string> names(known.begin(), known.end());
    fail_at(origin, key_of(*field.spec, "transform"),
            fmt::format("over names '{}', which is no dimension of the field's channels; {}", name,
                        names.empty() ? "remove it" : suggest(name, names)));
  }
}

/// For a grid without rows of latitude: of each cell, row after row.
std::vector<double> weights_by_area(const Series& series, const Extent& extent, const OpenedJob& opened) {
  std::vector<double> weights;
  weights.reserve(extent.rows * extent.columns);
  scan_cell_areas(opened, series, {extent.cells, extent.rows, extent.columns}, "statistics.weight",
                  [&](Index /*row*/, Index /*column*/, std::span<const double> areas) {
                    weights.insert(weights.end(), areas.begin(), areas.end());
                  });
  // An image has cells off the globe, but a list holds only real ones.
  if (const auto lacking = std::ranges::find(weights, 0); series.grid->is_flat && lacking != weights.end()) {
    fail_at(opened.job().origin, "statistics.weight",
            fmt::format("{} gives cell {} neither an area nor a position; remove it", series.files[0]->shown,
                        extent.cells.x(lacking - weights.begin())));
  }
  return weights;
}

}  // namespace

void ProgramBuilder::ask_for_scores(PassInput& input, Index field, Index split) const {
  const SplitPlan& plan = plan_.splits[split];
  input.score_square = Weights::square_for(*plan.spec, plan.sampler.axes(), *input.footprint);
  input.scores_job_cells = Weights::scores_job_cells(*plan.spec, *input.footprint);
  input.scores_intensity = field == Weights::importance_field(opened_.job(), *plan.spec);
}

bool ProgramBuilder::is_scored(Index field, Index split) const {
  const Job& job = opened_.job();
  const Split& spec = *plan_.splits[split].spec;
  const bool gives_importance = field == Weights::importance_field(job, spec);
  if (opened_.fields()[field].stored_channels() > 0) return gives_importance || spec.min_valid > 0;
  if (gives_importance) {
    fail_at(job.origin, key_of(spec, "importance"),
            fmt::format("field '{}' has only computed channels; name one with files", job.fields[field].name));
  }
  return false;
}

/// In the split that the climatology comes from, each valid cell has a mean.
bool ProgramBuilder::scores_need_climatology(Index field, Index split) const {
  const Job& job = opened_.job();
  return job.splits[split].min_valid > 0 && find_transform<Anomaly>(job.fields[field]) != nullptr &&
         (opened_.fields()[field].frozen || split != training_split(job));
}

bool ProgramBuilder::scores_need_subtrahends(Index field, Index split) const {
  const bool subtracts_steps = opened_.fields()[field].reference.has_value();
  return (opened_.job().splits[split].min_valid > 0 && subtracts_steps) || scores_need_climatology(field, split);
}

PassInput ProgramBuilder::input_for(const Values& values, std::string_view kind) {
  const SplitPlan& split = plan_.splits[values.split];
  const Footprint& footprint = split.whole_footprints[values.field];
  const Field& spec = *footprint.field().spec;
  PassInput input{.footprint = &footprint,
                  .extent = footprint.extent(),
                  .program = &program(values.field, values.transforms),
                  .transforms = values.transforms,
                  .split_steps = count_steps(footprint.extent(), footprint.extent().steps),
                  .base = store_.base_for(spec),
                  .task = fmt::format("{} of '{}' in '{}'", kind, spec.name, split.spec->name)};
  for (Index channel = 0; channel < footprint.field().stored_channels(); ++channel) {
    const Index variable = input.series().channels[channel].variable;
    const bool is_listed = !input.variables.empty() && input.variables.back() == variable;
    if (values.has(channel) && !is_listed) input.variables.push_back(variable);
  }
  return input;
}

PassInput ProgramBuilder::statistics_input(const Values& values, bool is_computed) {
  PassInput input = input_for(values, "statistics");
  const bool is_on_job_cells = is_computed && input.field().is_interpolated();
  if (is_on_job_cells) input.extent = input.footprint->given_extent();
  if (opened_.job().statistics.weight != Split::Weight::area || input.field().is_gridless()) return input;
  const Overlay* overlay = input.footprint->overlay();
  const View& view = overlay != nullptr && !is_on_job_cells ? overlay->view() : plan_.splits[values.split].view;
  const bool has_job_grid = is_on_job_cells || input.field().spec->files.empty();
  const Series& series = has_job_grid ? opened_.grid_field().series : input.series();
  input.weights =
      series.grid->has_rows_of_latitude() ? row_areas(view) : weights_by_area(series, input.extent, opened_);
  return input;
}

/// One for each channel of the field. Those that were not asked for may count no cells.
std::vector<ChannelStatistics> ProgramBuilder::statistics(const Values& values, const std::vector<std::string>& over) {
  const FieldData& field = opened_.fields()[values.field];
  const Index steps = opened_.job().statistics.steps.value_or(kHuge);
  std::vector<ChannelStatistics> channels;
  if (PassInput input = statistics_input(values); !input.variables.empty()) {
    input.over = over;
    take_sample(input, steps);
    // If scores are due from the same values, one pass gives both.
    const bool is_whole =
        input.sample.empty() && over.empty() && std::ssize(input.variables) == field.given_variables();
    if (is_whole && is_scored(values.field, values.split) && values.transforms == scored_length(*field.spec) &&
        !scores_need_subtrahends(values.field, values.split))
      ask_for_scores(input, values.field, values.split);
    channels = passes_.statistics(input).channels;
  }
  channels.resize(field.channels());
  for (Index channel = 0; channel < field.channels(); ++channel) {
    if (field.is_computed(channel) && values.has(channel)) {
      PassInput input = statistics_input(values, /*is_computed=*/true);
      take_sample(input, std::min(steps, kComputedSteps));
      channels[channel] = passes_.of_computed(input, channel);
    }
    channels[channel].name = field.channel_name(channel);
  }
  return channels;
}

/// For the normalise at this place among the field's transforms.
std::vector<ChannelStatistics> ProgramBuilder::statistics_reaching(Index field, Index transform) {
  const FieldData& data = opened_.fields()[field];
  const Transform& step = data.spec->transform[transform];
  const auto& normalise = std::get<Normalise>(step);
  check_pooling(data, normalise, opened_.job().origin);
  return statistics({field, training_split(opened_.job()), transform, channels_for(data, step)}, normalise.over);
}

std::vector<ChannelStatistics> ProgramBuilder::training_statistics(Index field) {
  const FieldData& data = opened_.fields()[field];
  const std::vector<Transform>& transforms = data.spec->transform;
  std::vector<ChannelStatistics> all(data.channels());
  if (data.frozen) {
    constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
    const std::vector<std::optional<ChannelStatistics>> frozen = frozen_statistics(data);
    for (Index channel = 0; channel < data.channels(); ++channel)
      all[channel] =
          frozen[channel].value_or(ChannelStatistics{data.channel_name(channel), 0, kNone, kNone, kNone, kNone});
    return all;
  }
  std::vector<bool> left(data.channels(), true);
  const auto take = [&](const std::vector<bool>& wanted, const std::vector<ChannelStatistics>& found) {
    for (Index channel = 0; channel < data.channels(); ++channel) {
      if (!wanted[channel]) continue;
      all[channel] = found[channel];
      left[channel] = false;
    }
  };
  for (Index i = 0; i < std::ssize(transforms); ++i) {
    if (std::holds_alternative<Normalise>(transforms[i]))
      take(channels_for(data, transforms[i]), statistics_reaching(field, i));
  }
  if (std::find(left.begin(), left.end(), true) == left.end()) return all;
  const Values rest{field, training_split(opened_.job()), std::ssize(transforms), left};
  take(rest.channels, statistics(rest));
  return all;
}

std::vector<std::optional<ChannelStatistics>> ProgramBuilder::learnt_statistics(Index field) {
  const FieldData& data = opened_.fields()[field];
  if (data.frozen) return frozen_statistics(data);
  std::vector<std::optional<ChannelStatistics>> all(data.channels());
  for (Index i = 0; i < std::ssize(data.spec->transform); ++i) {
    const Transform& transform = data.spec->transform[i];
    if (!std::holds_alternative<Normalise>(transform) || !learns_from_training(transform)) continue;
    const std::vector<ChannelStatistics> found = statistics_reaching(field, i);
    for (Index channel = 0; channel < data.channels(); ++channel) {
      if (data.is_for(transform, channel)) all[channel] = found[channel];
    }
  }
  return all;
}

std::vector<Op> ProgramBuilder::ops_for(Index field, Index transform) {
  const FieldData& data = opened_.fields()[field];
  Transform step = data.spec->transform[transform];
  const auto* normalise = std::get_if<Normalise>(&step);
  if (normalise != nullptr && has_frozen_numbers(data, step)) return frozen_ops(data, step);
  if (normalise != nullptr && normalise->method == Normalise::Method::from_files)
    step = with_numbers_from_files(data, transform, opened_.job().origin, reporter_);
  const auto statistics_of_step = [&] { return statistics_reaching(field, transform); };
  return ops_of(data, step, statistics_of_step, reporter_);
}

std::shared_ptr<const CheckedArray> ProgramBuilder::scores(Index field, Index split) {
  if (!is_scored(field, split)) return nullptr;
  PassInput input = statistics_input({field, split, scored_length(opened_.job().fields[field])});
  ask_for_scores(input, field, split);
  input.needs_subtrahends = scores_need_subtrahends(field, split);
  Program scoring = *input.program;
  if (scores_need_climatology(field, split)) scoring.climatology = climatology(field);
  input.program = &scoring;
  return passes_.statistics(input).array;
}

std::shared_ptr<const Climatology> ProgramBuilder::climatology_after(Index field, Index transforms) {
  const FieldData& data = opened_.fields()[field];
  if (data.frozen) return frozen_climatology(data);
  const std::vector<bool> channels = channels_for(data, data.spec->transform[transforms]);
  PassInput input = input_for({field, training_split(opened_.job()), transforms, channels}, "climatology");
  const Extent whole = Extent::whole(input.series());
  input.extent.cells = whole.cells;
  input.extent.rows = whole.rows;
  input.extent.columns = whole.columns;
  return passes_.climatology(input, find_transform<Anomaly>(*data.spec)->period);
}

std::shared_ptr<const Climatology> ProgramBuilder::climatology(Index field) {
  return program(field, place_of<Anomaly>(opened_.job().fields[field]) + 1).climatology;
}

const Program& ProgramBuilder::program(Index field) {
  return program(field, std::ssize(opened_.job().fields[field].transform));
}

const Program& ProgramBuilder::program(Index field, Index transforms) {
  if (const auto known = programs_.find({field, transforms}); known != programs_.end()) return known->second;
  const FieldData& data = opened_.fields()[field];
  if (transforms == 0) {
    return programs_[{field, 0}] = {.ops = std::vector<std::vector<Op>>(data.channels()),
                                    .may_overflow = channels_that_may_overflow(opened_.job(), data)};
  }

  Program longer = program(field, transforms - 1);
  const Transform& transform = data.spec->transform[transforms - 1];
  const std::vector<Op> ops = ops_for(field, transforms - 1);
  if (std::holds_alternative<Anomaly>(transform)) longer.climatology = climatology_after(field, transforms - 1);
  for (Index channel = 0; channel < data.channels(); ++channel) longer.ops[channel].push_back(ops[channel]);
  return programs_[{field, transforms}] = std::move(longer);
}

void ProgramBuilder::check_periods(Index field, Index split) const {
  const Field& spec = opened_.job().fields[field];
  const auto* anomaly = find_transform<Anomaly>(spec);
  const FieldData& data = opened_.fields()[field];
  if (anomaly == nullptr || is_reopened(data)) return;  // New files may have steps that no one will ask for.
  const Periods periods =
      data.frozen
          ? frozen_periods(data)
          : Periods{plan_.splits[training_split(opened_.job())].whole_footprints[field].extent(), anomaly->period};
  const Extent& extent = plan_.splits[split].whole_footprints[field].extent();
  const Timeline& timeline = extent.series->timeline;
  for (Index step = extent.steps.begin; step < extent.steps.end; ++step) {
    const Time time = timeline.times[step];
    if (!extent.has(step) || periods.place_of(time) >= 0) continue;
    fail_at(opened_.job().origin, key_of(spec, "transform"),
            fmt::format("anomaly: the training split has no step in {}, which split '{}' needs at {}; let training "
                        "cover a whole year",
                        periods.describe(time), plan_.splits[split].spec->name, format_time(time, timeline.calendar)));
  }
}

std::vector<std::string> ProgramBuilder::overflowing_channels(Index field, Index split) {
  if (is_reopened(opened_.fields()[field])) return {};
  const Index transforms = monotonic_from(opened_.job().fields[field]);
  const auto channels = statistics({field, split, transforms});
  std::vector<std::string> overflowing;
  for (std::size_t channel = 0; channel < channels.size(); ++channel) {
    std::array extremes{to_float(channels[channel].min), to_float(channels[channel].max), missing_cell()};
    apply_ops(std::span{program(field).ops[channel]}.subspan(transforms), extremes, nullptr);
    const auto* beyond = std::find_if(extremes.begin(), extremes.end(), overflows_float16);
    if (beyond != extremes.end())
      overflowing.push_back(fmt::format("{} reaches {:.6g}", channels[channel].name, *beyond));
  }
  return overflowing;
}

}  // namespace gridstream
