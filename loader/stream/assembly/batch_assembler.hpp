#pragma once

#include "loader/fields/channels/values.hpp"
#include "loader/statistics/calibration.hpp"
#include "loader/stream/assembly/work_items.hpp"
#include "loader/stream/assembly/work_tally.hpp"
#include "loader/stream/ring.hpp"

namespace gridstream {

/// The work of filling a slot: describe() once, then fill() for each item, on any threads.
class BatchAssembler {
 public:
  /// All of it outlives the assembler.
  struct Sources {
    Engine& engine;
    const SplitPlan& plan;
    const ShufflePlan& shuffle;
    const Calibration& calibration;
    WorkTally& tally;
  };

  BatchAssembler(const Sources& sources, Ring& ring);

  /// Writes all that follows from the keys of the slot's picks.
  void describe(Index index);

  [[nodiscard]] const WorkItems& items() const { return items_; }
  /// Lists what fill() will read.
  void announce(Index slot, const WorkItems::Item& item, Needs& needs) const;
  void fill(Index slot, const WorkItems::Item& item);

 private:
  /// One staged plane of one field of a slot.
  struct Place {
    Index slot, field, plane;
  };

  /// Whose values a staged plane holds.
  struct PlaneOwner {
    Index sample, frame, channel;
  };

  /// Puts the rectangles of a window where its plane has them.
  struct Turning {
    Orientation orientation;
    ShapeInPlace shape;

    [[nodiscard]] Index columns() const { return orientation.swaps_axes ? shape.rows : shape.columns; }
    Rect operator()(const Rect& rect) const { return orientation.moves_cells() ? orientation.turn(rect, shape) : rect; }
  };

  /// Whether a read may wait for a chunk that another thread is loading, and where it is counted.
  struct Reading {
    bool waits;
    WorkCounters& counters;
  };

  /// A task is a plane; with a difference, all planes of one channel of a sample, since each needs another; for points,
  /// a sample.
  void add_items(Index field, Index threads);
  /// Whether a field's chunks are unlikely to be wanted again while the pool could keep them.
  [[nodiscard]] bool reads_once(Index field) const;
  void describe_sample(Slot& slot, Index sample, Index field) const;
  void write_coordinates(const Pick& pick, Index field, double* y, double* x) const;

  [[nodiscard]] PlaneOwner owner_of(const Place& place) const;
  /// A channel's plane for one frame of a sample. Empty for a reference frame that the channel does not subtract.
  [[nodiscard]] std::optional<Index> plane_of(Index field, const PlaneOwner& owner) const;
  /// Whose physical values a plane holds. The window is that channel's, and leaves the sign out.
  [[nodiscard]] SignedChannel source_of(const Place& place) const;
  [[nodiscard]] Turning turning_of(const Place& place, const MapWindow& window) const;
  [[nodiscard]] bool is_direct(const Place& place) const;
  [[nodiscard]] MapWindow window_of(const Place& place) const;
  [[nodiscard]] Time time_of(const Place& place) const;
  /// Empty for a channel without an anomaly.
  [[nodiscard]] std::optional<MapWindow> baseline_under(const Place& place, const MapWindow& window) const;
  void give_sign_of_source(const Place& place, std::span<float> baseline) const;
  bool read(const MapWindow& window, Reading reading, FunctionRef<void(const Rect&)> visit);
  bool read_turned(const MapWindow& window, const Turning& turned, Reading reading, RectVisitor visit);
  /// For a derived or a computed channel. It waits for what it reads.
  void work_out_plane(const Place& place, const MapWindow& window, Reading reading, RectVisitor visit);
  std::byte* describe_plane(const Place& place, const MapWindow& window, Index valid_cells);

  /// Batches check what the pass before the stream could not. The host does, since a GPU's kernel could tell only after
  /// the batch is lent.
  [[nodiscard]] bool checks_float16(const Place& place) const;
  [[noreturn]] void fail_float16(const Place& place) const;
  void hand_to_device(const Place& place);

  bool convert_directly(const Place& place, Reading reading);
  bool stage_plane(const Place& place, Reading reading);
  bool run_task(Index slot, Index field, Index task, Reading reading);
  void run_tasks(Index slot, Index field, Range tasks, WorkCounters& counters);

  // In batch_assembler_points.cpp.
  void mark_missing_cells(const Place& place, std::span<std::uint8_t> validity, Reading reading);
  void stage_points(const Place& place, std::span<const Point> points, Reading reading);
  void for_planes(const Place& first, Index frames, FunctionRef<void(const Place&)> visit) const;
  void mark_missing_between_cells(const Place& first, std::span<const std::uint32_t> positions,
                                  std::span<std::uint8_t> validity, Reading reading);
  void fill_points(Index index, Index field, Index sample, Reading reading);

  PieceCache& pieces_;
  DiskPool* disk_pool_;
  const SplitPlan& plan_;
  const ShufflePlan& shuffle_;
  const Calibration& calibration_;
  WorkTally& tally_;
  Ring& ring_;
  WorkItems items_;
  /// For each field and channel, without those that do nothing.
  std::vector<std::vector<std::vector<Op>>> direct_ops_;
};

}  // namespace gridstream
