#include "loader/sampling/patches/patch_slice.hpp"

#include <fmt/format.h>

#include <numeric>

#include "config/validate.hpp"
#include "core/text.hpp"
#include "loader/fields/orientation.hpp"

namespace gridstream {
namespace {

/// Slices begin at multiples of this, so that their subsampled cells are those of the whole patch.
Index slicing_unit(const OpenedJob& opened, Index align) {
  Index unit = align;
  for (const Field& field : opened.job().fields) {
    const Subsample::Method method = field.subsample.method;
    const Index size = field.subsample.size;
    const bool thins = method == Subsample::Method::stride || method == Subsample::Method::mean;
    if (thins && field.grid != GridUse::own) unit = saturating_mul(unit / std::gcd(unit, size), size);
  }
  return unit;
}

}  // namespace

PatchSlice::PatchSlice(const OpenedJob& opened, const View& view, PatchShape patch)
    : number_(opened.job().slice.number), view_columns_(view.x.size()) {
  const Job& job = opened.job();
  const auto cut = [&](Index length, Index parts, Index align, std::string_view cell) -> Axis {
    if (parts == 1) return {length, 1, length};
    const Index unit = slicing_unit(opened, align);
    if (length % unit != 0) {
      fail_at(
          job.origin, "slice",
          fmt::format("slices must begin at multiples of {} cells, to be subsampled or aligned, and the patch has {}; "
                      "take a patch of such a multiple, or cut along its other axis",
                      unit, count_of(length, cell)));
    }
    if (length / unit < parts) {
      fail_at(job.origin, "slice",
              fmt::format("a patch of {} cannot be cut {} ways; take fewer slices, or cut along its other axis",
                          count_of(length, cell), parts));
    }
    return {length, parts, ceil_div(length / unit, parts) * unit};
  };
  const Index side_by_side = job.slice.across.value_or(view.is_flat ? job.slice.count : 1);
  y_ = cut(patch.rows, job.slice.count / side_by_side, patch.align[0], "row");
  x_ = cut(patch.columns, side_by_side, patch.align[1], "column");
}

Window PatchSlice::cells(Index slice) const {
  return {y_.origin(slice / x_.parts), x_.origin(slice % x_.parts), y_.size, x_.size};
}

Window PatchSlice::counted(Index slice) const {
  const Range rows = y_.counted(slice / x_.parts);
  const Range columns = x_.counted(slice % x_.parts);
  return {rows.begin, columns.begin, rows.size(), columns.size()};
}

Pick PatchSlice::moved(Pick pick, Index direction) const {
  if (count() == 1) return pick;
  const Window own = Orientation{pick.augmentation}.turn_back(cells(number_), {y_.length, x_.length});
  pick.row += direction * own.row;
  pick.column = floor_mod(pick.column + direction * own.column, view_columns_);
  return pick;
}

Pick PatchSlice::augmented(const Pick& slice, Augmentation augmentation) const {
  Pick patch = to_patch(slice);
  patch.augmentation = augmentation;
  return to_slice(patch);
}

Window PatchSlice::turned_core(const Pick& pick) const {
  return Orientation{pick.augmentation}.turn(pick.core, {y_.length, x_.length});
}

Window PatchSlice::core_in_place(const Sample& sample) const {
  return Orientation{sample.augmentation}.turn_back(sample.core, {y_.length, x_.length});
}

Window PatchSlice::share_of(const Pick& pick) const {
  const Window& core = pick.core;
  if (count() == 1) return core;
  const Orientation orientation{pick.augmentation};
  const Window own = orientation.turn_back(cells(number_), {y_.length, x_.length});
  const Window mine = orientation.turn_back(counted(number_), {y_.length, x_.length});
  const Index row = std::max(core.row, mine.row);
  const Index column = std::max(core.column, mine.column);
  const Index rows = std::min(core.row + core.rows, mine.row + mine.rows) - row;
  const Index columns = std::min(core.column + core.columns, mine.column + mine.columns) - column;
  return rows > 0 && columns > 0 ? Window{row - own.row, column - own.column, rows, columns} : Window{};
}

}  // namespace gridstream
