#include "loader/statistics/calibration.hpp"

#include <cmath>

#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"
#include "loader/statistics/cache_summaries.hpp"
#include "loader/statistics/climatology_pass.hpp"
#include "loader/statistics/transform_ops.hpp"

namespace gridstream {
namespace {

/// Whether a split's choice of patches looks at this field's values.
bool is_scored(const Job& job, const Split& split, Index field) {
  return split.min_valid > 0 ||
         (split.importance &&
          field == (split.importance->field.empty() ? 0 : find_field(job, split.importance->field)));
}

/// Of the files and times that an extent reads. Files outside it may come and go.
Digest digest_of(const Extent& extent) {
  const Series& series = *extent.series;
  Digest digest = extent.digest_of_times();
  for (const Variable& variable : series.variables) {
    for (Index step = extent.steps.begin; step < extent.steps.end; step += variable.locate(step).remaining) {
      const Variable::Location at = variable.locate(step);
      digest.add(at.segment->source.file->fingerprint).add(at.segment->source.file->edition()).add(at.index);
    }
  }
  return digest;
}

/// Locks without keeping an interrupt waiting.
std::unique_lock<std::recursive_timed_mutex> lock_interruptibly(std::recursive_timed_mutex& mutex,
                                                                const Reporter& reporter) {
  std::unique_lock lock{mutex, std::defer_lock};
  while (!lock.try_lock_until(std::chrono::system_clock::now() + kPollInterval)) reporter.poll();
  return lock;
}

}  // namespace

PassRequest Calibrator::pass_request(std::string kind, Index field, const Extent& extent, Index length) {
  const Field& spec = opened_.job().fields[field];
  const Series& series = *extent.series;
  std::vector<std::string> channels;
  for (const Channel& channel : series.channels) {
    const Variable& variable = series.variables[channel.variable];
    channels.push_back(variable.description->name + channel.name.substr(variable.name.size()));
  }
  std::vector<std::string> transforms;
  for (Index i = 0; i < length; ++i) transforms.push_back(format_transform(spec.transform[i]));
  const auto axis = [](const GridAxis& grid, const AxisMap& cells, Index count) {
    return fmt::format("{} from {:.7g} to {:.7g} in {} cells", grid.name, grid.values[cells(0)],
                       grid.values[cells(count - 1)], count);
  };
  const auto step = [&](Index i) {
    return series.timeline.has_dates() ? format_time(series.timeline.times[i], series.timeline.calendar)
                                       : fmt::format("step {}", i);
  };
  // In a folder of the job's own, results follow the job when it moves. In the shared one, they need the full path.
  const std::string first = series.variables[0].locate(extent.steps.begin).segment->source.file->path;
  PassRequest made{.kind = std::move(kind),
                   .data_digest = digest_of(extent).add(program(field, length).digest).hex(),
                   .channels = std::ssize(channels)};
  made.describes = {
      {"first_file",
       opened_.job().statistics.folder.empty() ? first : std::filesystem::path{first}.filename().string()},
      {"channels", join(channels, " ")},
      {"time", fmt::format("{} to {}", step(extent.steps.begin), step(extent.steps.end - 1))},
      {"rows", axis(series.grid->y, extent.cells.y, extent.rows)},
      {"columns", axis(series.grid->x, extent.cells.x, extent.columns)},
      {"after", join(transforms, ", ")}};
  if (extent.kept) made.describes.emplace_back("steps", extent.digest_of_times().hex());
  return made;
}

PassResult Calibrator::obtain_statistics(Index field, Index split, Index length, Split::Weight weight,
                                         bool with_scores) {
  const SplitPlan& plan = plan_.splits[split];
  const Extent& extent = plan.footprints[field].extent();
  const auto square = Weights::square_for(plan.sampler.axes());
  PassRequest wanted = pass_request("statistics", field, extent, length);
  wanted.describes.emplace_back("weight", weight == Split::Weight::area ? "area" : "uniform");
  if (with_scores) wanted.describes.emplace_back("score_square", fmt::format("{} x {}", square[0], square[1]));
  wanted.has_array = with_scores;
  const auto areas =
      weight == Split::Weight::area ? row_areas(opened_, plan.view, "statistics.weight") : std::vector<double>{};
  PassResult result = store_.obtain(wanted, [&](const File* array) {
    std::optional<ScoreOutput> scores;
    if (array != nullptr) scores.emplace(ScoreOutput{*array, square});
    // A cache has the answer already, unless the values are transformed or weighted first.
    if (length == 0 && areas.empty()) {
      if (auto known = statistics_from_summaries(engine_.reporter(), extent, scores ? &*scores : nullptr))
        return std::move(*known);
    }
    return compute_statistics(
        engine_, extent, program(field, length), areas, scores ? &*scores : nullptr,
        fmt::format("statistics of '{}' in '{}'", opened_.job().fields[field].name, plan.spec->name));
  });
  for (std::size_t i = 0; i < result.channels.size(); ++i) result.channels[i].name = extent.series->channels[i].name;
  return result;
}

std::vector<ChannelStatistics> Calibrator::statistics(Index field, Index split, Index length, Split::Weight weight) {
  // If scores are due from the same values, one pass gives both.
  const bool with_scores = is_scored(opened_.job(), *plan_.splits[split].spec, field) &&
                           length == scored_length(opened_.job().fields[field]);
  return obtain_statistics(field, split, length, weight, with_scores).channels;
}

std::shared_ptr<const ScoreMaps> Calibrator::scores(Index field, Index split) {
  const SplitPlan& plan = plan_.splits[split];
  if (!is_scored(opened_.job(), *plan.spec, field)) return nullptr;
  const PassResult result = obtain_statistics(field, split, scored_length(opened_.job().fields[field]),
                                              opened_.job().statistics.weight, true);
  return std::make_shared<const ScoreMaps>(result.array_path, plan.footprints[field].extent(),
                                           Weights::square_for(plan.sampler.axes()));
}

std::vector<ChannelStatistics> Calibrator::training_statistics(Index field) {
  const auto lock = lock_interruptibly(mutex_, engine_.reporter());
  return statistics(field, training_split(opened_.job()), place_of<Normalise>(opened_.job().fields[field]),
                    opened_.job().statistics.weight);
}

std::shared_ptr<const Climatology> Calibrator::climatology(Index field, Index length, Anomaly::Period period,
                                                           std::string& digest) {
  const Series& series = opened_.fields()[field].series;
  Extent extent = Extent::whole(series);
  const Extent& training = plan_.splits[training_split(opened_.job())].footprints[field].extent();
  extent.steps = training.steps;
  extent.kept = training.kept;
  PassRequest wanted = pass_request("climatology", field, extent, length);
  wanted.describes.emplace_back("period", format_transform(Anomaly{period}));
  wanted.has_array = true;
  wanted.channels = 0;
  digest = wanted.data_digest;
  const PassResult result = store_.obtain(wanted, [&](const File* array) {
    compute_climatology(engine_, extent, period, program(field, length), *array,
                        fmt::format("climatology of '{}'", opened_.job().fields[field].name));
    return std::vector<ChannelStatistics>{};
  });
  return std::make_shared<const Climatology>(result.array_path, extent, period);
}

const Program& Calibrator::program(Index field, Index length) {
  if (const auto known = programs_.find({field, length}); known != programs_.end()) return known->second;
  const Index channels = opened_.fields()[field].channels();
  if (length == 0) return programs_[{field, 0}] = {std::vector<std::vector<Op>>(channels)};

  Program longer = program(field, length - 1);
  const Transform& transform = opened_.job().fields[field].transform[length - 1];
  const std::vector<Op> ops = ops_of(
      opened_.fields()[field], transform, [&] { return training_statistics(field); }, engine_.reporter());
  std::string climatology_digest;
  if (const auto* anomaly = std::get_if<Anomaly>(&transform))
    longer.climatology = climatology(field, length - 1, anomaly->period, climatology_digest);
  for (Index channel = 0; channel < channels; ++channel) longer.ops[channel].push_back(ops[channel]);
  longer.digest = Digest{}.add(longer.digest).add(std::as_bytes(std::span{ops})).add(climatology_digest).hex();
  return programs_[{field, length}] = std::move(longer);
}

void Calibrator::check_climatology(Index field, Index split) {
  const Field& spec = opened_.job().fields[field];
  const auto& means = program(field, std::ssize(spec.transform)).climatology;
  const Extent& extent = plan_.splits[split].footprints[field].extent();
  const Timeline& timeline = extent.series->timeline;
  for (Index step = extent.steps.begin; means && step < extent.steps.end; ++step) {
    const Time time = timeline.times[step];
    if (!extent.has(step) || means->covers(time)) continue;
    fail_at(opened_.job().origin, key_of(spec, "transform"),
            fmt::format("anomaly: the training split has no step in {}, which split '{}' needs at {}; let training "
                        "cover a whole year",
                        means->describe_period(time), plan_.splits[split].spec->name,
                        format_time(time, timeline.calendar)));
  }
}

void Calibrator::check_float16(Index field, Index split) {
  const Field& spec = opened_.job().fields[field];
  const Index all = std::ssize(spec.transform);
  const Index length = monotonic_from(spec);
  std::vector<std::string> overflowing;
  const auto channels = statistics(field, split, length, opened_.job().statistics.weight);
  for (std::size_t channel = 0; channel < channels.size(); ++channel) {
    std::array extremes{to_float(channels[channel].min), to_float(channels[channel].max), missing_cell()};
    apply_ops(std::span{program(field, all).ops[channel]}.subspan(length), extremes, nullptr);
    const auto* beyond =
        std::find_if(extremes.begin(), extremes.end(), [](float x) { return (to_float16(x) & 0x7fff) == 0x7c00; });
    if (beyond != extremes.end())
      overflowing.push_back(fmt::format("{} reaches {:.6g}", channels[channel].name, *beyond));
  }
  if (overflowing.empty()) return;
  fail_at(
      opened_.job().origin, key_of(spec, "dtype"),
      fmt::format(
          "float16 overflows past 65504, and in split '{}' channel {}; normalise, scale or clip it, or use bfloat16",
          plan_.splits[split].spec->name, abridge(overflowing, 6)));
}

const Calibration& Calibrator::of_split(Index split) {
  const auto lock = lock_interruptibly(mutex_, engine_.reporter());
  if (const auto known = calibrations_.find(split); known != calibrations_.end()) return *known->second;
  const SplitPlan& plan = plan_.splits[split];
  auto calibration = std::make_unique<Calibration>();
  std::vector<std::shared_ptr<const ScoreMaps>> all_scores;
  for (Index field = 0; field < std::ssize(opened_.fields()); ++field) {
    const Field& spec = opened_.job().fields[field];
    calibration->programs.push_back(program(field, std::ssize(spec.transform)));
    check_climatology(field, split);
    if (spec.dtype == DType::float16) check_float16(field, split);
    all_scores.push_back(scores(field, split));
  }
  if (plan.spec->min_valid > 0 || plan.spec->importance || plan.spec->weight == Split::Weight::area) {
    calibration->weights.emplace(opened_, engine_, *plan.spec, plan.view, plan.anchors, plan.sampler.axes(),
                                 std::move(all_scores));
  }
  return *(calibrations_[split] = std::move(calibration));
}

}  // namespace gridstream
