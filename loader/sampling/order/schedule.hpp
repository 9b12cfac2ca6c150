#pragma once

#include <optional>
#include <vector>

#include "core/numbers.hpp"

namespace gridstream {

inline constexpr Index kMostRanks = Index{1} << 24;

/// A stretch of an epoch during which `world` ranks took `batches` each.
struct WorldSegment {
  Index world = 1;
  Index batches = 0;

  friend bool operator==(const WorldSegment&, const WorldSegment&) = default;
};

/// Shares out the positions of an epoch. Each rank gets one unbroken run of them, so that it has blocks of its own to
/// decode. When the number of ranks changes, what the earlier segments left is joined up and shared out again.
class Schedule {
 public:
  /// With `pad`, the last batches are filled up; without, the remainder is dropped.
  Schedule(Index samples, Index batch, bool pad, const std::vector<WorldSegment>& earlier, Index world);

  /// For each rank.
  [[nodiscard]] Index batches() const { return stages_.back().share / batch_; }

  /// Empty for padding.
  [[nodiscard]] std::optional<Index> position(Index rank, Index batch, Index sample) const;

 private:
  struct Stage {
    Index samples;  ///< Left when it began.
    Index world;
    Index share;
    Index taken;  ///< Of each share.
  };

  Index batch_;
  std::vector<Stage> stages_;
};

}  // namespace gridstream
