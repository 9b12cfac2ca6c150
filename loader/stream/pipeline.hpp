#pragma once

#include <deque>

#include "gridstream/stream.hpp"
#include "loader/stream/batch_assembler.hpp"

namespace gridstream {

/// A place in a stream: the next batch to hand out.
struct Cursor {
  Index epoch = 0;
  std::vector<WorldSegment> earlier;  ///< Of this epoch, with other numbers of ranks.
  Index batch = 0;
  Shuffle shuffle;

  friend bool operator==(const Cursor&, const Cursor&) = default;
};

/// Keeps every free slot of a ring filling with the batches that come next, on into the following epoch, and hands
/// them out in order.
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

  [[nodiscard]] Metrics metrics() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] std::shared_ptr<const Schedule> schedule_for(const Cursor& cursor) const;
  void fill_free_slots();
  void start(Index index);
  void finish(Index index, std::exception_ptr error);
  void abandon(Lock& lock);

  Engine& engine_;
  const Plan& plan_;
  const SplitPlan& split_;
  std::shared_ptr<Ring> ring_;
  StreamOptions options_;
  BatchAssembler assembler_;
  Index handed_out_ = 0;
  Index waited_ns_ = 0;

  // Guarded by the ring's mutex; only the stream's own thread changes the cursor.
  Cursor cursor_;
  Index batches_ = 0;
  std::optional<BatchRequest> upcoming_;  ///< The next batch to start. Empty while stopped.
  std::deque<std::pair<Index, BatchRequest>> queue_;
};

}  // namespace gridstream
