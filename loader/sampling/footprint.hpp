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

  /// Whether the field has all of its `times` for this anchor, inside the split.
  [[nodiscard]] bool is_complete(Index anchor_step) const;

  /// The step for one of the field's `times`, at an anchor that is complete.
  [[nodiscard]] Index step(Index anchor_step, Index time) const { return *find_step(anchor_step, time); }

  /// The field's cells under some rows, or some columns, of the view.
  [[nodiscard]] Walk rows_under(Range view_rows, Index stride = 1) const;
  [[nodiscard]] Walk columns_under(Range view_columns, Index stride = 1) const;

  /// One map of a sample.
  [[nodiscard]] MapWindow window(const Pick& pick, Index step, Index channel, Strides strides = {}) const;

 private:
  [[nodiscard]] std::optional<Index> find_step(Index anchor_step, Index time) const;

  const FieldData* field_;
  const FieldData* anchor_field_;
  Extent extent_;
  PatchShape patch_;
};

}  // namespace gridstream
