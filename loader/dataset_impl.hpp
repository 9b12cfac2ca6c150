#pragma once

#include "gridstream/dataset.hpp"
#include "loader/statistics/calibration.hpp"
#include "loader/stream/assembly/sample_maps.hpp"
#include "loader/stream/open_stream.hpp"

namespace gridstream {

/// The first stage of opening a dataset. A mixture takes each part this far before it divides its budget.
struct DatasetFiles {
  DatasetFiles(Job job, Hooks hooks) : reporter(std::move(hooks)), opened(std::move(job), reporter) {}

  Reporter reporter;
  OpenedJob opened;
};

/// A dataset's parts, each of which is built from those before it. Thread-safe.
class Dataset::Impl {
 public:
  explicit Impl(std::unique_ptr<DatasetFiles> files);

  static Impl& of(const Dataset& dataset) { return *dataset.impl_; }
  /// Of a mixture, the part that the samples are from.
  static Impl& of(const Dataset& dataset, const SampleSet& samples) {
    return dataset.mixture_ ? of(dataset.part(samples.part)) : of(dataset);
  }

  [[nodiscard]] const OpenedJob& opened() const { return opened_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// For a model's values, which may be those of an output.
  [[nodiscard]] const Plan& values_plan() const { return with_outputs_ ? *with_outputs_ : plan_; }
  [[nodiscard]] Engine& engine() { return engine_; }
  [[nodiscard]] Calibrator& calibrator() { return calibrator_; }

  /// These compute or load the statistics that they need.
  [[nodiscard]] const Calibration& calibration(Index split) { return calibrator_.of_split(split); }
  [[nodiscard]] SampleMaps sample_maps(Index split, Index field);

  /// `owner` keeps this and `plan` alive.
  [[nodiscard]] StreamSources stream_sources(std::shared_ptr<const void> owner, const Plan& plan) {
    return {std::move(owner), opened_, plan, engine_, calibrator_, device_budget_};
  }

 private:
  friend class Dataset;

  const std::unique_ptr<DatasetFiles> files_;
  Reporter& reporter_ = files_->reporter;
  const OpenedJob& opened_ = files_->opened;
  const Plan plan_;
  const std::optional<Plan> with_outputs_ = with_outputs(plan_);
  Engine engine_;
  Calibrator calibrator_;
  Budget device_budget_;
};

}  // namespace gridstream
