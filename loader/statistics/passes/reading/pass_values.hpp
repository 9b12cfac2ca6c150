#pragma once

#include <atomic>

#include "loader/hold/sweep.hpp"
#include "loader/statistics/passes/pass_input.hpp"

// The values that a pass sees: those of every step, as a sample would hold them after the program's transforms.

namespace gridstream {

/// For each of a field's `times`, the offset from it to what its difference subtracts. Offsets that all repeat equally
/// are given once, so that a longer rollout of even steps has the very same statistics.
std::vector<TimeOffset> difference_lags(const FieldData& field);

/// Whether the values of some channels need the steps that the field's difference subtracts.
bool has_difference(const PassInput& input, Range channels);

/// Whether the values of some channels at one step depend on other steps, through a sum, a difference or their
/// subtrahends.
bool reads_other_steps(const PassInput& input, Range channels);

/// The same, or they are derived from several variables. Either way a tile needs chunks besides its own.
bool reads_other_chunks(const PassInput& input, Range channels);

/// Whether one step of some variables can stand for all: they are static, and stay so through the program.
bool steps_are_alike(const PassInput& input, Range variables);

/// Works out values for one thread.
class ValueReader {
 public:
  using Visitor = FunctionRef<void(const Sweep::Strip&)>;

  /// What one takes to read a tile.
  static Index size_bytes(const PassInput& input, const Sweep::Tile& tile);

  /// It adds to `cells_read` as it goes.
  ValueReader(PieceCache& pieces, const PassInput& input, std::atomic<Index>& cells_read);

  /// Passes on each strip of a tile: once, or after a difference once for each lag. It leaves out what would need a
  /// step that the split lacks.
  void read(const Sweep::Tile& tile, Visitor visit);

  /// Lists what read() will decode.
  static void announce(PieceCache& pieces, const PassInput& input, const Sweep::Tile& tile, Needs& needs);

 private:
  void read_strip(Sweep::Strip strip, Visitor visit);
  [[nodiscard]] bool load(const MapWindow& window, std::span<const Op> ops, std::vector<float>& cells);
  [[nodiscard]] bool load_reference(const MapWindow& window, const TimeOffset& lag, std::span<const Op> ops);
  void apply(const MapWindow& window, std::span<const Op> ops, std::span<float> cells, const float* reference);

  PieceCache& pieces_;
  const PassInput& input_;
  std::atomic<Index>& cells_read_;
  std::vector<TimeOffset> lags_;
  std::vector<float> cells_, reference_, difference_, baseline_;
};

}  // namespace gridstream
