#pragma once

#include <deque>
#include <functional>

#include "core/threads/mutex.hpp"
#include "gpu/device.hpp"
#include "gridstream/batch.hpp"
#include "loader/fields/points.hpp"
#include "loader/sampling/plan.hpp"
#include "loader/stream/picker.hpp"

namespace gridstream {

/// What the host keeps for one field of a slot.
struct SlotField {
  std::vector<Index> steps;  ///< [samples, times]
  std::vector<Time> times;
  std::vector<Time> runs;  ///< Empty without `runs`, as are the leads.
  std::vector<Index> leads;
  std::vector<double> y, x;
  std::vector<double> y_in_place, x_in_place;  ///< Empty unless the split augments.
  Window given_cells;  ///< Only its shape counts: that of the cells which points are chosen from.
  std::vector<std::vector<Range>> steps_to_keep;  ///< For each sample.
  std::vector<std::vector<Point>> points;         ///< For each sample, by cell.
  std::vector<std::uint8_t> validity;             ///< For points: [samples, patch cells].
};

struct Slot {
  std::vector<Pick> picks;
  std::vector<Sample> samples;
  std::vector<SlotField> fields;
  std::vector<Tensor> tensors;

  Picker picker;
  std::vector<const Cutout*> cutouts;  ///< For each sample, or empty.
  bool waited_for_gpu = false;         ///< Before its batch could be begun.
};

/// The slots of one stream, allocated once. Batches keep it alive, so it refers to nothing in the dataset.
struct Ring {
  /// Throws if a budget has no room for it.
  Ring(const OpenedJob& opened, Engine& engine, const Plan& plan, Index split_number, const Budget& device_budget);

  /// Frees the slots of dropped batches that the device could not take back at once. It may wait for the GPU, so the
  /// caller must not hold the mutex.
  void reclaim_slots() EXCLUDES(mutex);

  /// The program has dropped the batch in this slot.
  void take_back(Index index) EXCLUDES(mutex);

  struct FieldNames {
    std::string name;
    std::vector<std::string> channels;
    std::vector<Index> shape;
    std::vector<std::string> units, kinds;
  };

  std::optional<Reservation> host_memory;
  std::optional<Reservation> device_memory;
  std::unique_ptr<Device> device;
  std::vector<FieldNames> names;
  std::deque<Slot> slots;
  Index split;
  Index dataset_id;
  std::string part;
  Members members;
  std::shared_ptr<const Grid> sites;  ///< Null unless each is a sample.
  Index rank = 0;
  Index world = 1;
  bool augments = false;  ///< Its split has `augment`.

  /// How the filling of a slot has ended.
  struct Outcome {
    bool done = true;
    std::exception_ptr error;
  };

  /// Each slot is in just one place: `free`, the pipeline's queue, a lease, or `unreclaimed`. A queued slot belongs to
  /// the workers until it is done. Its holder calls no hook and waits for no worker, so a batch can be dropped
  /// anywhere.
  Mutex mutex;
  Condition changed;
  std::vector<Outcome> outcomes GUARDED_BY(mutex);  ///< For each slot.
  std::vector<Index> free GUARDED_BY(mutex);
  std::vector<Index> unreclaimed GUARDED_BY(mutex);
  std::function<void()> on_free GUARDED_BY(mutex);  ///< Called under the mutex; empty once the stream is gone.
};

/// A slot in the program's hands.
struct Batch::Lease {
  Lease(std::shared_ptr<Ring> owner, Index slot_index) : ring(std::move(owner)), index(slot_index) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { ring->take_back(index); }

  [[nodiscard]] const Slot& slot() const { return ring->slots[index]; }

  std::shared_ptr<Ring> ring;
  Index index;
};

}  // namespace gridstream
