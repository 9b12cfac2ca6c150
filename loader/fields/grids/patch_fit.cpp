#include "loader/fields/grids/patch_fit.hpp"

#include <algorithm>
#include <numeric>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "loader/fields/sites.hpp"

namespace gridstream {
namespace {

constexpr Index kDefaultPatch = 128;

struct CellBox {
  Range rows, columns;

  [[nodiscard]] Index cells() const { return rows.size() * columns.size(); }
};

/// The longest run of covered cells along one axis of the view. On a circle it may go on past the end.
Range longest_covered_run(const GridMatch& match, Index margin, int axis, Index length, bool is_circle) {
  Range best;
  Range run;
  for (Index cell = 0; cell < (is_circle ? 2 : 1) * length && best.size() < length; ++cell) {
    run.end = cell + 1;
    if (!match.covers(axis, cell % length, cell % length, margin)) run.begin = run.end;
    if (run.size() > best.size()) best = run;
  }
  return best;
}

/// The largest box of covered cells, among those that a patch of the `least` size fits in if there are any. Round a
/// globe it may go on past the last column.
CellBox largest_covered_box(const GridMatch& match, Index margin, const View& view, std::array<Index, 2> least) {
  const Index width = view.x.size();
  const Index columns = view.is_global ? 2 * width : width;
  const auto rank = [&](const CellBox& box) {
    // A slit in the globe costs more than its cells, since no patch can cross it. So a whole ring counts double.
    const bool is_ring = view.is_global && box.columns.size() == width;
    return std::pair{box.rows.size() >= least[0] && box.columns.size() >= least[1], box.cells() * (is_ring ? 2 : 1)};
  };
  CellBox best;
  std::vector<Index> heights(columns + 1);  // Of the covered cells that end at this row. The last stays 0.
  std::vector<Index> rising;                // Columns whose boxes are still open, by height.
  for (Index row = 0; row < view.y.size(); ++row) {
    Interruptible::poll();
    for (Index column = 0; column < width; ++column) {
      const bool is_covered = match.covers(0, row, column, margin) && match.covers(1, row, column, margin);
      heights[column] = is_covered ? heights[column] + 1 : 0;
    }
    std::copy_n(heights.begin(), columns - width, heights.begin() + width);
    rising.clear();
    for (Index column = 0; column <= columns; ++column) {
      while (!rising.empty() && heights[rising.back()] >= heights[column]) {
        const Index height = heights[rising.back()];
        rising.pop_back();
        const Index first = rising.empty() ? 0 : rising.back() + 1;
        const CellBox box{{row + 1 - height, row + 1}, {first, std::min(column, first + width)}};
        if (rank(box) > rank(best)) best = box;
      }
      rising.push_back(column);
    }
  }
  return best;
}

class PatchFitter {
 public:
  PatchFitter(const OpenedJob& opened, const Split& split, View& view, GridMatches& matches, Reporter& reporter)
      : opened_(opened), job_(opened.job()), split_(split), view_(view), matches_(matches), reporter_(reporter) {}

  PatchShape fit() {
    for (const FieldData& field : opened_.fields()) {
      if (field.spec->grid == GridUse::same) continue;
      if (has_sites(opened_)) leave_out_uncovered_sites(field);
      cut_to_covered(field);
    }
    std::array<std::vector<NestedField>, 2> nested;
    for (const FieldData& field : opened_.fields()) {
      if (field.spec->grid != GridUse::own) continue;
      const auto match = matches_.of(field, view_);
      for (int axis = 0; axis < 2; ++axis) {
        if (const auto nesting = match->axes[axis].nesting()) nested[axis].push_back({&field, *nesting});
      }
    }
    const std::array before{view_.y.size(), view_.x.size()};
    const auto [rows, row_stride] = align(0, nested[0]);
    const auto [columns, column_stride] = align(1, nested[1]);
    note_loss(before, "so that its patches are aligned");
    require_room({rows, columns});
    return {rows, columns, {row_stride, column_stride}};
  }

