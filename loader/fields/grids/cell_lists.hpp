#pragma once

#include <algorithm>
#include <memory>

#include "core/containers/lru.hpp"
#include "core/threads/mutex.hpp"
#include "loader/fields/grids/patch_fit.hpp"

namespace gridstream {

/// The cells of a flat grid that lie under each patch. A mesh numbers its cells in any order, so those under a patch
/// may be spread over all its millions. Every map of a sample asks for the same list, so the latest ones are kept.
/// Thread-safe.
class CellLists {
 public:
  struct List {
    SharedList<Index> cells;  ///< Of the grid, in ascending order. At least one.
    AxisMap map;              ///< Onto those.

    [[nodiscard]] Index place_of(Index cell) const {
      return std::lower_bound(cells.begin(), cells.end(), cell) - cells.begin();
    }
  };

  /// What size_bytes() may be under a view of so many cells.
  static Index most_bytes(Index view_cells);

  /// `match` is along the cells, and must outlive it.
  CellLists(const AxisMatch& match, PatchShape patch, Index grid_cells);

  /// For the patch at a row and a column of the job's view.
  [[nodiscard]] std::shared_ptr<const List> under(Index row, Index column) const;

  /// The most that it keeps.
  [[nodiscard]] Index size_bytes() const { return size_bytes_; }

 private:
  [[nodiscard]] List make_list(Index row, Index column) const;

  const AxisMatch& match_;
  PatchShape patch_;
  Index grid_cells_;
  Index size_bytes_;
  /// A patch's list is always the same, whichever thread makes it. None is made under the lock.
  mutable Mutex mutex_;
  mutable Lru<std::pair<Index, Index>, std::shared_ptr<const List>> latest_ GUARDED_BY(mutex_);
};

}  // namespace gridstream
