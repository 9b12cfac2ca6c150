#include "loader/sampling/weighting/weights.hpp"

#include <cmath>
#include <functional>
#include <numeric>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "loader/sampling/weighting/area_weights.hpp"

namespace gridstream {
namespace {

constexpr Index kSquaresPerPatch = 8;
constexpr Index kMostSquares = 128;
/// Each is outside the budget while anchors are weighed, and takes up to 650 KiB.
constexpr Index kMostTablesAtOnce = 16;
/// A weight and a running sum.
constexpr Index kBytesPerRow = 2 * sizeof(double);
/// A weight, a score as it is read and as it is summed, and two tables of box sums.
constexpr Index kBytesPerSquare = sizeof(double) + 2 * sizeof(Score) + 2 * sizeof(double);

bool needs_scores(const Split& split) { return split.min_valid > 0 || split.importance; }

/// Sums of a score over boxes of squares, in constant time.
class BoxSums {
 public:
  template <class Square, class Member>
  BoxSums(std::array<Index, 2> squares, std::span<const Square> map, Member member)
      : rows_(squares[0]), columns_(squares[1]), sums_((rows_ + 1) * (columns_ + 1)) {
    for (Index y = 0; y < rows_; ++y) {
      double in_row = 0;
      for (Index x = 0; x < columns_; ++x) {
        in_row += std::invoke(member, map[y * columns_ + x]);
        sums_[(y + 1) * (columns_ + 1) + x + 1] = at(y, x + 1) + in_row;
      }
    }
  }

  /// `columns` may run past the last square and on from the first.
  double operator()(Range rows, Range columns) const {
    if (rows.size() <= 0 || columns.size() <= 0) return 0;
    const auto up_to = [&](Index x) {
      const auto part = [&](Index end) { return at(rows.end, end) - at(rows.begin, end); };
      const Index laps = x / columns_;
      return static_cast<double>(laps) * part(columns_) + part(x % columns_);
    };
    return up_to(columns.end) - up_to(columns.begin);
  }

 private:
  [[nodiscard]] double at(Index y, Index x) const { return sums_[y * (columns_ + 1) + x]; }

