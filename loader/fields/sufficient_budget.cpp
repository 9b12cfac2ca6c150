#include "loader/fields/sufficient_budget.hpp"

#include <algorithm>

#include "loader/fields/channels/field_layout.hpp"
#include "loader/fields/grids/grid_match.hpp"
#include "loader/fields/series_geometry.hpp"
#include "loader/hold/cell_positions.hpp"
#include "loader/memory/memory_plan.hpp"
#include "readers/geometry/areas/voronoi.hpp"
#include "readers/geometry/place_finder.hpp"

namespace gridstream {
namespace {

constexpr Index kDoubleBytes = sizeof(double);
constexpr Index kFloatBytes = sizeof(float);
/// For what does not grow with the cells: axes, a sample's times, and a cache's shard while it is written.
constexpr Index kOtherBytes = 16 * kMiB;

Index cells_of(const Grid& grid) { return saturating_mul(grid.y.size(), grid.x.size()); }

/// The job's cells that are placed one by one on a field's grid. Patches that wrap may take each of them twice.
Index placed_cells_of(const OpenedJob& opened, const Grid& own) {
  const Grid& grid = *opened.grid_field().series.grid;
  if (grid.is_rectilinear() && own.is_rectilinear()) return 0;
  return saturating_mul(cells_of(grid), opened.job().patch.wrap ? 2 : 1);
}

const Grid& grid_under(const OpenedJob& opened, const FieldData& field) {
  return *(field.spec->files.empty() ? opened.grid_field() : field).series.grid;
}

bool has_region(const Split& split) { return split.region.lat || split.region.lon || split.region.x; }

/// A cache of a region keeps the areas too.
bool may_need_areas(const Job& job) {
  return weighs_by_area(job) || has_area_weight(job) || std::any_of(job.splits.begin(), job.splits.end(), has_region);
}

/// What stays for as long as the job is open, beside the grids themselves.
Index most_kept_bytes(const OpenedJob& opened) {
  const Job& job = opened.job();
  const Grid& job_grid = *opened.grid_field().series.grid;
  Index bytes = kOtherBytes;
  const auto add = [&](Index count, Index each) { bytes = saturating_add(bytes, saturating_mul(count, each)); };
  std::set<const Grid*> with_areas, with_geography;
  for (const FieldData& field : opened.fields()) {
    const Grid& grid = grid_under(opened, field);
    if (grid.is_flat && may_need_areas(job) && with_areas.insert(&grid).second)
      add(cells_of(grid), kFloatBytes + kDoubleBytes);
    if (!grid.is_flat && !grid.has_rows_of_latitude() && job.statistics.weight == Split::Weight::area)
      add(cells_of(grid), kDoubleBytes);
    const Grid& given = field.is_interpolated() ? job_grid : grid;
    if (!field.spec->computed.empty() && with_geography.insert(&given).second) add(1, Geography::most_bytes(given));
    if (field.spec->grid == GridUse::same) continue;
    const Index overlays = std::ssize(job.splits) * (job.slice.count > 1 ? 2 : 1);
    const Index listed_bytes = grid.is_flat ? View::kBytesPerListedCell : 0;
    add(placed_cells_of(opened, grid),
        GridMatch::kBytesPerCell + overlays * (GridMatch::kBytesPerCell + Overlay::kKeptBytesPerCell + listed_bytes));
    if (grid.is_flat) add(overlays, CellLists::most_bytes(cells_of(job_grid)));
  }
  for (const Split& split : job.splits) {
    if (job_grid.is_flat && split.weight == Split::Weight::area) add(cells_of(job_grid), kDoubleBytes);
    if (job_grid.is_flat && has_region(split)) add(cells_of(job_grid), View::kBytesPerListedCell);
    if (job_grid.is_flat && job.patch.lon != Patch::Longitude::stored) add(cells_of(job_grid), kDoubleBytes);
    add(opened.anchor_field().series.timeline.steps(), 8 * kDoubleBytes);  // Its anchors, and their spacing.
  }
  return bytes;
}

/// What the hungriest step of opening takes for a moment.
Index most_working_bytes(const OpenedJob& opened) {
  Index bytes = 0;
  for (const FieldData& field : opened.fields()) {
    const Grid& grid = grid_under(opened, field);
    bytes = std::max(bytes, bytes_to_scan_positions(grid));
    if (grid.is_flat && may_need_areas(opened.job()))
      bytes = std::max(bytes, saturating_mul(cells_of(grid), kVoronoiBytesPerPoint));
    if (field.spec->grid == GridUse::same) continue;
    const Grid& job_grid = *opened.grid_field().series.grid;
    const bool is_searched = grid.is_flat || !geometry_of(field.series).has_plane();
    bytes = std::max(bytes, bytes_to_scan_positions(job_grid) + bytes_to_scan_positions(grid) +
                                saturating_mul(placed_cells_of(opened, grid),
                                               Overlay::kWorkingBytesPerCell + GridMatch::kBytesPerCell) +
                                (is_searched ? saturating_mul(cells_of(grid), PlaceFinder::kBytesPerCell) : 0));
  }
  return bytes;
}

/// Of one slot of one split's ring.
Index most_slot_bytes(const OpenedJob& opened) {
  constexpr Index kUsualSide = 128;
  const Job& job = opened.job();
  const Grid& job_grid = *opened.grid_field().series.grid;
  const auto side = [&](int axis, Index length) {
    const Index wanted = job.patch.size ? (*job.patch.size)[axis] : job_grid.is_flat ? Patch::kFull : kUsualSide;
    return wanted == Patch::kFull ? length : std::min(wanted, length);
  };
  const Index patch_cells = saturating_mul(side(0, job_grid.y.size()), side(1, job_grid.x.size()));
  Index sample_bytes = 0;
  for (const FieldData& field : opened.fields()) {
    const Field& spec = *field.spec;
    const Index cells = spec.grid == GridUse::same ? patch_cells : patch_cells + cells_of(*field.series.grid);
    const Index channels = field.stored_channels() + std::ssize(spec.computed) + std::ssize(spec.derived);
    const Index frames = field.times() + (spec.transform.empty() ? 0 : 1);
    Index stored_bytes = kFloatBytes;
    for (const Variable& variable : field.series.variables) stored_bytes = std::max(stored_bytes, variable.cell_bytes);
    // As stored, as converted, its mask, and its baseline. Beside the maps: positions, and those of points.
    const Index value_bytes = stored_bytes + kFloatBytes + 1 + (spec.transform.empty() ? 0 : kFloatBytes);
    const bool has_points = spec.subsample.method == Subsample::Method::points;
    const Index place_bytes = (spec.grid == GridUse::same ? 2 : 3) * kDoubleBytes + (has_points ? 3 * kDoubleBytes : 0);
    sample_bytes =
        saturating_add(sample_bytes, saturating_mul(cells, product({channels, frames, value_bytes}) + place_bytes));
  }
  if (job.batch) return saturating_mul(sample_bytes, *job.batch);
  return std::max(sample_bytes, std::min(saturating_mul(sample_bytes, kDefaultBatch), kDefaultSlotBytes));
}

}  // namespace

Index sufficient_budget_bytes(const OpenedJob& opened, Index files_bytes) {
  const Job& job = opened.job();
  MemoryNeeds needs{.index_bytes = saturating_add(files_bytes, most_kept_bytes(opened)),
                    .slot_bytes = saturating_mul(most_slot_bytes(opened), std::ssize(job.splits)),
                    .slots = job.memory.slots,
                    .has_disk_pool = job.disk.size_bytes > 0};
  for (const FieldData& field : opened.fields()) {
    if (field.stored_channels() > 0) needs.series.push_back(&field.series);
  }
  return std::max(plan_least_memory(needs).budget_bytes, saturating_add(needs.index_bytes, most_working_bytes(opened)));
}

}  // namespace gridstream
