#pragma once

#include <deque>
#include <functional>
#include <map>

#include "core/threads/mutex.hpp"
#include "loader/hold/cutouts/cutting.hpp"
#include "loader/hold/engine.hpp"
#include "loader/stream/assembly/work_tally.hpp"
#include "loader/stream/picker.hpp"

namespace gridstream {

/// Cuts the cells of a stream's upcoming samples out of their chunks, block by block, and frees each sample's as soon
/// as its batch is filled. So memory holds only what will be used.
///
/// It knows nothing of the order but the samples that come next, and their blocks. Blocks are cut in the order of their
/// first use, as early as there is room, which keeps decoding even. It only saves time: a sample that has no cutout,
/// for lack of room or because its chunk failed, is read when its batch is filled, and meets any error there.
///
/// Batches are numbered from 0, the one that it was made with. Thread-safe.
class Lookahead {
 public:
  /// For each sample of a batch, its cutout or null. It is called under a lock, so it must only start work.
  using Ready = std::function<void(std::span<const Cutout* const>)>;

  struct Sources {
    Engine& engine;

    const SplitPlan& split;
    const ShufflePlan& shuffle;
    const Weights* weights;
    WorkTally& tally;
    Pool::Share& share;
  };

  Lookahead(const Sources& sources, BatchRequest first);
  Lookahead(const Lookahead&) = delete;
  Lookahead& operator=(const Lookahead&) = delete;
  /// Waits for the chunks that are being decoded. Every batch that was prepared must have been released.
  ~Lookahead();

  /// Calls `ready`, on any thread, once the batch's samples are cut.
  void prepare(Index batch, Workers::Turn turn, Ready ready);

  /// The batch has been filled, or has failed.
  void release(Index batch);

  /// Cuts no more, and lets all batches go ahead as they are.
  void cancel();

 private:
  enum class State { uncut, cutting, cut, left_out };

  struct Upcoming {
    Pick pick;
    Index epoch = 0;
    State state = State::uncut;
    bool is_released = false;
    std::optional<Cutout> cutout;
  };

  struct Waiting {
    Workers::Turn turn;
    Ready ready;
  };

  [[nodiscard]] Upcoming& at(Index number) REQUIRES(mutex_) { return upcoming_[number - first_]; }
  [[nodiscard]] Index end() const REQUIRES(mutex_) { return first_ + std::ssize(upcoming_); }
  [[nodiscard]] Range samples_of_batch(Index batch) const { return {batch * batch_size_, (batch + 1) * batch_size_}; }

  void advance() REQUIRES(mutex_);
  void pick_until(Index number) REQUIRES(mutex_);
  bool notice_losses() REQUIRES(mutex_);
  [[nodiscard]] Index reach() const REQUIRES(mutex_);
  [[nodiscard]] bool is_group_too_large() const REQUIRES(mutex_);
  [[nodiscard]] Index staggered_reach(Index number) REQUIRES(mutex_);
  bool cut_next_block(Index lead) REQUIRES(mutex_);
  [[nodiscard]] std::vector<Index> uncut_of_block(Index number) REQUIRES(mutex_);
  [[nodiscard]] Index room_for_urgent(const std::vector<Index>& numbers) REQUIRES(mutex_);
  [[nodiscard]] Workers::Turn turn_of(Index number) const REQUIRES(mutex_);
  bool give_memory(Index number) REQUIRES(mutex_);
  void drop(Index number, State state) REQUIRES(mutex_);
  void start_cutting(std::vector<Index> numbers) REQUIRES(mutex_);
  void finish_cutting(const std::vector<Index>& numbers, const std::exception_ptr& error, const std::stop_token& stop);
  bool pin_batch(Index batch) REQUIRES(mutex_);
  void start_ready_batches() REQUIRES(mutex_);

  Sources sources_;
  const Index batch_size_;
  const CutoutShape shape_;
  Index most_cutouts_;  ///< That there is bookkeeping for.
  std::optional<Reservation> bookkeeping_;
  Pool::Share& memory_;

  /// `held_` counts the samples that have a cutout. A sample that is being cut belongs to its cutting, and stays in
  /// `upcoming_`. Each change ends with advance(), so a batch waits only for a cutting or for an earlier batch.
  /// It is taken after the ring's mutex, and before those of the pool, the read service and the workers.
  Mutex mutex_;
  Condition idle_;
  Picker picker_ GUARDED_BY(mutex_);
  BatchRequest unpicked_ GUARDED_BY(mutex_);
  std::deque<Upcoming> upcoming_ GUARDED_BY(mutex_);
  Index first_ GUARDED_BY(mutex_) = 0;        ///< The number of the first of them.
  Index first_uncut_ GUARDED_BY(mutex_) = 0;  ///< None before it is.
  Index held_ GUARDED_BY(mutex_) = 0;         ///< Cutouts.
  Index cuttings_ GUARDED_BY(mutex_) = 0;     ///< That are under way.
  Index room_ GUARDED_BY(mutex_) = 0;         ///< The cutouts that its fair part of the pool holds now.
  bool cancelled_ GUARDED_BY(mutex_) = false;
  std::stop_source stopper_ GUARDED_BY(mutex_);  ///< Of the cuttings under way.
  std::map<Index, Waiting> waiting_ GUARDED_BY(mutex_);
  Index last_batch_ GUARDED_BY(mutex_) = 0;  ///< The latest that was prepared, and its turn.
  Workers::Turn last_turn_ GUARDED_BY(mutex_) = 0;
};

}  // namespace gridstream
