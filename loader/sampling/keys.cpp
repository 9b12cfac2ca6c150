#include "loader/sampling/keys.hpp"

#include "core/fail.hpp"

namespace gridstream {
namespace {

[[noreturn]] void refuse_key(const SplitPlan& split, const Key& key, std::string_view cause) {
  fail(ErrorCode::not_found, "key {},{},{} is no sample of split '{}': {}", key.step, key.row, key.column,
       split.spec->name, cause);
}

Index anchor_of(const SplitPlan& split, const Key& key) {
  const Anchors& anchors = split.anchors;
  const Index next = anchors.steps().count_below(key.step);
  if (next < anchors.count() && anchors.anchor_step(next) == key.step) return next;
  const Index nearest = anchors.anchor_step(std::min(next, anchors.count() - 1));
  refuse_key(split, key,
             fmt::format("its anchors lie from step {} to {}, where every field has all of its times, and {} is not "
                         "one; take another split, or a step such as {}",
                         anchors.anchor_step(0), anchors.anchor_step(anchors.count() - 1), key.step, nearest));
}

/// Where a patch begins in the view, from where it begins in the whole grid.
std::optional<Index> origin_of(const ViewAxis& view, const PatchAxis& axis, Index in_grid) {
  const std::optional<Index> origin = view.find_key(in_grid);
  return origin && *origin < axis.origins() ? origin : std::nullopt;
}

/// The cells of a patch that count along one axis. Tiles that were shifted inwards may coincide, and it has the cores
/// of all of them. Empty if it is no tile.
Range tile_core_at(const PatchAxis& axis, Index origin) {
  Range core;
  for (Index part = 0; axis.core > 0 && part < axis.parts; ++part) {
    const Index own = axis.origin(part, 0);
    if (floor_mod(own, axis.length) != origin) continue;
    if (core.size() == 0) core.begin = part * axis.core - own;
    core.end = std::min((part + 1) * axis.core, axis.length) - own;
  }
  return core;
}

}  // namespace

Pick pick_at(const SplitPlan& split, const Key& key) {
  const PatchAxis& y = split.sampler.y();
  const PatchAxis& x = split.sampler.x();
  const View& view = split.view;
  const Index anchor = anchor_of(split, key);
  const auto row = origin_of(view.y, y, key.row);
  const auto column = origin_of(view.x, x, key.column);
  if (!row || !column) {
    refuse_key(split, key,
               fmt::format("a patch of {}x{} there leaves its region; take a row from {} to {}, and a column from {} "
                           "to {}",
                           y.patch, x.patch, view.y.key(0), view.y.key(y.origins() - 1), view.x.key(0),
                           view.x.key(x.origins() - 1)));
  }
  if (*row % y.align != 0 || *column % x.align != 0) {
    refuse_key(split, key,
               fmt::format("its patches begin every {}x{} cells; take row {} and column {}", y.align, x.align,
                           view.y.key(*row - *row % y.align), view.x.key(*column - *column % x.align)));
  }
  Pick pick{.anchor = anchor, .row = *row, .column = *column, .core = {0, 0, y.patch, x.patch}};
  pick.anchors_nearby = {anchor, anchor + 1};
  const Range rows = tile_core_at(y, *row);
  const Range columns = tile_core_at(x, *column);
  if (rows.size() > 0 && columns.size() > 0) pick.core = {rows.begin, columns.begin, rows.size(), columns.size()};
  return split.slice.to_slice(pick);
}

}  // namespace gridstream
