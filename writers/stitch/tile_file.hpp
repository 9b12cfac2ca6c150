#pragma once

#include "core/file.hpp"
#include "loader/sampling/sampler.hpp"

namespace gridstream {

/// The tiles of an epoch, in a nameless file. They are joined only when they are read, so the result does not depend
/// on the order in which they came.
class TileFile {
 public:
  /// Each tile has `planes` maps. The file lies beside `output`.
  TileFile(const std::filesystem::path& output, const Sampler& sampler, Index anchors, Index planes, bool blend);

  /// Thread-safe.
  void put(const Pick& pick, Index plane, std::span<const float> cells) const;
  void mark(const Pick& pick);

  [[nodiscard]] Index tiles() const { return std::ssize(present_); }
  [[nodiscard]] Index tiles_missing() const;
  [[nodiscard]] Index first_anchor_missing() const;

  /// What join() takes for each cell of its output.
  static constexpr Index kBytesPerCell = 2 * sizeof(double) + sizeof(float);
  /// Some whole rows of one map. Thread-safe.
  void join(Index anchor, Index plane, Range rows, std::span<float> out) const;

 private:
  [[nodiscard]] Index number_of(const Pick& pick) const;
  [[nodiscard]] Index offset_of(Index tile, Index plane) const;

  PendingFile file_;
  PatchAxis y_, x_;
  Index planes_;
  bool blend_;
  std::vector<bool> present_;
};

}  // namespace gridstream
