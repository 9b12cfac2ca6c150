#include "loader/statistics/passes/reading/interpolated_scores.hpp"

#include <algorithm>
#include <cmath>

#include "core/threads/interruption.hpp"

namespace gridstream {
namespace {

Index cells_in_padded_map(const PassInput& input) { return input.extent.rows * (input.extent.columns + 1); }

/// Of one row of squares.
Index cells_in_scored_strip(const PassInput& input) { return (*input.score_square)[0] * input.scored_extent().columns; }

}  // namespace

Index InterpolatedScores::size_bytes(const PassInput& input) {
  if (!input.scores_job_cells) return 0;
  return (cells_in_padded_map(input) + cells_in_scored_strip(input)) * Index{sizeof(float)};
}

InterpolatedScores::InterpolatedScores(const PassInput& input, const File& array)
    : input_(input),
      out_{array, *input.score_square},
      map_(cells_in_padded_map(input)),
      rows_(cells_in_scored_strip(input)) {}

void InterpolatedScores::add(const Sweep::Strip& strip) {
  const Index columns = input_.extent.columns;
  for (Index row = 0; row < strip.rows.size(); ++row) {
    const auto cells = strip.cells.subspan(row * columns, columns);
    *std::copy(cells.begin(), cells.end(), map_.begin() + (strip.rows.begin + row) * (columns + 1)) = cells[0];
  }
  if (strip.rows.end < input_.extent.rows) return;
  const auto is_valid = [](float cell) { return std::isfinite(cell); };
  const Overlay& overlay = *input_.footprint->overlay();
  if (!input_.scores_intensity && !overlay.has_holes() && std::all_of(map_.begin(), map_.end(), is_valid)) return;

  const Extent scored = input_.scored_extent();
  const Plane::Kind kind = input_.field().is_class(strip.channel) ? Plane::Kind::classes : Plane::Kind::quantity;
  for (Index first = 0; first < scored.rows; first += out_.square[0]) {
    Interruptible::poll();
    const Range rows{first, std::min(first + out_.square[0], scored.rows)};
    const std::span cells = std::span{rows_}.first(rows.size() * scored.columns);
    overlay.interpolate_rows(map_, kind, rows, cells.data());
    add_scores({strip.step, strip.channel, rows, {0, scored.columns}, {}, cells}, scored, out_);
  }
}

}  // namespace gridstream