 private:
  struct NestedField {
    const FieldData* field;
    Nesting nesting;
  };

  [[nodiscard]] ViewAxis& along(int axis) const { return axis == 0 ? view_.y : view_.x; }

  void cut(int axis, Range cells) {
    if (cells == Range{0, along(axis).size()}) return;
    if (view_.is_flat) {
      fail_at(job_.origin, "patch.align", "the cells of a flat grid are not cut to align them; remove it");
    }
    if (axis == 1 && cells.size() < view_.x.size()) view_.is_global = false;
    along(axis).cut(cells.begin, cells.size());
  }

  void note_loss(std::array<Index, 2> before, const std::string& cause) const {
    if (before == std::array{view_.y.size(), view_.x.size()}) return;
    reporter_.note(fmt::format("split '{}' keeps {} x {} of its {} x {} cells, {}", split_.name, view_.y.size(),
                               view_.x.size(), before[0], before[1], cause));
  }

  /// Unless that is all of them, which cut_to_covered() refuses.
  void leave_out_uncovered_sites(const FieldData& field) {
    const auto match = matches_.of(field, view_);
    std::vector<bool> is_covered(view_.x.size());
    std::vector<std::string> others;
    for (Index site = 0; site < view_.x.size(); ++site) {
      is_covered[site] = match->covers(0, 0, site, field.spec->margin) && match->covers(1, 0, site, field.spec->margin);
      if (!is_covered[site]) others.push_back(opened_.grid_field().series.grid->site_name(view_.x.cells(site)));
    }
    if (others.empty() || std::ssize(others) == view_.x.size()) return;
    reporter_.note(fmt::format("split '{}' leaves out {} that field '{}' does not cover{}: {}", split_.name,
                               count_of(std::ssize(others), "site"), field.spec->name,
                               field.spec->margin > 0 ? " with its margin" : "", abridge(others, 6)));
    keep_cells(view_, is_covered, opened_.grid_memory());
  }

  void cut_to_covered(const FieldData& field) {
    const auto match = matches_.of(field, view_);
    const Index margin = field.spec->margin;
    const std::array before{view_.y.size(), view_.x.size()};
    const CellBox box = match->is_by_cell ? largest_covered_box(*match, margin, view_,
                                                                job_.patch.size.value_or(std::array<Index, 2>{1, 1}))
                                          : CellBox{longest_covered_run(*match, margin, 0, before[0], false),
                                                    longest_covered_run(*match, margin, 1, before[1], view_.is_global)};
    if (box.cells() == 0) {
      fail_at(job_.origin, key_of(*field.spec, "grid"),
              fmt::format("{} covers no cell of split '{}' in {}{}; name files of the same region",
                          field.series.files[0]->shown, split_.name, opened_.grid_field().series.files[0]->shown,
                          field.spec->margin > 0 ? ", with its margin" : ""));
    }
    if (view_.is_flat && box.cells() < before[1]) {
      fail_at(job_.origin, key_of(*field.spec, "grid"),
              fmt::format("{} does not cover all the cells of split '{}'; give the split a region that it covers",
                          field.series.files[0]->shown, split_.name));
    }
    cut(0, box.rows);
    cut(1, box.columns);
    note_loss(before, fmt::format("which field '{}' covers{}", field.spec->name,
                                  field.spec->margin > 0 ? " with its margin" : ""));
  }

  /// The first cell of the view that patches may begin at.
  [[nodiscard]] Index first_origin(int axis, std::span<const NestedField> nested, Index coarse_cells) const {
    const auto is_on_edges = [&](Index cell) {
      return std::all_of(nested.begin(), nested.end(),
                         [&](const NestedField& one) { return cell % one.nesting.view_cells == one.nesting.first; });
    };
    const Index align = job_.patch.align[axis];
    const Index aligned = floor_mod(-along(axis).first_key, align);
    for (Index cell = aligned; cell < aligned + coarse_cells * align; cell += align) {
      if (is_on_edges(cell)) return cell;
    }
    if (align > 1) {
      fail_at(job_.origin, "patch.align",
              fmt::format("no multiple of {} lies on an edge of the cells of field '{}'; remove it", align,
                          nested.back().field->spec->name));
    }
    fail_at(job_.origin, key_of(*nested.back().field->spec, "grid"),
            "its cells have no edge in common with those of another coarse field; interpolate one of them");
  }

