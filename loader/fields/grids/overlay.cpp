#include "loader/fields/grids/overlay.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/threads/interruption.hpp"
#include "core/values/hash.hpp"
#include "loader/fields/grids/cell_match.hpp"

namespace gridstream {
namespace {

/// The field's cells along one axis that each cell of the view needs; later, each patch.
struct NeededCells {
  CellTable begins, ends;

  /// Joins each entry with the `count` - 1 that follow it `distance` apart. Each pass doubles what an entry holds.
  void join(Index count, Index distance) {
    const Index size = std::ssize(begins.values);
    for (Index joined = 1; joined < count; joined = std::min(2 * joined, count)) {
      Interruptible::poll();
      const Index ahead = std::min(joined, count - joined) * distance;
      for (Index i = 0; i + ahead < size; ++i) {
        begins.values[i] = std::min(begins.values[i], begins.values[i + ahead]);
        ends.values[i] = std::max(ends.values[i], ends.values[i + ahead]);
      }
    }
  }

  [[nodiscard]] Index size_at(Index place) const {
    return std::max<Index>(Index{ends.values[place]} - begins.values[place], 0);
  }
};

struct NeedsRequest {
  PatchShape patch;
  Index columns_past_end = 0;  ///< For patches that wrap.
  std::optional<Index> seam;   ///< Counts the field's cells from this one, once round.
};

/// The entry of each origin holds what its patch needs.
NeededCells needed_by_patches(const AxisMatch& match, const NeedsRequest& request) {
  Interruptible::poll();
  const CellTable& centres = match.centres;
  const Index circle = match.locator.wraps() ? match.locator.length() : 0;
  const CellTable empty{centres.rows, centres.columns + (centres.columns > 1 ? request.columns_past_end : 0)};
  NeededCells needed{empty, empty};
  needed.begins.values.reserve(empty.rows * empty.columns);
  needed.ends.values.reserve(empty.rows * empty.columns);
  for (Index row = 0; row < empty.rows; ++row) {
    for (Index column = 0; column < empty.columns; ++column) {
      const Range cells = match.needed_by(row, column % centres.columns);
      if (cells.size() == 0) {  // In a hole. Joined with any other cell's, these leave that as it is.
        needed.begins.values.push_back(std::numeric_limits<std::int32_t>::max());
        needed.ends.values.push_back(std::numeric_limits<std::int32_t>::min());
        continue;
      }
      Index begin = cells.begin + column / centres.columns * circle;
      if (request.seam) begin = *request.seam + floor_mod(begin - *request.seam, circle);
      needed.begins.values.push_back(static_cast<std::int32_t>(begin));
      needed.ends.values.push_back(static_cast<std::int32_t>(begin + cells.size()));
    }
  }
  if (empty.columns > 1) needed.join(request.patch.columns, 1);
  if (empty.rows > 1) needed.join(request.patch.rows, empty.columns);
  return needed;
}

/// Longitudes cell by cell have no order, so a patch across the field's seam would seem to need the whole circle. Such
/// a patch is whole when the circle is cut on its other side.
NeededCells needed_round_circle(const AxisMatch& match, NeedsRequest request) {
  request.seam = 0;
  NeededCells needed = needed_by_patches(match, request);
  request.seam = match.locator.length() / 2;
  const NeededCells other = needed_by_patches(match, request);
  for (Index i = 0; i < std::ssize(needed.begins.values); ++i) {
    if (other.size_at(i) >= needed.size_at(i)) continue;
    needed.begins.values[i] = other.begins.values[i];
    needed.ends.values[i] = other.ends.values[i];
  }
  return needed;
}

/// Counts centres from `first`, round a circle that they are all within one lap of. It vectorises. Returns the end of
/// what it wrote.
std::uint32_t* write_positions_from(std::int32_t first, std::int32_t circle, std::span<const std::int32_t> centres,
                                    std::uint32_t* out) {
  return std::transform(centres.begin(), centres.end(), out, [=](std::int32_t centre) {
    const std::int32_t position = centre - first;
    return static_cast<std::uint32_t>(position + (position < 0 ? circle : 0) - (position >= circle ? circle : 0));
  });
}

/// The shortest run of a circle's cells that holds all that are used.
Range arc_holding(const std::vector<bool>& used) {
  const Index length = std::ssize(used);
  Range widest_gap;
  Range gap;
  for (Index cell = 0; cell < 2 * length; ++cell) {
    gap.end = cell + 1;
    if (used[cell % length]) gap.begin = gap.end;
    if (gap.size() > widest_gap.size()) widest_gap = gap;
  }
  const Index first = widest_gap.end % length;
  return {first, first + length - widest_gap.size()};
}

}  // namespace

Overlay::Overlay(const OpenedJob& opened, const FieldData& field, const View& job_view, PatchShape patch,
                 std::shared_ptr<const GridMatch> match)
    : match_(std::move(match)),
      margin_(field.spec->margin),
      patch_(patch),
      job_view_(job_view),
      job_cells_{job_view.y.size(), job_view.x.size()},
      patches_wrap_(opened.job().patch.wrap && job_view.is_global && patch.columns < job_view.x.size()),
      has_holes_(std::ranges::count(match_->axes[0].centres.values, AxisMatch::kInHole) > 0) {
  const Grid& grid = *field.series.grid;
  GridMemory& memory = opened.grid_memory();
  const Index cells = match_->is_by_cell ? job_cells_[0] * (job_cells_[1] + (patches_wrap_ ? patch.columns : 0)) : 0;
  memory_ = memory.hold(cells * kKeptBytesPerCell);
  const GridMemory::Hold working = memory.hold(cells * kWorkingBytesPerCell);
  if (grid.is_flat) {
    take_cells_of_flat_grid(grid, memory);
    return;
  }
  place_windows(0);
  place_windows(1);
  view_.y = cut_to_windows(0);
  view_.x = cut_to_windows(1);
  view_.is_global = grid.is_global() && view_.x.size() == grid.x.size();
  if (!grid.x.geographic) return;
  view_.west = job_view.west ? job_view.west : west_of(grid, Patch::Longitude::stored);
  view_.x.wrap_longitudes(*view_.west);
}

void Overlay::take_cells_of_flat_grid(const Grid& grid, GridMemory& memory) {
  match_ = std::make_shared<const GridMatch>(over_used_cells(*match_, memory));
  place_windows(0);
  place_windows(1);
  view_ = {.y = match_->axes[0].locator.turned(), .x = match_->axes[1].locator.turned(), .is_flat = true};
  view_.latitudes = memory.pick(grid.latitudes, view_.x.cells, view_.x.size());
  view_.longitudes = memory.pick(grid.longitudes, view_.x.cells, view_.x.size());
  if (axes_[1].window > patch_.rows * patch_.columns)
    lists_ = std::make_unique<const CellLists>(match_->axes[1], patch_, grid.x.size());
}

void Overlay::place_windows(int axis) {
  const AxisMatch& match = match_->axes[axis];
  const bool wraps = match.locator.wraps();
  const NeedsRequest request{.patch = patch_, .columns_past_end = patches_wrap_ ? patch_.columns - 1 : 0};
  NeededCells needed =
      wraps && match_->is_by_cell ? needed_round_circle(match, request) : needed_by_patches(match, request);
  const CellTable& table = needed.begins;
  const auto for_each_origin = [&](auto visit) {
    for (Index row = 0; row < (table.rows > 1 ? table.rows - patch_.rows + 1 : 1); row += patch_.align[0]) {
      for (Index column = 0; column < (table.columns > 1 ? table.columns - patch_.columns + 1 : 1);
           column += patch_.align[1])
        visit(table.place_of(row, column));
    }
  };
  Index& window = axes_[axis].window;
  window = 1;
  for_each_origin([&](Index place) { window = std::max(window, needed.size_at(place) + 2 * margin_); });
  const Index length = match.locator.length();
  if (!wraps) window = std::min(window, length);
  // A patch that lies wholly in a hole needs no cell. It takes the window of the patch before it, or of the last.
  std::int32_t latest = 0;
  const auto take_window = [&](Index place) {
    if (needed.size_at(place) == 0) return;
    const Index first = table.values[place] - (window - needed.size_at(place)) / 2;
    latest = static_cast<std::int32_t>(wraps ? first : std::clamp<Index>(first, 0, length - window));
  };
  for_each_origin(take_window);
  for_each_origin([&](Index place) {
    take_window(place);
    needed.begins.values[place] = latest;
  });
  axes_[axis].firsts = std::move(needed.begins);
}

ViewAxis Overlay::cut_to_windows(int axis) {
  const AxisLocator& locator = match_->axes[axis].locator;
  const Index length = locator.length();
  const CellTable& firsts = axes_[axis].firsts;
  const Index rows = firsts.rows > 1 ? job_cells_[0] - patch_.rows + 1 : 1;
  const Index columns = firsts.columns > 1 ? firsts.columns - patch_.columns + 1 : 1;
  std::vector<bool> begins_window(length);
  for (Index row = 0; row < rows; row += patch_.align[0]) {
    for (Index column = 0; column < columns; column += patch_.align[1])
      begins_window[floor_mod(firsts.at(row, column), length)] = true;
  }
  Range kept{std::find(begins_window.begin(), begins_window.end(), true) - begins_window.begin(),
             begins_window.rend() - std::find(begins_window.rbegin(), begins_window.rend(), true)};
  if (locator.wraps()) kept = arc_holding(begins_window);
  kept.end += axes_[axis].window - 1;
  if (kept.size() >= length) kept = {0, length};
  axes_[axis].view_begin = kept.begin;
  ViewAxis view = locator.turned();
  view.cut(kept.begin, kept.size());
  return view;
}

/// The origin may be any cell, or lie past the ends of the view: it stands for the nearest that a patch can have.
Index Overlay::first_cell(int axis, Index row, Index column) const {
  const auto aligned = [&](int along, Index cell, Index last) {
    return std::clamp<Index>(cell, 0, last) / patch_.align[along] * patch_.align[along];
  };
  const Index laps = patches_wrap_ ? floor_div(column, job_cells_[1]) : 0;
  const Index last_column = job_cells_[1] - (patches_wrap_ ? 1 : patch_.columns);
  const AxisLocator& locator = match_->axes[axis].locator;
  return axes_[axis].firsts.at(aligned(0, row, job_cells_[0] - patch_.rows),
                               aligned(1, column - laps * job_cells_[1], last_column)) +
         (locator.wraps() ? laps * locator.length() : 0);
}

Index Overlay::within_view(int axis, Index cell) const {
  return floor_mod(cell - axes_[axis].view_begin, match_->axes[axis].locator.length());
}

Window Overlay::under(Index row, Index column) const {
  return {within_view(0, first_cell(0, row, column)), within_view(1, first_cell(1, row, column)), rows(), columns()};
}

Range Overlay::reach(int axis, Range origin_rows, Range origin_columns) const {
  const AxisLocator& locator = match_->axes[axis].locator;
  const CellTable& firsts = axes_[axis].firsts;
  if (firsts.rows == 1) origin_rows.end = origin_rows.begin + 1;
  if (firsts.columns == 1) origin_columns.end = origin_columns.begin + 1;
  Interruptible::poll();
  const Index circle = locator.length();
  const Index some = first_cell(axis, origin_rows.begin, origin_columns.begin);
  Index least = 0;  // From that one.
  Index most = 0;
  for (Index row = origin_rows.begin; row < origin_rows.end; ++row) {
    for (Index column = origin_columns.begin; column < origin_columns.end; ++column) {
      Index distance = first_cell(axis, row, column) - some;
      if (locator.wraps() && match_->is_by_cell) distance = floor_mod(distance + circle / 2, circle) - circle / 2;
      least = std::min(least, distance);
      most = std::max(most, distance);
    }
  }
  const Index begin = within_view(axis, some + least);
  return {begin, begin + most - least + axes_[axis].window};
}

Range Overlay::reach_of_strip(int axis, Range job_cells) const {
  const std::array patch{patch_.rows, patch_.columns};
  // The one row of a flat view tells nothing of where its cells lie.
  if (job_view_.is_flat && axis == 0) return reach(0, {0, 1}, {0, job_cells_[1] - patch_.columns + 1});
  const Index middle = (job_cells_[1 - axis] - patch[1 - axis]) / 2;
  const Range origins{job_cells.begin, std::max(job_cells.end - patch[axis], job_cells.begin) + 1};
  return axis == 0 ? reach(0, origins, {middle, middle + 1}) : reach(1, {middle, middle + 1}, origins);
}

Window Overlay::part_under(Index row, Index column, const Window& part) const {
  if (part.rows == 0 || part.columns == 0) return {};
  const auto along = [&](int axis) -> Range {
    const AxisMatch& match = match_->axes[axis];
    const Index first = first_cell(axis, row, column);
    const Index length = match.locator.length();
    if (!match.edges.empty()) {
      const auto first_centre_from = [&](Index edge) {
        const Index laps = edge > job_cells_[axis] ? 1 : 0;
        return static_cast<Index>(std::ceil(match.edges[edge - laps * job_cells_[axis]] - 0.5)) + laps * length - first;
      };
      const Index begin = axis == 0 ? row + part.row : column + part.column;
      return {first_centre_from(begin), first_centre_from(begin + (axis == 0 ? part.rows : part.columns))};
    }
    Range cells{kHuge, 0};
    for (Index y = row + part.row; y < row + part.row + part.rows; ++y) {
      for (Index x = column + part.column; x < column + part.column + part.columns; ++x) {
        const Index cell = floor_mod(match.needed_by(y, x % job_cells_[1]).begin - first, length);
        cells = {std::min(cells.begin, cell), std::max(cells.end, cell + 1)};
      }
    }
    return cells;
  };
  const Range down = along(0);
  const Range across = along(1);
  return {down.begin, across.begin, down.size(), across.size()};
}

void Overlay::write_positions(Index row, Index column, Index stride, std::uint32_t* out,
                              std::array<Index, 2> skipped) const {
  const auto list = lists_ ? lists_->under(row, column) : nullptr;
  for (int axis = 0; axis < 2; ++axis) {
    const AxisMatch& match = match_->axes[axis];
    const Index one = Index{1} << match.fraction_bits;
    const Index circle = match.locator.length() * one;
    const Index first = floor_mod(first_cell(axis, row, column) * one, circle);
    const Index rows = match_->is_by_cell || axis == 0 ? patch_.rows : 1;
    const Index columns = match_->is_by_cell || axis == 1 ? patch_.columns : 1;
    const bool has_plain_rows =
        match_->is_by_cell && stride == 1 && !has_holes_ && !list && column + columns <= job_cells_[1];
    for (Index y = row + skipped[0] % rows; y < row + rows; y += stride) {
      if (has_plain_rows) {
        const auto centres = std::span{match.centres.values}.subspan(match.centres.place_of(y, column), columns);
        out = write_positions_from(static_cast<std::int32_t>(first), static_cast<std::int32_t>(circle), centres, out);
        continue;
      }
      for (Index x = column + skipped[1] % columns; x < column + columns; x += stride) {
        const Index centre = match.centres.at(y, x < job_cells_[1] ? x : x - job_cells_[1]);
        if (centre == AxisMatch::kInHole) {
          *out++ = FieldFormat::Interpolation::kNoPosition;
          continue;
        }
        Index position = list && axis == 1 ? list->place_of(view_.x.cells(centre / one)) * one : centre - first;
        if (position < 0 || position >= circle) position = floor_mod(position, circle);
        *out++ = static_cast<std::uint32_t>(position);
      }
    }
  }
}

FieldFormat::Interpolation Overlay::interpolation(Index stride) const {
  const auto& [y, x] = match_->axes;
  return {.rows = ceil_div(patch_.rows, stride),
          .columns = ceil_div(patch_.columns, stride),
          .row_bits = y.fraction_bits,
          .column_bits = x.fraction_bits,
          .is_by_cell = match_->is_by_cell,
          .row_halfway = static_cast<float>(y.locator.halfway()),
          .column_halfway = static_cast<float>(x.locator.halfway())};
}

void Overlay::interpolate_rows(std::span<const float> map, Plane::Kind kind, Range job_rows, float* out) const {
  FieldFormat::Interpolation one_cell = interpolation(1);
  one_cell.rows = one_cell.columns = 1;
  const auto position_in_view = [&](int axis, Index row, Index column) {
    const AxisMatch& match = match_->axes[axis];
    const Index one = Index{1} << match.fraction_bits;
    if (match.centres.at(row, column) == AxisMatch::kInHole) return FieldFormat::Interpolation::kNoPosition;
    return static_cast<std::uint32_t>(
        floor_mod(match.centres.at(row, column) - axes_[axis].view_begin * one, match.locator.length() * one));
  };
  for (Index row = job_rows.begin; row < job_rows.end; ++row) {
    for (Index column = 0; column < job_cells_[1]; ++column) {
      const std::array positions{position_in_view(0, row, column), position_in_view(1, row, column)};
      const auto [y, x] = one_cell.place_of(positions.data(), 0, 0, kind);
      // Aligned patches may leave out the last cells of the job's view, and so may the windows under them.
      const bool is_in_view =
          y.cell + (y.share != 0 ? 1 : 0) < view_.y.size() && x.cell <= view_.x.size() - (x.share != 0 ? 1 : 0);
      *out++ = is_in_view ? interpolate([&](Index at) { return map[at]; }, view_.x.size() + 1, y, x) : 0;
    }
  }
}

Index Overlay::digest() const {
  Digest digest = Digest{}.add(job_cells_[0]).add(job_cells_[1]);
  for (const AxisMatch& match : match_->axes) digest.add(std::as_bytes(std::span{match.centres.values}));
  return digest.value();
}

Index Overlay::size_bytes() const {
  Index bytes = lists_ ? lists_->size_bytes() + view_.x.size() * Index{sizeof(Index)} : 0;
  for (int axis = 0; axis < 2; ++axis) {
    const AxisMatch& match = match_->axes[axis];
    const Index coordinates = 3 * match.locator.length() + std::ssize(match.edges);
    bytes += match.centres.size_bytes() + axes_[axis].firsts.size_bytes() + coordinates * Index{sizeof(double)};
  }
  return bytes;
}

}  // namespace gridstream
