#include "loader/stream/pipeline.hpp"

#include "config/values.hpp"
#include "core/fail.hpp"
#include "loader/sampling/planner/split_shuffle.hpp"
#include "loader/sampling/planner/spread.hpp"

namespace gridstream {
namespace {

/// Empty for an order without blocks, and where cutouts would decode more than pieces in half their room.
std::optional<ShufflePlan> held_as_cutouts(const Plan& plan, const SplitPlan& split, const ShufflePlan& own) {
  const Shuffle::Method method = own.shuffle.method;
  if (method == Shuffle::Method::full || method == Shuffle::Method::none || method == Shuffle::Method::local)
    return std::nullopt;
  ShuffleRoom room = room_for(plan, split, own.ranks.count);
  room.pool_bytes = (room.pool_bytes + room.least_pool_bytes) / 2;
  const PlanCosts costs{samples_of(split), room};
  if (costs.most_cutouts() < 4 * own.ranks.batch) return std::nullopt;
  const BlockCost block = costs.reads(Holding::cutouts).of_block(split.sampler.order_plan(own.shuffle).block);
  const ShufflePlan cutouts = costs.plan(own.shuffle, Holding::cutouts, block);
  if (cutouts.decoded_bytes > costs.reads(Holding::pieces).of_lone_sample().bytes / 2) return std::nullopt;
  return costs.with_fetching(cutouts);
}

void for_each_window_of(const SplitPlan& split, const Pick& pick, FunctionRef<void(const MapWindow&)> visit) {
  std::vector<Range> steps_to_keep;
  for (Index field = 0; field < std::ssize(split.footprints); ++field) {
    const Footprint& footprint = split.footprints[field];
    split.anchors.steps_in_use(pick.anchors_nearby, field, steps_to_keep);
    for (Index time = 0; time < footprint.field().times(); ++time) {
      for (Index channel = 0; channel < footprint.field().channels(); ++channel) {
        MapWindow window =
            footprint.window(pick, split.anchors.step(pick.anchor, field, time), channel, split.fields[field].strides);
        window.steps_to_keep = steps_to_keep;
        for_each_stored_window(footprint, window, visit);
      }
    }
  }
}

}  // namespace

Pipeline::Pipeline(Engine& engine, const Plan& plan, const Calibration& calibration, std::shared_ptr<Ring> ring,
                   const StreamOptions& options)
    : engine_(engine),
      plan_(plan),
      split_(plan.splits[ring->split]),
      ring_(std::move(ring)),
      options_(options),
      calibration_(calibration),
      weights_(calibration.weights ? &*calibration.weights : nullptr),
      shuffle_(options.world == 1 || !split_.given.empty()
                   ? split_.shuffle
                   : shuffle_for(plan, split_, split_.spec->shuffle, options.world)),
      assembler_({engine, split_, shuffle_, calibration, tally_}, *ring_),
      cursor_{.shuffle = shuffle_.shuffle, .shuffle_ranks = knows_ranks(shuffle_.shuffle.method) ? options.world : 1},
      batches_(batches(cursor_)) {
  if (shuffle_.shuffle != split_.shuffle.shuffle) note_shortfalls(plan, split_, shuffle_, engine.reporter());
  ring_->rank = options.rank;
  ring_->world = options.world;
  ring_->on_free = [this]() REQUIRES(ring_->mutex) { fill_free_slots(); };
}

Pipeline::~Pipeline() {
  const MutexLock lock{ring_->mutex};
  abandon();
  ring_->on_free = nullptr;
}

std::shared_ptr<const Schedule> Pipeline::schedule_for(const Cursor& cursor) const {
  return std::make_shared<const Schedule>(split_.samples(), plan_.batch, split_.pads(), cursor.earlier, options_.world);
}

void Pipeline::abandon() {
  upcoming_.reset();
  stopper_.request_stop();
  if (lookahead_) lookahead_->cancel();
  for (; !queue_.empty(); queue_.pop_front()) {
    const Index slot = queue_.front();
    while (!ring_->outcomes[slot].done) ring_->changed.wait(ring_->mutex);
    ring_->free.push_back(slot);
  }
  while (loading_ > 0) ring_->changed.wait(ring_->mutex);
  const MutexUnlock unlocked{ring_->mutex};  // This waits for workers, which dropping a batch must not.
  lookahead_.reset();
  share_.reset();
  stopper_ = {};
}

void Pipeline::seek(const Cursor& cursor) {
  const bool runs_on = cursor_.batch == batches_ && cursor == cursor_.start_of(cursor_.epoch + 1);
  {
    const MutexLock lock{ring_->mutex};
    if (!runs_on && cursor != cursor_) abandon();
    last_epoch_ = cursor.epoch + 1;
  }
  if (cursor.has_nominal_weights != cursor_.has_nominal_weights)
    weights_ = &(cursor.has_nominal_weights ? calibration_.nominal_weights : calibration_.weights).value();
  const bool keeps_plan = cursor.start_of(0) == cursor_.start_of(0);
  cursor_ = cursor;
  batches_ = batches(cursor);
  if (!keeps_plan && split_.given.empty()) replan(cursor);
}

/// A saved state brings its own order. How its cells are held follows from the room that there is now.
void Pipeline::replan(const Cursor& cursor) {
  constexpr double kMuchPoorer = 0.5;
  const ShufflePlan own = std::exchange(shuffle_, shuffle_for(plan_, split_, cursor.shuffle, options_.world));
  as_pieces_.reset();
  if (knows_ranks(cursor.shuffle.method)) shuffle_.ranks.count = cursor.shuffle_ranks;
  note_shortfalls(plan_, split_, shuffle_, engine_.reporter());
  const SplitSamples samples = samples_of(split_);
  const double saved_spread = spread_of(shuffle_.shuffle, samples, shuffle_.ranks, kFewRuns);
  const double own_spread = spread_of(own.shuffle, samples, own.ranks, kFewRuns);
  if (split_.sampler.is_tiled() || saved_spread >= kMuchPoorer * own_spread) return;
  engine_.reporter().note(fmt::format(
      "split '{}' goes on with its saved shuffle, {}, at a spread of {:.2g}; for {:.2g}, begin an epoch on a "
      "stream that has not been restored",
      split_.spec->name, format_shuffle(shuffle_.shuffle), saved_spread, own_spread));
}

/// Pieces that miss their room by half miss at every other read, while cutouts only decode twice as much. So a stream
/// that keeps taking turns with another goes over to cutouts, and comes back when it has its room again.
void Pipeline::hold_as_room_allows() {
  constexpr Index kTurnsToBeSure = 4;
  const ShufflePlan& own = as_pieces_ ? *as_pieces_ : shuffle_;
  if (!share_ || own.holding != Holding::pieces || own.all_fits || !split_.given.empty()) return;
  const Index fair_bytes = share_->fair_bytes();
  const auto most_of = [](Index size_bytes) { return size_bytes - size_bytes / 8; };
  const bool has_room = fair_bytes >= most_of(engine_.pool().spare_bytes()) ||
                        fair_bytes + plan_.memory.sizes.least_bytes / 2 >= most_of(own.working_bytes);
  // Since its last batch, this stream has taken one turn here, and one to fill the slot that came free.
  const Workers::Turn turn = engine_.workers().next_turn();
  const bool other_ran = turn - std::exchange(last_turn_, turn) > 2;
  crowded_turns_ = has_room ? 0 : crowded_turns_ + (other_ran ? 1 : 0);
  if (as_pieces_ ? !has_room : crowded_turns_ != kTurnsToBeSure || !other_ran) return;
  std::optional<ShufflePlan> next = as_pieces_ ? as_pieces_ : held_as_cutouts(plan_, split_, shuffle_);
  if (!next) return;
  {
    const MutexLock lock{ring_->mutex};
    abandon();
  }
  as_pieces_ = as_pieces_ ? std::nullopt : std::optional{shuffle_};
  shuffle_ = *next;
}

void Pipeline::begin_at_cursor() {
  const BatchRequest first{cursor_.epoch, cursor_.batch, options_.rank, schedule_for(cursor_), schedule_for({})};
  {
    const MutexUnlock unlocked{ring_->mutex};  // Reservations may wait for workers.
    const bool has_cutouts = shuffle_.holding == Holding::cutouts;
    const bool has_pieces = shuffle_.holding == Holding::pieces;
    const Index wanted_bytes = has_cutouts ? shuffle_.room_bytes : has_pieces ? shuffle_.working_bytes : 0;
    share_.emplace(engine_.pool(), wanted_bytes, has_cutouts ? std::optional{shuffle_.fetch_bytes} : std::nullopt);
    if (has_cutouts)
      lookahead_.emplace(Lookahead::Sources{engine_, split_, shuffle_, weights_, tally_, *share_}, first);
  }
  upcoming_ = first;
  started_ = loaded_ = 0;
}

void Pipeline::fill_free_slots() {
  while (upcoming_ && !ring_->free.empty() && upcoming_->epoch <= last_epoch_) {
    queue_.push_back(ring_->free.back());
    ring_->free.pop_back();
    start(queue_.back(), std::exchange(*upcoming_, upcoming_->next()));
  }
}

void Pipeline::start(Index index, const BatchRequest& request) {
  Slot& slot = ring_->slots[index];
  ring_->outcomes[index] = {.done = false};
  const Workers::Turn turn = engine_.workers().next_turn();
  const Index number = started_++;
  const Range ahead = batches_to_load(number, request);
  const auto choose = [this, &slot, index, request, turn, ahead](Index /*item*/) {
    share_->note_batch(split_.slot_bytes);
    slot.waited_for_gpu = ring_->device->begin(index);
    slot.picker.pick(split_, shuffle_, weights_, request, slot.picks);
    assembler_.describe(index);
    for (Index i = ahead.begin; i < ahead.end; ++i) load_pieces(request, i, turn, slot.picker);
  };
  const auto go_on = [this, &slot, index, turn, number](std::exception_ptr error) {
    if (error) return finish(index, std::move(error));
    slot.cutouts.clear();
    if (!lookahead_) return fill(index, number, turn);
    lookahead_->prepare(number, turn, [this, &slot, index, number, turn](std::span<const Cutout* const> cutouts) {
      slot.cutouts.assign(cutouts.begin(), cutouts.end());
      fill(index, number, turn);
    });
  };
  engine_.workers().start(
      {.place = engine_.workers().place_in(turn), .body = choose, .done = go_on, .stop = stopper_.get_token()});
}

/// In time order, a ring's worth of tiles often lies in one map, so the ring alone would keep one read in flight. From
/// slow storage, pieces are therefore loaded long before their batch has a slot. Returns the batches whose time has
/// come, counted from batch `number`.
Range Pipeline::batches_to_load(Index number, const BatchRequest& request) {
  constexpr Index kMostBatches = 64;
  // The service lists each map of these batches in about 300 bytes, which lie outside the budget.
  constexpr Index kMostMaps = 32'768;
  if (shuffle_.shuffle.method != Shuffle::Method::none || shuffle_.holding != Holding::pieces ||
      !split_.given.empty() || !engine_.service().fetches_ahead())
    return {};
  const double batch_bytes = std::max(shuffle_.reading.bytes, 1.0) * static_cast<double>(plan_.batch);
  Index batch_maps = 0;
  for (const Footprint& footprint : split_.footprints)
    batch_maps += plan_.batch * footprint.field().times() * footprint.field().channels();
  const Index room = plan_.memory.pool_bytes - plan_.memory.sizes.least_bytes;
  const Index unplanned_bytes = std::clamp<Index>(room - shuffle_.working_bytes, 0, room / 2);
  const Index lead = std::min({static_cast<Index>(static_cast<double>(unplanned_bytes) / 2 / batch_bytes), kMostBatches,
                               kMostMaps / std::max<Index>(batch_maps, 1)});
  const Index first = std::max(loaded_, number + 1);
  loaded_ = std::max(first, number + std::min(lead + 1, request.schedule->batches() - request.batch));
  return {first - number, loaded_ - number};
}

/// It only saves time, so it drops its errors.
void Pipeline::load_pieces(BatchRequest request, Index ahead, Workers::Turn turn, Picker& picker) {
  request.batch += ahead;
  const auto picks = std::make_shared<std::vector<Pick>>(plan_.batch);
  picker.pick(split_, shuffle_, weights_, request, *picks);
  const auto list = [this, picks](Index sample, Needs& needs) {
    for_each_window_of(split_, (*picks)[sample],
                       [&](const MapWindow& window) { announce(engine_.pieces(), window, needs); });
  };
  const auto load = [this, picks](Index sample) {
    tally_.count([&](WorkCounters& counters) {
      for_each_window_of(split_, (*picks)[sample], [&](const MapWindow& window) {
        gather(engine_.pieces(), window, false, counters, [](const Rect& /*rect*/) {});
      });
    });
  };
  const auto done = [this](const std::exception_ptr& /*error*/) {
    const MutexLock lock{ring_->mutex};
    --loading_;
    ring_->changed.notify_all();
  };
  engine_.service().start({turn + ahead, {0, plan_.batch}, kHuge, list, load, done, stopper_.get_token()});
  const MutexLock lock{ring_->mutex};
  ++loading_;  // Perhaps after `done`, but before the batch that called this is finished, which abandon() awaits first.
}

void Pipeline::fill(Index index, Index number, Workers::Turn turn) {
  const WorkItems& items = assembler_.items();
  const auto announce = [this, index, &items](Index item, Needs& needs) {
    assembler_.announce(index, items[item], needs);
  };
  const auto fill_item = [this, index, &items](Index item) { assembler_.fill(index, items[item]); };
  const auto done = [this, index, number](std::exception_ptr error) {
    if (lookahead_) lookahead_->release(number);
    finish(index, std::move(error));
  };
  engine_.service().start({.turn = turn,
                           .items = {0, items.size()},
                           .announce = announce,
                           .body = fill_item,
                           .done = done,
                           .stop = stopper_.get_token(),
                           .announce_waits = shuffle_.holding == Holding::disk});
}

void Pipeline::finish(Index index, std::exception_ptr error) {
  try {
    if (!error && !stopper_.stop_requested()) ring_->device->submit(index);
  } catch (...) {
    error = std::current_exception();
  }
  const MutexLock lock{ring_->mutex};
  ring_->outcomes[index] = {.done = true, .error = std::move(error)};
  ring_->changed.notify_all();
}

std::optional<Batch> Pipeline::next() {
  require_unforked();
  engine_.reporter().poll();
  if (const std::string trouble = engine_.disk_pool() != nullptr ? engine_.disk_pool()->take_trouble() : "";
      !trouble.empty())
    engine_.reporter().note("the disk pool cannot take more tiles, which only costs time: " + trouble);
  const TraceRange range{"gridstream wait"};
  ring_->reclaim_slots();  // This waits for the program's own work, not for data.
  const Stopwatch waiting;
  if (cursor_.batch == batches_) return std::nullopt;
  hold_as_room_allows();
  const Index index = lend_next_slot();
  ++cursor_.batch;
  ++handed_out_;
  // A host that has run a ring ahead waits for the work that it has queued on the GPU, and the GPU lacks no data.
  if (!ring_->slots[index].waited_for_gpu) waited_ns_ += waiting.nanoseconds();
  return Batch{share_in_this_process(std::make_unique<const Batch::Lease>(ring_, index))};
}

Index Pipeline::lend_next_slot() {
  const MutexLock lock{ring_->mutex};
  if (!upcoming_) begin_at_cursor();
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
  const Index index = queue_.front();
  Ring::Outcome& outcome = ring_->outcomes[index];
  while (!ring_->changed.wait_for(ring_->mutex, kPollInterval, [&] { return outcome.done; })) {
    const MutexUnlock unlocked{ring_->mutex};  // The hook may need a lock whose holder is dropping a batch.
    engine_.reporter().poll();
  }
  try {
    if (outcome.error) std::rethrow_exception(std::exchange(outcome.error, nullptr));
    ring_->device->lend(index, options_.cuda_stream);
  } catch (...) {
    abandon();
    throw;
  }
  queue_.pop_front();
  return index;
}

Metrics Pipeline::metrics() const {
  const auto seconds = [](Index nanoseconds) { return static_cast<double>(std::max<Index>(nanoseconds, 0)) * 1e-9; };
  const WorkCounters counters = tally_.totals();
  const DeviceTimes times = ring_->device->times();
  return {.batches = handed_out_,
          .wait_seconds = seconds(waited_ns_),
          .read_seconds = seconds(counters.read_ns + counters.fetch_ns),
          .decode_seconds = seconds(counters.decode_ns),
          .gather_seconds = seconds(counters.busy_ns - counters.read_ns - counters.decode_ns - counters.stalled_ns),
          .stalled_seconds = seconds(counters.stalled_ns),
          .read_bytes = counters.read_bytes,
          .decoded_bytes = counters.decoded_bytes,
          .gathered_bytes = counters.gathered_bytes,
          .timed_batches = times.batches,
          .copied_bytes = times.copied_bytes,
          .copy_seconds = times.copy_seconds,
          .kernel_seconds = times.kernel_seconds,
          .disk_read_bytes = counters.disk_read_bytes,
          .disk_written_bytes = counters.disk_written_bytes};
}

}  // namespace gridstream
