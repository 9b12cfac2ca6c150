#pragma once

#include <optional>

#include "loader/engine/gather.hpp"
#include "loader/sampling/pick.hpp"
#include "loader/sampling/selection.hpp"

namespace gridstream {

/// In cells of a split's view.
struct PatchShape {
  Index rows = 0;
  Index columns = 0;
};

/// The job's patch, or the default. Throws if it does not fit the view.
PatchShape patch_shape(const OpenedJob& opened, const Split& split, const View& view);

/// Every so many rows and columns of a patch are read.
struct Strides {
  Index rows = 1;
  Index columns = 1;
};

/// The steps and cells of one field that a sample needs. Whatever reads, plans, inverts or stitches a field asks
/// this, so it is the one place that knows how a field lies under a patch. Immutable.
class Footprint {
 public:
  /// `extent` is the field's part of the split. Throws if its times cannot be matched with the anchors'.
  Footprint(const OpenedJob& opened, Index field, Extent extent, PatchShape patch);

  [[nodiscard]] const FieldData& field() const { return *field_; }
  [[nodiscard]] const Extent& extent() const { return extent_; }

  /// Of the field's cells under one patch, before subsampling.
  [[nodiscard]] Index rows() const { return patch_.rows; }
  [[nodiscard]] Index columns() const { return patch_.columns; }
  [[nodiscard]] Index cells() const { return rows() * columns(); }

  /// Whether its cells are those of a flat grid with latitudes and longitudes.
  [[nodiscard]] bool has_positions() const { return !anchor_field_->series.grid->latitudes.empty(); }

  /// What keeps an anchor from giving a sample of this field: the last of these that holds for one of its frames.
  enum class Lack {
    nothing,
    left_out,       ///< A step lies between the split's ranges, or fails `only` or `except`.
    outside_split,  ///< A step lies before or after the split.
    past_data,      ///< A time lies before or after the data.
    no_step,        ///< The data has no step at a time, or uneven steps on the way to it.
  };
  [[nodiscard]] Lack lack_at(Index anchor_step) const;

  /// The step and the date of one of the field's frames, at an anchor that lacks nothing.
  [[nodiscard]] Index step(Index anchor_step, Index frame) const {
    return *find_step(anchor_step, field_->offset_of(frame));
  }
  [[nodiscard]] Time time(Index anchor_step, Index frame) const;

  /// The date at some offset from an anchor, with or without data there. Empty for steps that go past the data and
  /// have no fixed length.
  [[nodiscard]] std::optional<Time> time_from(Index anchor_step, const TimeOffset& offset) const;

  /// The step at some offset from another of the field's own, if the split has it.
  [[nodiscard]] std::optional<Index> step_at(Index step, const TimeOffset& offset) const;

  /// The steps that make a channel's value at one step: that step, or those of its sum. Empty if the split lacks one.
  [[nodiscard]] std::optional<Range> steps_under(Index step, Index channel) const;

  /// The steps of one variable that the sample at an anchor reads. Sorted, and apart from each other.
  void steps_read(Index anchor_step, Index variable, std::vector<Range>& out) const;

  /// The most steps that any of its sums takes, or 1.
  [[nodiscard]] Index longest_sum() const { return longest_sum_ ? longest_sum_->steps : 1; }

  /// Of the cells of the split's region, if the field has `area_weight`.
  [[nodiscard]] double mean_area() const { return mean_area_; }

  /// The field's cells under some rows, or some columns, of the view.
  [[nodiscard]] Walk rows_under(Range view_rows, Index stride = 1) const;
  [[nodiscard]] Walk columns_under(Range view_columns, Index stride = 1) const;

  /// One map of a sample.
  [[nodiscard]] MapWindow window(const Pick& pick, Index step, Index channel, Strides strides = {}) const;

 private:
  [[nodiscard]] std::optional<Index> find_step(Index anchor_step, const TimeOffset& offset) const;
  [[nodiscard]] std::optional<Index> count_steps(Index from, Index steps) const;
  [[nodiscard]] Lack lack_of_frame(Index anchor_step, const TimeOffset& offset) const;
  [[nodiscard]] Lack lack_of_steps(Index last, const std::optional<Sum>& sum) const;
  [[nodiscard]] Time anchor_time(Index anchor_step) const { return anchor_field_->series.timeline.times[anchor_step]; }

  const FieldData* field_;
  const FieldData* anchor_field_;
  Extent extent_;
  PatchShape patch_;
  std::optional<Sum> longest_sum_;
  double mean_area_ = 1;
};

/// Sorts ranges, of which there is at least one, and joins those that touch.
void merge_ranges(std::vector<Range>& ranges);

}  // namespace gridstream