  /// Returns the patch's length along an axis, and the distance between its origins.
  std::pair<Index, Index> align(int axis, std::span<const NestedField> nested) {
    Index coarse_cells = 1;
    for (const NestedField& one : nested) coarse_cells = std::lcm(coarse_cells, one.nesting.view_cells);
    const Index stride = std::lcm(coarse_cells, job_.patch.align[axis]);
    const Index length = along(axis).size();
    const Index first = std::min(first_origin(axis, nested, coarse_cells), length - 1);
    Index wanted = view_.is_flat ? Patch::kFull : 0;
    if (has_sites_as_samples(opened_)) wanted = 1;
    if (job_.patch.size) wanted = (*job_.patch.size)[axis];
    const bool goes_round = axis == 1 && view_.is_global && job_.patch.wrap;
    if (goes_round && length % stride != 0) {
      fail_at(
          job_.origin, "patch.align",
          fmt::format("{} does not divide the {} columns that patches wrap round; take one that does", stride, length));
    }
    cut(axis,
        {first, first + (goes_round ? length : std::max<Index>((length - first) / coarse_cells * coarse_cells, 1))});

    const Index room = along(axis).size();
    Index patch = wanted == Patch::kFull ? room : wanted;
    if (wanted == 0) patch = std::min(room, std::max(kDefaultPatch / coarse_cells * coarse_cells, coarse_cells));
    if (patch % coarse_cells != 0) {
      fail_at(job_.origin, "patch.size",
              fmt::format("{} cells are no whole number of those of field '{}'; take a multiple of {}, such as {}",
                          patch, nested.back().field->spec->name, coarse_cells, round_up(patch, coarse_cells)));
    }
    if (split_.order == Split::Order::tiles && patch < room) {
      require_aligned_tiles(patch, stride);
      if (!goes_round) cut(axis, {0, room - (room - patch) % stride});  // The last tile ends where the view does.
    }
    return {patch, stride};
  }

  void require_aligned_tiles(Index patch, Index stride) const {
    if (patch % stride == 0 && split_.halo % stride == 0) return;
    fail_at(job_.origin, patch % stride == 0 ? key_of(split_, "halo") : "patch.size",
            fmt::format("the tiles of split '{}' must begin at multiples of {} cells; make it such a multiple",
                        split_.name, stride));
  }

  void require_room(PatchShape patch) const {
    const Index rows = view_.y.size();
    const Index columns = view_.x.size();
    if (patch.rows <= rows && patch.columns <= columns) return;
    const Series& series = opened_.grid_field().series;
    const bool whole = rows == series.grid->y.size() && columns == series.grid->x.size();
    fail_at(job_.origin, "patch.size",
            fmt::format("a patch of {} x {} is larger than the {} x {} cells of {}{}; ask for one that fits, such as "
                        "[{}, {}], or \"full\"",
                        patch.rows, patch.columns, rows, columns,
                        whole ? "the grid of " : fmt::format("the region of split '{}' in ", split_.name),
                        series.files[0]->shown, std::min(patch.rows, rows), std::min(patch.columns, columns)));
  }

  const OpenedJob& opened_;
  const Job& job_;
  const Split& split_;
  View& view_;
  GridMatches& matches_;
  Reporter& reporter_;
};

}  // namespace

PatchShape fit_patches(const OpenedJob& opened, const Split& split, View& view, GridMatches& matches,
                       Reporter& reporter) {
  return PatchFitter{opened, split, view, matches, reporter}.fit();
}

}  // namespace gridstream
