#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gridstream/error.hpp"
#include "gridstream/export.hpp"
#include "gridstream/hooks.hpp"
#include "gridstream/job.hpp"
#include "gridstream/plan_report.hpp"
#include "gridstream/reader.hpp"
#include "gridstream/statistics.hpp"
#include "gridstream/stream.hpp"
#include "gridstream/values.hpp"

namespace gridstream {

/// When and where a sample is wanted. What has only one choice may be left out.
struct KeyQuery {
  /// The anchor: a date, "first" or "last". A day or a month finds a daily or monthly step within it.
  std::string time;
  std::optional<std::int64_t> step;           ///< In place of the time.
  std::optional<double> lat, lon;             ///< Of the patch's centre.
  std::optional<double> y, x;                 ///< In their place: in the units of the grid's own axes.
  std::map<std::string, std::string> labels;  ///< Of the member, by the names in the fields' `samples`.
};

/// What Dataset::keys throws if the data lacks the time or the place of some queries. Its code is `not_found`.
class GRIDSTREAM_API KeysNotFound : public Error {
 public:
  KeysNotFound(std::string_view message, std::vector<std::int64_t> rows);

  /// The places of all those queries in their list, in order. The message names only the first few.
  [[nodiscard]] const std::vector<std::int64_t>& rows() const noexcept { return *rows_; }

 private:
  std::shared_ptr<const std::vector<std::int64_t>> rows_;  ///< Shared, so that copying the exception cannot throw.
};

/// What a field's `anomaly` subtracts.
struct ClimatologyMaps {
  std::vector<int> periods;  ///< The days of the year, or the months, that the training split has steps in, from 1.
  Reader means;              ///< [periods, channels, rows, columns], over that split's region.
};

/// A job, opened: its files indexed, and its memory and shuffles planned. All its streams share one budget and one
/// set of threads. Thread-safe; copies refer to the same dataset. It does not survive fork().
///
/// Of a mixture, streams take batches from all parts, and calls that are given samples go to the part that those are
/// from. Everything else, such as statistics and writers, is asked of one part().
class GRIDSTREAM_API Dataset {
 public:
  /// Reads metadata only. Throws if the job does not fit the data or the budget.
  explicit Dataset(Job job, Hooks hooks = {});

  /// Computes or loads the statistics that the job needs, and allocates a ring. Default: the first split that is
  /// not held out.
  [[nodiscard]] Stream stream(std::string_view split = {}, const StreamOptions& options = {}) const;

  /// The key of the patch that is centred on a place, or as near as the region allows.
  /// Where these four are given no split, they take the first that has what is asked for.
  [[nodiscard]] Key key(const KeyQuery& query, std::string_view split = {}) const;

  /// The same for a table of events, row by row. Throws KeysNotFound.
  [[nodiscard]] std::vector<Key> keys(std::span<const KeyQuery> queries, std::string_view split = {}) const;

  /// These samples, transformed, as one batch of their number. Any patch at an anchor of the split may be asked for.
  /// It takes its own memory from the budget, and holds no slot of a stream. It is never augmented.
  [[nodiscard]] Batch batch(std::span<const Key> keys, std::string_view split = {}) const;

  /// A stream whose every epoch is these samples: in this order, unless StreamOptions::shuffle_keys is set. Ranks
  /// share them out, and last batches are padded.
  [[nodiscard]] Stream stream_of(std::span<const Key> keys, std::string_view split = {},
                                 const StreamOptions& options = {}) const;

  /// Over the training split, after the transforms that precede `normalise`. Default: the first field.
  [[nodiscard]] std::vector<ChannelStatistics> statistics(std::string_view field = {}) const;

  /// Computes or loads it. It has the variables that the anomaly is for. Default: the first field.
  [[nodiscard]] ClimatologyMaps climatology(std::string_view field = {}) const;

  /// Turns host `values`, shaped like a field of the samples' batch, back into physical units. It undoes every
  /// transform but clip and fill, which have no inverse. Here and below, a Batch may stand for its samples.
  void invert(const SampleSet& samples, std::string_view field, std::span<float> values,
              const ValueOptions& options = {}) const;

  /// The way back: physical values as the field would give them, so that a rollout can feed on its own state.
  void transform(const SampleSet& samples, std::string_view field, std::span<float> values,
                 const ValueOptions& options = {}) const;

  /// Undoes what `augment` drew in a field's physical values: cells go back in place, and so do the parts of vectors.
  void put_back(const SampleSet& samples, std::string_view field, std::span<float> values,
                const ValueOptions& options = {}) const;

  /// [samples, rows, columns] or [samples, points] of a field: 1 where a cell lies in its sample's core.
  [[nodiscard]] std::vector<std::uint8_t> core_mask(const SampleSet& samples, std::string_view field) const;

  /// A field's computed channels for some samples, subsampled and transformed, at any offsets from their anchors, with
  /// or without data there: [samples, times, computed channels, rows, columns], or for points with the channels last.
  [[nodiscard]] std::vector<float> computed(const SampleSet& samples, std::string_view field,
                                            std::span<const TimeOffset> times) const;

  /// Windows of a field's physical values, within this dataset's budget. Defaults: the first field and split.
  [[nodiscard]] Reader reader(std::string_view field = {}, std::string_view split = {}) const;

  /// Shapes, epochs, shuffle plans, the memory plan and the notes so far. With more ranks in `world`, each has fewer
  /// batches, and they may have another shuffle plan.
  [[nodiscard]] PlanReport describe(std::int64_t world = 1) const;

  /// The names of a mixture's parts. Empty for any other job.
  [[nodiscard]] std::vector<std::string> parts() const;
  /// One of those, with its share of the budget.
  [[nodiscard]] Dataset part(std::string_view name) const;

  class GRIDSTREAM_HIDDEN Impl;
  class GRIDSTREAM_HIDDEN Mixture;

 private:
  /// Points to the opened job. A mixture has none, so there each use throws, and says to ask a part.
  struct OneJob {
    [[nodiscard]] const std::shared_ptr<Impl>& shared() const;
    Impl* operator->() const { return shared().get(); }
    Impl& operator*() const { return *shared(); }

    std::shared_ptr<Impl> opened;
  };

  explicit Dataset(std::shared_ptr<Impl> impl) : impl_{std::move(impl)} {}

  friend class Writer;
  OneJob impl_;
  std::shared_ptr<const Mixture> mixture_;
};

}  // namespace gridstream
