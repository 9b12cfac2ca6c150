#include "writers/frozen/job_record.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/toml/job_text.hpp"
#include "config/transforms.hpp"
#include "config/validate.hpp"
#include "loader/fields/frozen/link.hpp"
#include "loader/frozen/comparison.hpp"

namespace gridstream {
namespace {

/// Gives each channel its transforms and their numbers. `channels` are those of the batches.
void add_numbers(Dataset::Impl& dataset, Index number, const std::vector<FrozenChannel*>& channels) {
  const FieldData& field = dataset.opened().fields()[number];
  const Program& program = dataset.calibrator().program(number);
  const std::vector<std::optional<ChannelStatistics>> learnt = dataset.calibrator().learnt_statistics(number);
  for (Index channel = 0; channel < field.channels(); ++channel) {
    FrozenChannel& frozen = *channels[channel];
    frozen.transforms = transforms_of(field, channel);
    if (const auto& found = learnt[channel]) {
      frozen.count = found->count;
      frozen.statistics = {found->mean, found->std, found->min, found->max, found->mean_error, found->std_error};
    }
    for (std::size_t place = 0; place < field.spec->transform.size(); ++place) {
      const auto* normalise = std::get_if<Normalise>(&field.spec->transform[place]);
      const Op& op = program.ops[channel][place];
      if (normalise == nullptr || op.kind == Op::Kind::none) continue;
      frozen.scaling = FrozenChannel::Scaling{op.a, op.b, std::string{name_of_learnt(normalise->method)}};
    }
    if (program.climatology && !field.is_computed(channel))
      frozen.climatology = program.climatology->own_channel(channel);
  }
}

FrozenField record_of_field(Dataset::Impl& dataset, const SplitPlan& split, Index number) {
  const std::vector<FieldData>& fields = dataset.opened().fields();
  const FieldData& field = fields[number];
  const auto has_same_files = [&](const FieldData& other) { return other.series.files == field.series.files; };
  const Timeline& timeline = field.series.timeline;
  FrozenField frozen{.name = field.spec->name,
                     .files = std::find_if(fields.begin(), fields.end(), has_same_files) - fields.begin(),
                     .is_static = field.is_static,
                     .step = timeline.has_dates() ? FrozenStep{field.step_length, field.step_months} : FrozenStep{},
                     .reference = field.reference};
  if (!field.series.variables.empty()) frozen.grid = describe_for_record(*field.series.grid);
  if (field.is_gridless()) frozen.grid = {.kind = "none"};
  const std::vector<std::string>& samples = field.spec->samples;
  frozen.grid.has_site_samples = std::ssize(samples) > std::ssize(field.series.members.names);
  const Extent& extent = split.whole_footprints[number].extent();
  for (const Variable& variable : field.series.variables) {
    FrozenVariable& added = frozen.variables.emplace_back(describe_for_record(
        *field.spec, field.series, variable, field.step_length, [&](Index step) { return extent.has(step); }));
    added.is_given = variable.channels.end <= field.stored_channels();
  }
  for (const ComputedChannel* formula : field.computed) {
    const std::string name{formula->name};
    frozen.variables.push_back({.name = name,
                                .source = FrozenVariable::Source::computed,
                                .units = std::string{formula->units},
                                .channels = {{name}}});
  }
  std::vector<FrozenChannel*> given;
  for (FrozenVariable& variable : frozen.variables) {
    for (std::size_t i = 0; variable.is_given && i < variable.channels.size(); ++i)
      given.push_back(&variable.channels[i]);
  }
  add_numbers(dataset, number, given);
  return frozen;
}

/// Writes the numbers that came from files into the transforms.
void give_numbers(Field& field, const Program& program) {
  for (std::size_t place = 0; place < field.transform.size(); ++place) {
    auto* normalise = std::get_if<Normalise>(&field.transform[place]);
    if (normalise == nullptr || normalise->method != Normalise::Method::from_files) continue;
    *normalise = {.method = Normalise::Method::given, .vars = normalise->vars};
    for (const std::vector<Op>& ops : program.ops) {
      if (ops[place].kind == Op::Kind::none) continue;
      normalise->centre.push_back(ops[place].a);
      normalise->spread.push_back(1.0 / ops[place].b);
    }
  }
}

/// Any name of a file may hold a secret, and none is of use without the data.
Job job_without_files(Dataset::Impl& dataset) {
  Job job = dataset.opened().job();
  for (Index number = 0; number < std::ssize(job.fields); ++number) {
    job.fields[number].files.clear();
    give_numbers(job.fields[number], dataset.calibrator().program(number));
  }
  if (job.grid && !job.grid->resolution) job.grid.reset();
  job.statistics.folder.clear();
  job.statistics.file.clear();
  job.frozen_part.clear();
  return job;
}

}  // namespace

FrozenGrid describe_for_record(const Grid& grid) {
  const auto extent_of = [](const GridAxis& axis) {
    if (!axis.has_coordinates) return axis.name;
    return fmt::format("{} {:.7g} to {:.7g}", axis.name, axis.values.front(), axis.values.back());
  };
  return {.kind = std::string{grid.kind()},
          .rows = grid.y.size(),
          .columns = grid.x.size(),
          .extent = grid.is_flat ? extent_of(grid.x) : extent_of(grid.y) + ", " + extent_of(grid.x)};
}

FrozenRecord record_of(Dataset::Impl& dataset) {
  const OpenedJob& opened = dataset.opened();
  const Job& job = opened.job();
  const SplitPlan& split = dataset.plan().splits[find_training_split(job).value_or(split_or_default(job, ""))];
  FrozenRecord record{.part = job.origin.part,
                      .job = format_job(job_without_files(dataset)),
                      .anchor_field = opened.anchor_field().spec->name,
                      .grid_field = job.grid ? "" : opened.grid_field().spec->name,
                      .anchor_step = opened.anchor_axis().step(),
                      .split = split.spec->name,
                      .region = {split.view.y.size(), split.view.x.size()}};
  for (Index number = 0; number < std::ssize(job.fields); ++number)
    record.fields.push_back(record_of_field(dataset, split, number));
  return record;
}

}  // namespace gridstream
