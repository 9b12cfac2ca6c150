#pragma once

#include "readers/formats/layout.hpp"
#include "storage/http/client.hpp"

// What each kind of work takes on one core, roughly. The planner of shuffles, `check`, the advice and the forecast of a
// pass all reckon with these. They are constants, never measurements, since every rank must choose the same plan.
// Those for deflate and for summing are fitted to `gridstream stats --threads 1` on 0.8 GB of synthetic 0.25° files.

namespace gridstream::cost {

// Seconds for each decoded byte, to read and decode it.
inline constexpr double kCopying = 0.15e-9;
inline constexpr double kQuickCodec = 0.7e-9;  ///< Blosc and LZ4, and so a cache.
inline constexpr double kSlowCodec = 2.2e-9;   ///< Deflate, Zstandard, and whatever HDF5 must decode itself.

// Seconds for each byte of cells.
inline constexpr double kCutting = kCopying;    ///< From a chunk into a cutout.
inline constexpr double kConverting = 0.25e-9;  ///< Into a batch.
inline constexpr double kSumming = 0.5e-9;      ///< As float32, in a pass.
inline constexpr double kWritingTiles = 0.7e-9;
inline constexpr double kReadingTiles = 0.25e-9;

/// Seconds until a remote source answers.
inline constexpr double kRequest = 0.03;
/// How many requests overlap. Cutouts are fetched many batches ahead, which keeps the client full. Pieces are fetched
/// only for the few batches that are being filled.
inline constexpr double kCutoutRequestsAtOnce = http::kMostInFlight;
inline constexpr double kPieceRequestsAtOnce = 16;

/// A change must make a job this many times as fast to be advised. Smaller gains drown in the noise of a measurement.
inline constexpr double kGainWorthAdvising = 1.25;

/// Seconds for each decoded byte of an array.
double of_decoding(const Layout& layout);

}  // namespace gridstream::cost
