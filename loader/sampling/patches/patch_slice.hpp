#pragma once

#include "loader/fields/grids/patch_fit.hpp"
#include "loader/fields/pick.hpp"

namespace gridstream {

/// The window of each patch that a job's `slice` takes; without one, the whole patch. Immutable.
///
/// All slices have one shape, so their ranks come to the same memory plan and the same shuffle. The last along an axis
/// is shifted inwards: 10 cells make the slices 0 to 3, 4 to 7, and 6 to 9, of which only 8 and 9 count.
///
/// The sampler knows only whole patches, and a footprint only slices. A pick is moved from one to the other.
class PatchSlice {
 public:
  PatchSlice() = default;

  /// Throws if the patch cannot be cut as the job asks.
  PatchSlice(const OpenedJob& opened, const View& view, PatchShape patch);

  [[nodiscard]] Index number() const { return number_; }
  [[nodiscard]] Index count() const { return y_.parts * x_.parts; }
  [[nodiscard]] Index across() const { return x_.parts; }

  /// In the patch: the cells of any slice, and those of them that count.
  [[nodiscard]] Window cells(Index slice) const;
  [[nodiscard]] Window counted(Index slice) const;

  /// The slice in which a cell of the patch counts.
  [[nodiscard]] Index slice_at(Index row, Index column) const { return row / y_.size * x_.parts + column / x_.size; }

  /// A pick of a patch as that of this slice, and back. Its core stays that of the patch.
  [[nodiscard]] Pick to_slice(const Pick& patch) const { return moved(patch, 1); }
  [[nodiscard]] Pick to_patch(const Pick& slice) const { return moved(slice, -1); }

  /// The same sample under another augmentation. A slice is cut from the turned patch, so it then lies elsewhere.
  [[nodiscard]] Pick augmented(const Pick& slice, Augmentation augmentation) const;

  /// What counts of a pick's core in this slice, from the slice's first cell, as both lie in place.
  [[nodiscard]] Window share_of(const Pick& pick) const;

  /// A pick's core as a batch tells it, and back.
  [[nodiscard]] Window turned_core(const Pick& pick) const;
  [[nodiscard]] Window core_in_place(const Sample& sample) const;

 private:
  struct Axis {
    Index length = 1;  ///< Of the patch.
    Index parts = 1;
    Index size = 1;

    [[nodiscard]] Index origin(Index part) const { return std::min(part * size, length - size); }
    [[nodiscard]] Range counted(Index part) const {
      return {std::min(part * size, length), std::min((part + 1) * size, length)};
    }
  };

  [[nodiscard]] Pick moved(Pick pick, Index direction) const;

  Axis y_, x_;
  Index number_ = 0;
  Index view_columns_ = 1;
};

}  // namespace gridstream
