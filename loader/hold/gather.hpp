#pragma once

#include "gpu/cpu/convert.hpp"
#include "loader/hold/piece_cache.hpp"
#include "loader/read/map_window.hpp"

namespace gridstream {

/// Passes the window's stored cells to `visit` in rectangles: from its cutout, else from the disk pool, else straight
/// from its chunks if it wants them once, else from pieces. Flips, rotations and the order of the dimensions end here:
/// they are only steps of the rectangles.
///
/// Take a file of 360 columns that is stored south to north, in chunks of 100 x 100, and a job that turns it north to
/// south and wraps. A window of stored rows 105 down to 96, and columns 355 to 4, makes four rectangles: rows 105 to
/// 100 and rows 99 to 96, each for columns 355 to 359 and 0 to 4. All have a row step of -100 and a column step of 1.
///
/// Without `wait`, it returns false at the first chunk that another thread is still loading.
bool gather(PieceCache& pieces, const MapWindow& window, bool wait, ReadCounters& counters,
            FunctionRef<void(const Rect&)> visit);

/// Lists what gather() will decode for a window.
void announce(PieceCache& pieces, const MapWindow& window, Needs& needs);

/// The window's physical values, row after row.
void read_window(PieceCache& pieces, const MapWindow& window, float* out);

/// How many chunks of a segment a walk along y or x touches.
Index chunks_touched(const Segment& segment, const Walk& walk, bool along_y);

}  // namespace gridstream
