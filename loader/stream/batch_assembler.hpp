#pragma once

#include "loader/sampling/order/schedule.hpp"
#include "loader/statistics/calibration.hpp"
#include "loader/stream/ring.hpp"

namespace gridstream {

struct AssemblyCounters : ReadCounters {
  Index busy_ns = 0;  ///< Reading included.
  Index gathered_bytes = 0;
};

/// Which batch a slot is to hold.
struct BatchRequest {
  Index epoch = 0;
  Index batch = 0;
  Index rank = 0;
  Shuffle shuffle;
  std::shared_ptr<const Schedule> schedule;
};

/// The work of filling a slot: choose() once, then fill() for each item, on any threads.
class BatchAssembler {
 public:
  BatchAssembler(ChunkPool& pool, const SplitPlan& plan, const Calibration& calibration, Ring& ring);

  /// Picks the samples, and writes all that follows from their keys.
  void choose(Index index, const BatchRequest& request);

  [[nodiscard]] Index items() const { return first_items_.back(); }
  void fill(Index slot, Index item);

  [[nodiscard]] AssemblyCounters counters() const;

 private:
  /// One plane of one field of a slot.
  struct Place {
    Index slot, field, plane;
  };

  void describe_sample(Slot& slot, Index sample, Index field) const;
  void write_coordinates(const Pick& pick, Index field, double* y, double* x) const;
  [[nodiscard]] MapWindow window_of(const Place& place) const;
  std::byte* describe_plane(const Place& place, const MapWindow& window, Index valid_cells);
  bool fill_plane(const Place& place, bool wait, AssemblyCounters& counters);
  void fill_planes(Index slot, Index field, Range planes, AssemblyCounters& counters);
  void fill_points(Index index, Index field, Index sample, AssemblyCounters& counters);

  ChunkPool& pool_;
  const SplitPlan& plan_;
  const Calibration& calibration_;
  Ring& ring_;
  std::vector<Index> planes_per_item_;  ///< For each field.
  std::vector<Index> first_items_;      ///< For each field; last, their number.
  mutable std::mutex mutex_;
  AssemblyCounters totals_;
};

}  // namespace gridstream
