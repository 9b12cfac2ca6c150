#pragma once

#include "loader/statistics/calibration.hpp"
#include "loader/stream/ring.hpp"
#include "loader/sampling/order/schedule.hpp"

namespace gridstream {

struct FillCounters : ReadCounters {
  Index busy_ns = 0;  ///< Reading included.
  Index gathered_bytes = 0;
};

/// Which batch a slot is to hold.
struct Ticket {
  Index epoch = 0;
  Index batch = 0;
  Index rank = 0;
  Shuffle shuffle;
  std::shared_ptr<const Schedule> schedule;
};

/// The work of filling a slot: choose() once, then fill() for each item, on any threads.
class Filler {
 public:
  Filler(Context& context, const SplitPlan& plan, const Calibration& calibration, Ring& ring);

  /// Picks the samples, and writes all that follows from their keys.
  void choose(Index index, const Ticket& ticket);

  [[nodiscard]] Index items() const { return first_items_.back(); }
  void fill(Index slot, Index item);

  [[nodiscard]] FillCounters counters() const;

 private:
  /// One plane of one field of a slot.
  struct Place {
    Index slot, field, plane;
  };

  void describe_sample(Slot& slot, Index sample, Index field) const;
  void write_coordinates(const Pick& pick, Index field, double* y, double* x) const;
  [[nodiscard]] PlaneWindow window_of(const Place& place) const;
  std::byte* describe_plane(const Place& place, const PlaneWindow& window, Index valid_cells);
  bool fill_plane(const Place& place, bool wait, FillCounters& counters);
  void fill_planes(Index slot, Index field, Range planes, FillCounters& counters);
  void fill_points(Index index, Index field, Index sample, FillCounters& counters);

  Context& context_;
  const SplitPlan& plan_;
  const Calibration& calibration_;
  Ring& ring_;
  std::vector<Index> planes_per_item_;  ///< For each field.
  std::vector<Index> first_items_;      ///< For each field; last, their number.
  mutable std::mutex mutex_;
  FillCounters totals_;
};

}  // namespace gridstream