  Index rows_, columns_;
  std::vector<double> sums_;
};

/// Some squares along one axis, and how many cells they hold.
struct Squares {
  Range range;
  double cells;
};

/// The squares that any patch from `origins` touches, and those that lie wholly in every such patch.
std::pair<Squares, Squares> squares_under(Range origins, const PatchAxis& axis, Index side) {
  const Index per_lap = ceil_div(axis.length, side);
  const auto down = [&](Index cell) { return cell / axis.length * per_lap + cell % axis.length / side; };
  const auto up = [&](Index cell) { return cell / axis.length * per_lap + ceil_div(cell % axis.length, side); };
  const auto first_cell = [&](Index square) { return square / per_lap * axis.length + square % per_lap * side; };
  const auto counted = [&](Range range) {
    return Squares{range, static_cast<double>(std::max<Index>(first_cell(range.end) - first_cell(range.begin), 0))};
  };
  return {counted({down(origins.begin), up(origins.end - 1 + axis.patch)}),
          counted({up(origins.end - 1), down(origins.begin + axis.patch)})};
}

/// Where `share` of the total falls among running sums: the item, which never has weight 0, and the share within it.
std::pair<Index, double> invert(std::span<const double> sums, double share) {
  const double target = std::min(share * sums.back(), std::nextafter(sums.back(), 0.0));
  const Index item = std::upper_bound(sums.begin(), sums.end(), target) - sums.begin();
  const double before = item == 0 ? 0 : sums[item - 1];
  return {item, (target - before) / (sums[item] - before)};
}

Index origin_at(Range origins, Index align, double share) {
  const Index choices = ceil_div(origins.size(), align);
  return origins.begin + std::min(static_cast<Index>(share * static_cast<double>(choices)), choices - 1) * align;
}

Index square_side(const PatchAxis& axis) {
  if (axis.lists_sites) return 1;
  return round_up(std::max(axis.patch / kSquaresPerPatch, ceil_div(axis.length, kMostSquares)), axis.align);
}

/// Those of a field's own cells.
PatchAxes axes_of(const Footprint& footprint) {
  return {{{footprint.extent().rows, footprint.rows()}, {footprint.extent().columns, footprint.columns()}}};
}

}  // namespace

std::array<Index, 2> Weights::square_for(const PatchAxes& axes) { return {square_side(axes[0]), square_side(axes[1])}; }

std::array<Index, 2> Weights::square_for(const Split& split, const PatchAxes& axes, const Footprint& footprint) {
  return square_for(footprint.overlay() != nullptr && !scores_job_cells(split, footprint) ? axes_of(footprint) : axes);
}

// The cells of a mesh that lie under a patch make no box, so they have no squares of their own.
bool Weights::scores_job_cells(const Split& split, const Footprint& footprint) {
  const FieldData& field = footprint.field();
  return field.is_interpolated() && (split.min_valid > 0 || field.series.grid->is_flat);
}

Index Weights::importance_field(const Job& job, const Split& split) {
  if (!split.importance) return -1;
  return split.importance->field.empty() ? 0 : find_field(job, split.importance->field);
}

bool Weights::lists_valid_sites(const Split& split, const PatchAxes& axes) {
  return axes[1].lists_sites && split.min_valid > 0 && !split.importance && split.weight == Split::Weight::uniform;
}

Index Weights::table_bytes(const Split& split, const PatchAxes& axes) {
  const auto square = square_for(axes);
  const Index squares = (ceil_div(axes[0].length, square[0]) + 1) * (ceil_div(axes[1].length, square[1]) + 1);
  if (needs_scores(split)) return squares * kBytesPerSquare;
  if (split.weight != Split::Weight::area) return 0;
  return std::max(axes[0].length * kBytesPerRow, squares * Index{sizeof(double)});
}

Weights::Weights(const OpenedJob& opened, Engine& engine, const Split& split, const View& view, const Anchors& anchors,
                 const PatchAxes& axes, std::span<const Footprint> footprints,
                 std::vector<std::shared_ptr<const ScoreMaps>> scores, Areas areas)
    : opened_(opened),
      split_(split),
      anchors_(anchors),
      axes_(axes),
      footprints_(footprints),
      scores_(std::move(scores)) {
  importance_field_ = importance_field(opened.job(), split);
  const bool is_by_area = split.weight == Split::Weight::area;
  const bool is_by_cells = is_by_area && areas == Areas::of_cells;
  square_ = needs_scores(split) || is_by_cells ? square_for(axes) : std::array{axes_[0].align, axes_[1].origins()};
  squares_ = {ceil_div(axes_[0].origins(), square_[0]), ceil_div(axes_[1].origins(), square_[1])};
  if (is_by_cells && view.is_flat) {
    measure_runs_of_cells(view);
  } else if (is_by_cells) {
    measure_squares(view);
  } else if (is_by_area) {
    area_sums_ = row_areas(view);
    area_sums_.insert(area_sums_.begin(), 0);
    std::partial_sum(area_sums_.begin(), area_sums_.end(), area_sums_.begin());
  }
  if (!needs_scores(split)) return;

  reaches_.resize(scores_.size());
  for (std::size_t field = 0; field < scores_.size(); ++field) {
    const bool has_own_scores = scores_[field] && !scores_job_cells(split, footprints_[field]);
    const Overlay* overlay = has_own_scores ? footprints_[field].overlay() : nullptr;
    for (Index square = 0; overlay != nullptr && square < product(squares_); ++square) {
      const Range rows = origins_in(square / squares_[1], 0);
      const Range columns = origins_in(square % squares_[1], 1);
      reaches_[field].push_back({overlay->reach(0, rows, columns), overlay->reach(1, rows, columns)});
    }
  }

  anchor_sums_.resize(anchors.count());
  if (lists_valid_sites(split, axes)) valid_sites_.emplace(anchors.count(), axes[1].length);
  const auto weigh = [&](Index anchor) {
    WeightTable table;
    fill(anchor, table);
    anchor_sums_[anchor] = table.row_sums.back();
    if (valid_sites_) valid_sites_->set(anchor, table.weights);
  };
  engine.run("weighing patches", anchors.count(), std::min(engine.threads(), kMostTablesAtOnce), weigh);
  if (valid_sites_) valid_sites_->finish();
  std::partial_sum(anchor_sums_.begin(), anchor_sums_.end(), anchor_sums_.begin());
  if (!(anchor_sums_.back() > 0) || std::isinf(anchor_sums_.back())) {
    fail_at(opened.job().origin, key_of(split, split.min_valid > 0 ? "min_valid" : "importance"),
            "no patch qualifies; lower min_valid, take a smaller patch, or give importance a floor above 0");
  }
}

/// Areas change little from one square to the next, so a patch takes the mean of the squares that it may touch.
void Weights::measure_squares(const View& view) {
  const std::array squares{ceil_div(axes_[0].length, square_[0]), ceil_div(axes_[1].length, square_[1])};
  std::vector<double> totals(product(squares));
  scan_cell_areas(opened_, opened_.grid_field().series, {{view.y.cells, view.x.cells}, view.y.size(), view.x.size()},
                  key_of(split_, "weight"), [&](Index row, Index column, std::span<const double> areas) {
                    for (const double area : areas)
                      totals[row / square_[0] * squares[1] + column++ / square_[1]] += area;
                  });
  const BoxSums sums{squares, std::span<const double>{totals}, std::identity{}};
  for (Index square = 0; square < product(squares_); ++square) {
    const Squares rows = squares_under(origins_in(square / squares_[1], 0), axes_[0], square_[0]).first;
    const Squares columns = squares_under(origins_in(square % squares_[1], 1), axes_[1], square_[1]).first;
    const double area = sums(rows.range, columns.range);
    // Off a satellite's disc, only the rounding of the sums is left.
    const bool is_some = area > 1e-12 * sums({0, squares[0]}, {0, squares[1]});
    square_areas_.push_back(is_some ? area / (rows.cells * columns.cells) : 0);
  }
}

void Weights::measure_runs_of_cells(const View& view) {
  const PatchAxis& axis = axes_[1];
  std::vector<double>& sums = origin_sums_;  // At first over the cells: sums[i] is the area of those before cell i.
  sums.reserve(axis.length + 1);
  sums.push_back(0);
  scan_cell_areas(opened_, opened_.grid_field().series, {{view.y.cells, view.x.cells}, 1, view.x.size()},
                  key_of(split_, "weight"), [&](Index /*row*/, Index /*column*/, std::span<const double> areas) {
                    for (const double area : areas) sums.push_back(sums.back() + area);
                  });
  double total = 0;
  for (Index origin = 0; origin < axis.origins(); ++origin) {
    const double area = sums[origin + axis.patch] - sums[origin];
    sums[origin] = std::exchange(total, total + area);
  }
  sums.resize(axis.origins() + 1);
  sums.back() = total;
  for (Index square = 0; square < squares_[1]; ++square) {
    const Range origins = origins_in(square, 1);
    square_areas_.push_back((sums[origins.end] - sums[origins.begin]) / static_cast<double>(origins.size()));
  }
}

Range Weights::origins_in(Index square, int axis) const {
  return {square * square_[axis], std::min((square + 1) * square_[axis], axes_[axis].origins())};
}

Index Weights::choices_in(Index square, int axis) const {
  return ceil_div(origins_in(square, axis).size(), axes_[axis].align);
}

/// By the field's own cells under the patch.
void Weights::apply_scores_of_other_grid(Index field, std::span<const Score> map, WeightTable& table) const {
  const Footprint& footprint = footprints_[field];
  const BoxSums missing{scores_[field]->squares, map, &Score::missing};
  const BoxSums intensity{scores_[field]->squares, map, &Score::intensity};
  const auto maps = static_cast<double>(footprint.field().times() * footprint.field().stored_channels());
  const auto cells = static_cast<double>(footprint.cells());
  const PatchAxes own = axes_of(footprint);
  const auto touched = [&](Range reach, int axis) {
    return squares_under({reach.begin, reach.end - own[axis].patch + 1}, own[axis], square_side(own[axis])).first;
  };
  for (Index square = 0; square < product(squares_); ++square) {
    const Squares rows = touched(reaches_[field][square][0], 0);
    const Squares columns = touched(reaches_[field][square][1], 1);
    double& weight = table.weights[square];
    if (std::max(cells - missing(rows.range, columns.range) / maps, 0.0) < split_.min_valid * cells - 1e-9) weight = 0;
    if (field != importance_field_) continue;
    const double mean = intensity(rows.range, columns.range) / (maps * rows.cells * columns.cells);
    weight *= split_.importance->floor + std::max(mean, 0.0);
  }
}

void Weights::apply_scores(Index anchor, Index field, WeightTable& table) const {
  const ScoreMaps& scores = *scores_[field];
  const Index times = opened_.fields()[field].times();
  std::vector<Score> map(product(scores.squares));
  for (Index time = 0; time < times; ++time) scores.add_to(map, anchors_.step(anchor, field, time));
  if (!reaches_[field].empty()) return apply_scores_of_other_grid(field, map, table);
  const BoxSums missing{scores.squares, std::span<const Score>{map}, &Score::missing};
  const BoxSums intensity{scores.squares, std::span<const Score>{map}, &Score::intensity};
  const auto maps = static_cast<double>(times * opened_.fields()[field].stored_channels());
  const auto cells = static_cast<double>(axes_[0].patch * axes_[1].patch);
  std::vector<std::pair<Squares, Squares>> columns;
  for (Index x = 0; x < squares_[1]; ++x) columns.push_back(squares_under(origins_in(x, 1), axes_[1], square_[1]));
  for (Index y = 0; y < squares_[0]; ++y) {
    const auto [rows_touched, rows_inside] = squares_under(origins_in(y, 0), axes_[0], square_[0]);
    for (Index x = 0; x < squares_[1]; ++x) {
      const auto& [touched, inside] = columns[x];
      // Two lower bounds, so that no patch from this square falls short of min_valid.
      const double valid =
          std::max({cells - missing(rows_touched.range, touched.range) / maps,
                    rows_inside.cells * inside.cells - missing(rows_inside.range, inside.range) / maps, 0.0});
      double& weight = table.weights[y * squares_[1] + x];
      if (valid < split_.min_valid * cells - 1e-9) weight = 0;
      if (field == importance_field_) {
        const double mean = intensity(rows_touched.range, touched.range) / (maps * rows_touched.cells * touched.cells);
        weight *= split_.importance->floor + std::max(mean, 0.0);
      }
    }
  }
}

void Weights::fill(Index anchor, WeightTable& table) const {
  table.anchor = -1;
  table.weights.assign(product(squares_), 1);
  for (Index field = 0; field < std::ssize(scores_); ++field) {
    if (scores_[field]) apply_scores(anchor, field, table);
  }
  table.row_sums.resize(squares_[0]);
  double sum = 0;
  for (Index y = 0; y < squares_[0]; ++y) {
    const Range rows = origins_in(y, 0);
    const Index middle = rows.begin + rows.size() / 2;
    const double area = area_sums_.empty() ? 1 : area_sums_[middle + axes_[0].patch] - area_sums_[middle];
    for (Index x = 0; x < squares_[1]; ++x) {
      double& weight = table.weights[y * squares_[1] + x];
      weight *= square_areas_.empty() ? area : square_areas_[y * squares_[1] + x];
      sum += weight * static_cast<double>(choices_in(y, 0) * choices_in(x, 1));
    }
    table.row_sums[y] = sum;
  }
  table.source = this;
  table.anchor = anchor;
}

Index Weights::anchor_at(double share) const { return invert(anchor_sums_, share).first; }

void Weights::draw(const std::array<double, 3>& point, WeightTable& table, Pick& pick) const {
  const bool by_anchor = !anchor_sums_.empty();
  const Index anchor_in_lattice = pick.anchor;
  if (by_anchor) {
    pick.anchor = anchor_at(point[0]);
    const Range nearby = pick.anchors_nearby;
    pick.anchors_nearby = {anchor_at(ratio(nearby.begin, anchors_.count())),
                           anchor_at(ratio(nearby.end, anchors_.count())) + 1};
  }
  if (valid_sites_) {
    const Index parts = axes_[1].parts;
    const Index part = std::min(static_cast<Index>(point[2] * static_cast<double>(parts)), parts - 1);
    const bool is_repeat = !valid_sites_->draw(anchor_in_lattice * parts + part, anchors_.count() * parts, pick);
    pick.padding = is_repeat && is_held_out(split_);
    return;
  }
  if (const Index wanted = by_anchor ? pick.anchor : 0; table.source != this || table.anchor != wanted)
    fill(wanted, table);

  const auto [y, within_y] = invert(table.row_sums, point[1]);
  std::vector<double>& column_sums = table.column_sums;
  column_sums.resize(squares_[1]);
  double sum = 0;
  for (Index x = 0; x < squares_[1]; ++x) {
    sum += table.weights[y * squares_[1] + x] * static_cast<double>(choices_in(x, 1));
    column_sums[x] = sum;
  }
  const auto [x, within_x] = invert(column_sums, point[2]);
  pick.row = origin_at(origins_in(y, 0), axes_[0].align, within_y);
  pick.column = origin_at(origins_in(x, 1), axes_[1].align, within_x);
  const double total = by_anchor ? anchor_sums_.back() : table.row_sums.back() * static_cast<double>(anchors_.count());
  pick.probability = table.weights[y * squares_[1] + x] / total;
  if (origin_sums_.empty() || axes_[1].align > 1) return;
  const Range origins = origins_in(x, 1);
  const double* sums = origin_sums_.data();
  const double target =
      std::min(std::lerp(sums[origins.begin], sums[origins.end], within_x), std::nextafter(sums[origins.end], 0.0));
  pick.column = std::upper_bound(sums + origins.begin, sums + origins.end, target) - sums - 1;
  pick.probability *= (sums[pick.column + 1] - sums[pick.column]) / square_areas_[x];
}

}  // namespace gridstream
