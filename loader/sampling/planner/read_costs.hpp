#pragma once

#include <vector>

#include "loader/sampling/planner/split_samples.hpp"

namespace gridstream {

/// How decoded cells wait for the samples that need them.
enum class Holding {
  pieces,   ///< In memory, as whole maps of chunks. Overlapping samples share them.
  cutouts,  ///< In memory, as just the cells of each upcoming sample.
  disk,     ///< In the disk pool.
};

/// What decoding takes.
struct DecodeCost {
  double bytes = 0;
  double seconds = 0;  ///< Of one core, roughly. They serve to compare plans.

  // For remote sources. No order may depend on these, so that a copy on disk gives the same one.
  double remote_bytes = 0;  ///< As decoded.
  double requests = 0;

  DecodeCost operator*(double factor) const {
    return {bytes * factor, seconds * factor, remote_bytes * factor, requests * factor};
  }
  DecodeCost operator+(DecodeCost other) const {
    return {bytes + other.bytes, seconds + other.seconds, remote_bytes + other.remote_bytes, requests + other.requests};
  }
};

/// For blocks of one shape, each of which decodes its chunks once.
struct BlockCost {
  Triple block;
  DecodeCost each_sample;
  double held_bytes = 0;  ///< By one block, as pieces or on disk.
};

/// What blocks of any shape cost to read, judged by trying them at a few places in the files' chunks.
///
/// Take maps of 4 MB, one to a chunk, and samples of 2 steps, 72 for each anchor. A lone sample decodes 8 MB. A block
/// of 3 anchors and half the grid has 108 samples and decodes 4 maps, which is 0.15 MB for each.
///
/// Every rank plans for itself, and all must agree. So this uses only whole numbers and the basic floating-point
/// operations, in a fixed order.
class ReadCosts {
 public:
  ReadCosts(const SplitSamples& split, Holding holding);

  [[nodiscard]] BlockCost of_block(const Triple& block) const;

  /// For a range of shapes, up to the length in time at which a block holds more than `most_bytes`, or has more than
  /// `most_points`.
  [[nodiscard]] std::vector<BlockCost> of_shapes(double most_bytes, Index most_points) const;

  /// When nothing is reused.
  [[nodiscard]] DecodeCost of_lone_sample() const;

  /// The stored cells that one sample needs.
  [[nodiscard]] double needed_bytes() const;

  /// Of the variables without steps, which only `pieces` counts in each block. Otherwise they are held throughout.
  [[nodiscard]] double static_bytes() const { return static_bytes_; }

  /// Whether some chunks can be decoded in parts.
  [[nodiscard]] bool decodes_parts() const;

 private:
  /// One array that the split reads, whichever fields name it.
  struct ArrayUse {
    Index field;
    const Variable* variable;
    const Segment* segment;  ///< A typical one.
    Index channel_chunks;
    Index channels;  ///< Of the variable, and of those that are other slices of the same chunks.
  };

  /// What is decoded at once for an array, with all the channels in use: as a rule, a chunk.
  struct Unit {
    Index steps, rows, columns;
    DecodeCost decoding;
    Index piece_steps;  ///< It is held in pieces of this many steps.
    double piece_bytes;
  };

  /// What blocks of one length along y or x touch of an array, in units.
  struct SpaceCost {
    double in_all_blocks;
    double in_worst_block;
  };

  /// The same in time, at one place of the grid.
  struct TimeCost {
    DecodeCost each_point;
    double held_bytes = 0;
  };

  /// For each array.
  template <class Cost>
  struct AxisCost {
    Index size;  ///< In points of the lattice.
    std::vector<Cost> arrays;
  };

  enum class Axis { y, x };

  [[nodiscard]] Unit unit_of(const ArrayUse& array, const Layout& layout) const;
  [[nodiscard]] double requests_for(const ArrayUse& array, const Layout& layout, const Unit& unit) const;
  [[nodiscard]] double requests_joined(const ArrayUse& array, const SpaceCost& y, const SpaceCost& x) const;
  [[nodiscard]] const PatchAxis& patches(Axis axis) const;
  [[nodiscard]] Index units_under(const ArrayUse& array, Range cells, Axis axis) const;
  [[nodiscard]] double units_under_patch(const ArrayUse& array, Axis axis) const;
  [[nodiscard]] AxisCost<SpaceCost> cost_in_space(Index size, Axis axis) const;
  [[nodiscard]] std::vector<AxisCost<SpaceCost>> costs_in_space(Axis axis) const;
  void steps_in_use(const ArrayUse& array, Range anchors, std::vector<Range>& out) const;
  [[nodiscard]] TimeCost cost_of_anchors(const ArrayUse& array, Range anchors) const;
  [[nodiscard]] TimeCost estimate_for_tracks(const ArrayUse& array, Range anchors) const;
  [[nodiscard]] AxisCost<TimeCost> cost_in_time(Index size) const;
  [[nodiscard]] BlockCost combine(const AxisCost<TimeCost>& time, const AxisCost<SpaceCost>& y,
                                  const AxisCost<SpaceCost>& x) const;

  SplitSamples split_;
  Holding holding_;
  std::vector<ArrayUse> arrays_;
  double static_bytes_ = 0;
};

}  // namespace gridstream
