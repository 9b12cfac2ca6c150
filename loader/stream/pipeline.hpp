#pragma once

#include <deque>

#include "gridstream/stream.hpp"
#include "loader/stream/assembly/batch_assembler.hpp"
#include "loader/stream/lookahead.hpp"
#include "storage/http/client.hpp"

namespace gridstream {

/// A place in a stream: the next batch to hand out.
struct Cursor {
  Index epoch = 0;
  std::vector<WorldSegment> earlier;  ///< Of this epoch, with other numbers of ranks.
  Index batch = 0;
  Shuffle shuffle;
  Index shuffle_ranks = 1;           ///< That its order was made for, if that matters to it.
  bool has_nominal_weights = false;  ///< See has_nominal_row_weights().

  [[nodiscard]] Cursor start_of(Index other_epoch) const {
    return {.epoch = other_epoch,
            .shuffle = shuffle,
            .shuffle_ranks = shuffle_ranks,
            .has_nominal_weights = has_nominal_weights};
  }

  friend bool operator==(const Cursor&, const Cursor&) = default;
};

/// Keeps every free slot of a ring filling with the batches that come next, on into the following epoch, and hands
/// them out in order. A batch is chosen, waits for its cutouts if the plan has any, is filled, and is submitted.
class Pipeline {
 public:
  Pipeline(Engine& engine, const Plan& plan, const Calibration& calibration, std::shared_ptr<Ring> ring,
           const StreamOptions& options);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  [[nodiscard]] const Cursor& cursor() const { return cursor_; }

  /// For each rank, from the cursor's last change of ranks to the end of its epoch.
  [[nodiscard]] Index batches(const Cursor& cursor) const { return schedule_for(cursor)->batches(); }

  /// Keeps the batches that are on their way if they are the right ones.
  void seek(const Cursor& cursor);

  std::optional<Batch> next();

  /// Without the traffic, which is not its own.
  [[nodiscard]] Metrics metrics() const;
  /// Of the process, when it was made.
  [[nodiscard]] const http::Traffic& traffic_before() const { return traffic_before_; }

 private:
  [[nodiscard]] std::shared_ptr<const Schedule> schedule_for(const Cursor& cursor) const;
  void fill_free_slots() REQUIRES(ring_->mutex);
  void hold_as_room_allows();
  void replan(const Cursor& cursor);
  void begin_at_cursor() REQUIRES(ring_->mutex);
  void start(Index index, const BatchRequest& request) REQUIRES(ring_->mutex);
  [[nodiscard]] Range batches_to_load(Index number, const BatchRequest& request) REQUIRES(ring_->mutex);
  void load_pieces(BatchRequest request, Index ahead, Workers::Turn turn, Picker& picker);
  void fill(Index index, Index number, Workers::Turn turn);
  void finish(Index index, std::exception_ptr error);
  void abandon() REQUIRES(ring_->mutex);
  /// Waits for the next batch, and takes its slot from the queue.
  Index lend_next_slot();

  Engine& engine_;
  const Plan& plan_;
  const SplitPlan& split_;
  std::shared_ptr<Ring> ring_;
  StreamOptions options_;
  const Calibration& calibration_;
  const Weights* weights_;
  ShufflePlan shuffle_;                   ///< It changes only while no batch is on its way.
  std::optional<ShufflePlan> as_pieces_;  ///< Its own plan, while it holds cutouts to make room for another stream.
  Workers::Turn last_turn_ = 0;           ///< When a batch was last asked for.
  Index crowded_turns_ = 0;               ///< How often another stream has run since, while the pool was short.
  WorkTally tally_;
  BatchAssembler assembler_;
  Index handed_out_ = 0;
  Index waited_ns_ = 0;
  http::Traffic traffic_before_ = http::traffic();
  Cursor cursor_;
  Index batches_ = 0;

  // These come and go only while no batch is on its way.
  std::stop_source stopper_;
  std::optional<Pool::Share> share_;
  std::optional<Lookahead> lookahead_;

  // A thread that drops a batch uses these too, to start the next one.
  Index last_epoch_ GUARDED_BY(ring_->mutex) = 1;  ///< To start batches of: one past the cursor's is guess enough.
  std::optional<BatchRequest> upcoming_ GUARDED_BY(ring_->mutex);  ///< The next batch to start. Empty while stopped.
  Index started_ GUARDED_BY(ring_->mutex) = 0;                     ///< Batches since it was last stopped.
  Index loaded_ GUARDED_BY(ring_->mutex) = 0;         ///< Those before it have been given to load_pieces().
  Index loading_ GUARDED_BY(ring_->mutex) = 0;        ///< The calls of that whose work has not ended.
  std::deque<Index> queue_ GUARDED_BY(ring_->mutex);  ///< Of slots.
};

}  // namespace gridstream
