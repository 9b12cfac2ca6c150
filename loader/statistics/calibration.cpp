#include "loader/statistics/calibration.hpp"

#include <algorithm>

#include "config/transforms.hpp"
#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "loader/sampling/overlap.hpp"
#include "loader/sampling/weighting/area_weights.hpp"

namespace gridstream {

Calibrator::Calibrator(const OpenedJob& opened, const Plan& plan, Engine& engine)
    : opened_(opened),
      plan_(plan),
      engine_(engine),
      passes_(opened.job(), plan, engine),
      builder_(opened, plan, passes_, passes_.store(), engine.reporter()) {
  note_overlaps();
}

void Calibrator::note_overlaps() const {
  const auto training = find_training_split(opened_.job());
  if (!training || !opened_.job().statistics.file.empty()) return;
  const SplitPlan& source = plan_.splits[*training];
  for (const SplitPlan& split : plan_.splits) {
    if (&split == &source || split.spec->may_overlap || !share_a_cell(split, source)) continue;
    for (Index field = 0; field < std::ssize(opened_.fields()); ++field) {
      const FieldData& data = opened_.fields()[field];
      const std::vector<Transform>& transforms = data.spec->transform;
      if (data.is_static || std::none_of(transforms.begin(), transforms.end(), learns_from_training)) continue;
      const Index shared = std::ssize(shared_steps(opened_, split, source, field));
      if (shared == 0) continue;
      engine_.reporter().note(
          fmt::format("split '{}' overlaps split '{}', which the statistics come from, in {}; to hold it out, give "
                      "the two separate times or regions",
                      split.spec->name, source.spec->name, count_of(shared, "step")));
      break;
    }
  }
}

Calibrator::Lock::Lock(PassMutex& mutex, const Reporter& reporter) : mutex_(mutex) {
  while (!mutex_.try_lock_until(std::chrono::system_clock::now() + kPollInterval)) reporter.poll();
}

std::vector<ChannelStatistics> Calibrator::training_statistics(Index field) {
  const Lock lock{mutex_, engine_.reporter()};
  return builder_.training_statistics(field);
}

std::vector<std::optional<ChannelStatistics>> Calibrator::learnt_statistics(Index field) {
  const Lock lock{mutex_, engine_.reporter()};
  return builder_.learnt_statistics(field);
}

const Program& Calibrator::program(Index field) {
  const Lock lock{mutex_, engine_.reporter()};
  return builder_.program(field);
}

std::shared_ptr<const Climatology> Calibrator::climatology(Index field) {
  const Lock lock{mutex_, engine_.reporter()};
  const Field& spec = opened_.job().fields[field];
  if (find_transform<Anomaly>(spec) == nullptr) {
    fail_at(opened_.job().origin, key_of(spec, "transform"),
            R"(has no anomaly, and so no climatology; add { anomaly = "day_of_year" } or { anomaly = "month" })");
  }
  return builder_.climatology(field);
}

void Calibrator::check_float16(Index field, Index split) {
  const std::vector<std::string> overflowing = builder_.overflowing_channels(field, split);
  if (overflowing.empty()) return;
  fail_at(opened_.job().origin, key_of(opened_.job().fields[field], "dtype"),
          fmt::format("float16 overflows past 65504, and in split '{}' channel {}; normalise, scale or clip it, or use "
                      "bfloat16",
                      plan_.splits[split].spec->name, abridge(overflowing, 6)));
}

const Calibration& Calibrator::of_split(Index split) {
  const Lock lock{mutex_, engine_.reporter()};
  if (const auto known = calibrations_.find(split); known != calibrations_.end()) return *known->second;
  const SplitPlan& plan = plan_.splits[split];
  const Index fields = std::ssize(opened_.fields());
  for (Index field = 0; field < fields; ++field) builder_.check_periods(field, split);  // Before any long pass.

  auto calibration = std::make_unique<Calibration>();
  std::vector<std::shared_ptr<const ScoreMaps>> scores(fields);
  for (Index field = 0; field < fields; ++field) {
    calibration->programs.push_back(builder_.program(field));
    if (opened_.fields()[field].is_output) continue;
    if (opened_.job().fields[field].dtype == DType::float16) check_float16(field, split);
    const auto array = builder_.scores(field, split);
    calibration->contents.push_back(contents_of(opened_.fields()[field], extent_in_state(opened_, plan, field),
                                                calibration->programs.back(), array.get(), engine_.reporter()));
    if (array) {
      const Footprint& footprint = plan.whole_footprints[field];
      const bool on_job_cells = Weights::scores_job_cells(*plan.spec, footprint);
      scores[field] =
          std::make_shared<const ScoreMaps>(array->path(), on_job_cells ? footprint.given_extent() : footprint.extent(),
                                            Weights::square_for(*plan.spec, plan.sampler.axes(), footprint));
    }
  }
  if (plan.spec->min_valid > 0 || plan.spec->importance || plan.spec->weight == Split::Weight::area) {
    const Grid& grid = *opened_.grid_field().series.grid;
    const auto weigh = [&](std::optional<Weights>& weights, Weights::Areas areas) {
      weights.emplace(opened_, engine_, *plan.spec, plan.view, plan.anchors, plan.sampler.axes(), plan.whole_footprints,
                      scores, areas);
    };
    weigh(calibration->weights, grid.has_rows_of_latitude() ? Weights::Areas::by_rows : Weights::Areas::of_cells);
    if (has_nominal_row_weights(*plan.spec, grid)) weigh(calibration->nominal_weights, Weights::Areas::by_rows);
  }
  return *(calibrations_[split] = std::move(calibration));
}

CalibrationForecast Calibrator::forecast() {
  const Lock lock{mutex_, engine_.reporter()};
  PassForecaster passes{opened_.job(), plan_, passes_.store(), engine_.reporter()};
  Reporter silent{{.note = [](std::string_view /*about numbers that may be stand-ins*/) {}}};
  ProgramBuilder builder{opened_, plan_, passes, passes_.store(), silent};
  CalibrationForecast forecast{.refusals = std::vector<std::optional<Error>>(plan_.splits.size())};
  for (Index split = 0; split < std::ssize(plan_.splits); ++split) {
    try {
      for (Index field = 0; field < std::ssize(opened_.fields()); ++field) {
        builder.check_periods(field, split);
        builder.program(field);
        if (opened_.job().fields[field].dtype == DType::float16) builder.overflowing_channels(field, split);
        builder.scores(field, split);
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::interrupted) throw;
      forecast.refusals[split] = error;
    }
  }
  forecast.passes = passes.costs();
  return forecast;
}

}  // namespace gridstream
