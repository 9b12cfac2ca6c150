#include "loader/stream/pipeline.hpp"

#include "core/fail.hpp"

namespace gridstream {

Pipeline::Pipeline(Engine& engine, const Plan& plan, const Calibration& calibration, std::shared_ptr<Ring> ring,
                   const StreamOptions& options)
    : engine_(engine),
      plan_(plan),
      split_(plan.splits[ring->split]),
      ring_(std::move(ring)),
      options_(options),
      assembler_(engine.pool(), split_, calibration, *ring_),
      cursor_{.shuffle = split_.shuffle.shuffle},
      batches_(batches(cursor_)) {
  ring_->on_free = [this] { fill_free_slots(); };
}

Pipeline::~Pipeline() {
  Lock lock{ring_->mutex};
  abandon(lock);
  ring_->on_free = nullptr;
}

std::shared_ptr<const Schedule> Pipeline::schedule_for(const Cursor& cursor) const {
  return std::make_shared<const Schedule>(split_.sampler.samples(), plan_.batch, split_.sampler.is_tiled(),
                                          cursor.earlier, options_.world);
}

void Pipeline::abandon(Lock& lock) {
  upcoming_.reset();
  for (const auto& entry : queue_) ring_->slots[entry.first].cancelled = true;
  for (; !queue_.empty(); queue_.pop_front()) {
    const Index slot = queue_.front().first;
    ring_->changed.wait(lock, [&] { return ring_->slots[slot].done; });
    ring_->free.push_back(slot);
  }
}

void Pipeline::seek(const Cursor& cursor) {
  Lock lock{ring_->mutex};
  const bool runs_on =
      cursor_.batch == batches_ && cursor == Cursor{.epoch = cursor_.epoch + 1, .shuffle = cursor_.shuffle};
  if (!runs_on && cursor != cursor_) abandon(lock);
  cursor_ = cursor;
  batches_ = batches(cursor);
}

void Pipeline::fill_free_slots() {
  while (upcoming_ && !ring_->free.empty()) {
    if (upcoming_->batch == upcoming_->schedule->batches()) {
      if (upcoming_->epoch > cursor_.epoch) return;  // One epoch ahead is guess enough.
      upcoming_ = BatchRequest{upcoming_->epoch + 1, 0, options_.rank, upcoming_->shuffle, schedule_for({})};
    }
    queue_.emplace_back(ring_->free.back(), *upcoming_);
    ring_->free.pop_back();
    ++upcoming_->batch;
    start(queue_.back().first);
  }
}

void Pipeline::start(Index index) {
  Slot& slot = ring_->slots[index];
  slot.done = false;
  slot.cancelled = false;
  const auto choose = [this, index, request = queue_.back().second](Index /*item*/) {
    ring_->device->begin(index);
    assembler_.choose(index, request);
  };
  const auto fill = [this, index](Index item) { assembler_.fill(index, item); };
  const auto submit = [this, index](std::exception_ptr error) { finish(index, std::move(error)); };
  const Workers::Turn turn = engine_.workers().next_turn();
  engine_.workers().start(turn, 1, 1, choose, [this, turn, fill, submit](std::exception_ptr error) {
    if (error) return submit(std::move(error));
    engine_.workers().start(turn, assembler_.items(), kHuge, fill, submit);
  });
}

void Pipeline::finish(Index index, std::exception_ptr error) {
  Slot& slot = ring_->slots[index];
  try {
    if (!error && !slot.cancelled) ring_->device->submit(index);
  } catch (...) {
    error = std::current_exception();
  }
  const Lock lock{ring_->mutex};
  slot.error = std::move(error);
  slot.done = true;
  ring_->changed.notify_all();
}

std::optional<Batch> Pipeline::next() {
  require_unforked();
  engine_.reporter().poll();
  const TraceRange range{"gridstream wait"};
  ring_->reclaim_slots();  // This waits for the program's own work, not for data.
  const Stopwatch waiting;
  Lock lock{ring_->mutex};
  if (cursor_.batch == batches_) return std::nullopt;
  if (!upcoming_)
    upcoming_ = BatchRequest{cursor_.epoch, cursor_.batch, options_.rank, cursor_.shuffle, schedule_for(cursor_)};
  fill_free_slots();
  if (queue_.empty() && !ring_->unreclaimed.empty()) {
    fail(ErrorCode::misuse,
         "no slot of this stream is free while a CUDA stream that used them is being captured; take batches outside "
         "the capture, or raise memory.slots");
  }
  if (queue_.empty()) {
    fail(ErrorCode::misuse,
         "the program holds all {} slots of this stream, so no batch can follow; drop a batch, copy those that you "
         "keep, or raise memory.slots",
         ring_->slots.size());
  }
  const Index index = queue_.front().first;
  Slot& slot = ring_->slots[index];
  while (!ring_->changed.wait_for(lock, kPollInterval, [&] { return slot.done; })) {
    lock.unlock();  // The hook may need a lock whose holder is dropping a batch.
    engine_.reporter().poll();
    lock.lock();
  }
  try {
    if (slot.error) std::rethrow_exception(std::exchange(slot.error, nullptr));
    ring_->device->lend(index, options_.cuda_stream);
  } catch (...) {
    abandon(lock);
    throw;
  }
  queue_.pop_front();
  ++cursor_.batch;
  lock.unlock();
  ++handed_out_;
  waited_ns_ += waiting.nanoseconds();
  return Batch{share_in_this_process(std::make_unique<const Batch::Lease>(ring_, index))};
}

Metrics Pipeline::metrics() const {
  const auto seconds = [](Index nanoseconds) { return static_cast<double>(std::max<Index>(nanoseconds, 0)) * 1e-9; };
  const AssemblyCounters counters = assembler_.counters();
  const DeviceTimes times = ring_->device->times();
  return {.batches = handed_out_,
          .wait_seconds = seconds(waited_ns_),
          .read_seconds = seconds(counters.read_ns),
          .decode_seconds = seconds(counters.decode_ns),
          .gather_seconds = seconds(counters.busy_ns - counters.read_ns - counters.decode_ns - counters.stalled_ns),
          .stalled_seconds = seconds(counters.stalled_ns),
          .read_bytes = counters.read_bytes,
          .decoded_bytes = counters.decoded_bytes,
          .gathered_bytes = counters.gathered_bytes,
          .timed_batches = times.batches,
          .copied_bytes = times.copied_bytes,
          .copy_seconds = times.copy_seconds,
          .kernel_seconds = times.kernel_seconds};
}

}  // namespace gridstream
