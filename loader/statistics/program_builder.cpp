#include "loader/statistics/program_builder.hpp"

#include <cmath>
#include <numeric>

#include "config/transforms.hpp"
#include "config/validate.hpp"
#include "core/fail.hpp"
#include "loader/sampling/weights.hpp"
#include "loader/statistics/passes/pass_names.hpp"
#include "loader/statistics/transform_ops.hpp"

namespace gridstream {
namespace {

bool overflows_float16(float value) {
  constexpr std::uint16_t kMagnitude = 0x7fff;
  constexpr std::uint16_t kInfinity = 0x7c00;
  return (to_float16(value) & kMagnitude) == kInfinity;
}

}  // namespace

bool ProgramBuilder::is_scored(Index field, Index split) const {
  const Split& spec = *plan_.splits[split].spec;
  if (spec.min_valid > 0) return true;
  if (!spec.importance) return false;
  return field == (spec.importance->field.empty() ? 0 : find_field(opened_.job(), spec.importance->field));
}

PassInput ProgramBuilder::input_for(const Values& values, std::string_view kind) {
  const SplitPlan& split = plan_.splits[values.split];
  const Footprint& footprint = split.footprints[values.field];
  const Field& spec = *footprint.field().spec;
  PassInput input{.footprint = &footprint,
                  .extent = footprint.extent(),
                  .program = &program(values.field, values.transforms),
                  .transforms = values.transforms,
                  .variables = std::vector<Index>(footprint.field().series.variables.size()),
                  .split_steps = count_steps(footprint.extent(), footprint.extent().steps),
                  .base = store_.base_for(spec),
                  .task = fmt::format("{} of '{}' in '{}'", kind, spec.name, split.spec->name)};
  std::iota(input.variables.begin(), input.variables.end(), 0);
  return input;
}

PassInput ProgramBuilder::statistics_input(const Values& values) {
  PassInput input = input_for(values, "statistics");
  if (opened_.job().statistics.weight == Split::Weight::area)
    input.row_weights = row_areas(opened_, plan_.splits[values.split].view, "statistics.weight");
  return input;
}

std::vector<ChannelStatistics> ProgramBuilder::statistics(const Values& values) {
  PassInput input = statistics_input(values);
  if (const auto steps = opened_.job().statistics.steps) take_sample(input, *steps);
  // If scores are due from the same values, one pass gives both.
  if (input.sample.empty() && is_scored(values.field, values.split) &&
      values.transforms == scored_length(*input.field().spec)) {
    input.score_square = Weights::square_for(plan_.splits[values.split].sampler.axes());
  }
  std::vector<ChannelStatistics> channels = passes_.statistics(input).channels;
  for (std::size_t i = 0; i < channels.size(); ++i) channels[i].name = input.series().channels[i].name;
  return channels;
}

std::vector<ChannelStatistics> ProgramBuilder::training_statistics(Index field) {
  return statistics({field, training_split(opened_.job()), place_of<Normalise>(opened_.job().fields[field])});
}

std::shared_ptr<const CheckedArray> ProgramBuilder::scores(Index field, Index split) {
  if (!is_scored(field, split)) return nullptr;
  PassInput input = statistics_input({field, split, scored_length(opened_.job().fields[field])});
  input.score_square = Weights::square_for(plan_.splits[split].sampler.axes());
  return passes_.statistics(input).array;
}

/// `digest` becomes that of format version 1, which the digests of later passes were made from.
void ProgramBuilder::add_climatology(Program& longer, Index field, Index transforms, std::string& digest) {
  PassInput input = input_for({field, training_split(opened_.job()), transforms}, "climatology");
  const Extent whole = Extent::whole(input.series());
  input.extent.cells = whole.cells;
  input.extent.rows = whole.rows;
  input.extent.columns = whole.columns;
  const Anomaly::Period period = find_transform<Anomaly>(*input.field().spec)->period;
  longer.climatology = passes_.climatology(input, period);
  digest = version_1_climatology(input, opened_.job(), period).data_digest;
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
  if (transforms == 0) return programs_[{field, 0}] = {std::vector<std::vector<Op>>(data.channels())};

  Program longer = program(field, transforms - 1);
  const Transform& transform = data.spec->transform[transforms - 1];
  const std::vector<Op> ops = ops_of(
      data, transform, [&] { return training_statistics(field); }, reporter_);
  std::string climatology_digest;
  if (std::holds_alternative<Anomaly>(transform)) add_climatology(longer, field, transforms - 1, climatology_digest);
  for (Index channel = 0; channel < data.channels(); ++channel) longer.ops[channel].push_back(ops[channel]);
  longer.digest = Digest{}.add(longer.digest).add(std::as_bytes(std::span{ops})).add(climatology_digest).hex();
  return programs_[{field, transforms}] = std::move(longer);
}

void ProgramBuilder::check_periods(Index field, Index split) const {
  const Field& spec = opened_.job().fields[field];
  const auto* anomaly = find_transform<Anomaly>(spec);
  if (anomaly == nullptr) return;
  const Periods periods{plan_.splits[training_split(opened_.job())].footprints[field].extent(), anomaly->period};
  const Extent& extent = plan_.splits[split].footprints[field].extent();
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
