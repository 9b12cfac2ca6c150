#pragma once

#include <span>

#include "loader/fields/footprint.hpp"
#include "loader/fields/points.hpp"

namespace gridstream {

// The values of a field as they reach its transforms: stored, summed over some steps, derived, or computed.

/// The window at each step that its sum takes, with that step's factor. Without a sum, the window itself.
void for_each_term_of(const std::optional<Sum>& sum, const MapWindow& window,
                      FunctionRef<void(const MapWindow&)> visit);

/// The windows of stored maps that a window of any channel is made from.
void for_each_stored_window(const Footprint& footprint, const MapWindow& window,
                            FunctionRef<void(const MapWindow&)> visit);

/// Works out a channel that is accumulated or averaged. `add_step` adds the values of one step's window to `out`. They
/// are added in float32, and a cell that is missing at one step is missing in the sum.
void sum_steps(const Sum& sum, const MapWindow& window, FunctionRef<void(const MapWindow&)> add_step,
               std::span<float> out);

/// A window of a computed channel, row after row. The window's step plays no part.
void compute_values(const Footprint& footprint, const MapWindow& window, Time time, float* out);

/// The same for some points of the window, into their places.
void compute_points(const Footprint& footprint, const MapWindow& window, Time time, std::span<const Point> points,
                    float* out);

using RectVisitor = FunctionRef<void(const Rect&)>;
/// Passes a window's stored cells to a visitor.
using Gatherer = FunctionRef<void(const MapWindow&, RectVisitor)>;

/// Passes a window of a derived or a computed channel to `visit`, as rectangles of float32. It goes strip by strip, so
/// that the maps that it holds meanwhile have about `most_cells` together.
void work_out(const Footprint& footprint, const MapWindow& window, Time time, Index most_cells, Gatherer gather_cells,
              RectVisitor visit);

/// A window of any channel, row after row. For a derived one it takes room for a window of each input. Only computed
/// channels use `time`.
void read_values(PieceCache& pieces, const Footprint& footprint, const MapWindow& window, Time time, float* out);

}  // namespace gridstream
