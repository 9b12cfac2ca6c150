#include "loader/stream/lookahead.hpp"

#include <algorithm>
#include <map>

#include "gpu/device.hpp"
#include "loader/sampling/planner/sample_cutout.hpp"

namespace gridstream {

Lookahead::Lookahead(const Sources& sources, BatchRequest first)
    : sources_(sources),
      batch_size_(sources.shuffle.ranks.batch),
      shape_(cutout_shape(sources.split.footprints, sources.split.anchors)),
      most_cutouts_(sources.shuffle.most_cutouts),
      memory_(sources.share),
      unpicked_(std::move(first)) {
  for (; most_cutouts_ > 0; most_cutouts_ /= 2) {
    auto memory = sources.engine.pool().reserve(most_cutouts_ * shape_.bookkeeping_bytes());
    if (!memory) continue;
    bookkeeping_.emplace(std::move(*memory));
    break;
  }
}

Lookahead::~Lookahead() {
  cancel();
  const MutexLock lock{mutex_};
  while (cuttings_ > 0) idle_.wait(mutex_);
}

void Lookahead::prepare(Index batch, Workers::Turn turn, Ready ready) {
  const MutexLock lock{mutex_};
  waiting_.emplace(batch, Waiting{turn, std::move(ready)});
  if (batch >= last_batch_) {
    last_batch_ = batch;
    last_turn_ = turn;
  }
  advance();
}

void Lookahead::release(Index batch) {
  const MutexLock lock{mutex_};
  const Range samples = samples_of_batch(batch);
  for (Index number = std::max(samples.begin, first_); number < std::min(samples.end, end()); ++number) {
    at(number).is_released = true;
    if (at(number).state != State::cutting) drop(number, State::left_out);
  }
  advance();
}

void Lookahead::cancel() {
  const MutexLock lock{mutex_};
  cancelled_ = true;
  stopper_.request_stop();
  advance();
}

void Lookahead::advance() {
  while (!upcoming_.empty() && upcoming_.front().is_released && upcoming_.front().state != State::cutting) {
    upcoming_.pop_front();
    ++first_;
  }
  room_ = std::clamp<Index>(memory_.fair_bytes() / shape_.cost_bytes(), 0, most_cutouts_);
  // Far enough to keep many threads busy, yet near enough that little is wasted if the program goes elsewhere. An idle
  // stream would only lose again what it cut ahead.
  const Index lead = memory_.is_idle() ? 0 : room_ / kLeadShare;
  try {
    notice_losses();
    // Again if need be, since a batch may find as it starts that another stream has taken its cutouts.
    do {
      while (!cancelled_ && cut_next_block(lead)) {
      }
      start_ready_batches();
    } while (!cancelled_ && notice_losses());
  } catch (const std::exception&) {
    cancelled_ = true;  // Whatever went wrong will go wrong again in the batch that it belongs to.
    start_ready_batches();
  }
}

void Lookahead::pick_until(Index number) {
  std::vector<Pick> picks;
  while (end() < number) {
    picks.resize(batch_size_);
    picker_.pick(sources_.split, sources_.shuffle, sources_.weights, unpicked_, picks);
    for (const Pick& pick : picks) upcoming_.push_back({pick, unpicked_.epoch});
    unpicked_ = unpicked_.next();
  }
}

/// False if there were none.
bool Lookahead::notice_losses() {
  const std::vector<Index> lost = memory_.take_lost();
  for (const Index number : lost) {
    if (number < first_ || at(number).state != State::cut) continue;
    drop(number, State::uncut);
    first_uncut_ = std::min(first_uncut_, number);
  }
  return !lost.empty();
}

/// Where another stream has some of the room that was planned, each block is cut in as many equal parts as make it fit.
/// With half the room, a stream then decodes twice as much.
Index Lookahead::reach() const {
  const ShufflePlan& plan = sources_.shuffle;
  const Index in_use =
      std::min(plan.working_bytes / (shape_.cost_bytes() + shape_.bookkeeping_bytes()), plan.most_cutouts);
  const Index parts = ceil_div(in_use - in_use / 8, std::max<Index>(room_, 1));
  return ceil_div(plan.reach, std::max<Index>(parts, 1));
}

/// Under `block`, the picks of a whole group of blocks count as one block, and are cut at once if they fit.
bool Lookahead::is_group_too_large() const {
  const ShufflePlan& plan = sources_.shuffle;
  return plan.shuffle.method == Shuffle::Method::block && sources_.split.sampler.anchors_per_point() == 1 &&
         plan.working_bytes / (shape_.cost_bytes() + shape_.bookkeeping_bytes()) > room_ + room_ / 8;
}

/// The blocks of a group that is too large are cut at different times. On average each is then half used up, so a cut
/// reaches twice as far. With 4 blocks and room for 100 samples, the first cuts reach 40, 80, 120 and 160 samples
/// ahead, and each later one 160.
Index Lookahead::staggered_reach(Index number) {
  const Shuffle& shuffle = sources_.shuffle.shuffle;
  // A round has a sample of each anchor of the group.
  const Index last = number + std::min(product({2, shuffle.mix, shuffle.block[0]}), room_ + 1);
  pick_until(last);
  std::map<Index, bool> is_cut;  // By each block's first anchor.
  for (Index other = number; other < last && at(other).pick.block == at(number).pick.block; ++other)
    is_cut.try_emplace(at(other).pick.anchors_nearby.begin, at(other).state != State::uncut);
  const Index cut = std::count_if(is_cut.begin(), is_cut.end(), [](const auto& block) { return block.second; });
  return std::max<Index>(2 * (room_ - batch_size_) * (cut + 1) / (std::ssize(is_cut) + 1), 1);
}

std::vector<Index> Lookahead::uncut_of_block(Index number) {
  const bool staggers = is_group_too_large();
  const Index last = number + (staggers ? staggered_reach(number) : reach());
  pick_until(last);
  const Upcoming& first = at(number);
  std::vector<Index> numbers;
  for (Index other = number; other < last; ++other) {
    const Upcoming& sample = at(other);
    if (sample.state != State::uncut || sample.epoch != first.epoch || sample.pick.block != first.pick.block) continue;
    if (!staggers || sample.pick.anchors_nearby.begin == first.pick.anchors_nearby.begin) numbers.push_back(other);
  }
  return numbers;
}

/// How many of a block's samples to cut, where not all fit and the earliest batch cannot go on without the first. Room
/// is left for that batch's samples of other blocks.
Index Lookahead::room_for_urgent(const std::vector<Index>& numbers) {
  const Range batch = samples_of_batch(numbers.front() / batch_size_);
  Index own = 0;
  Index others = 0;
  for (Index number = numbers.front(); number < batch.end; ++number) {
    if (at(number).state != State::uncut) continue;
    if (std::binary_search(numbers.begin(), numbers.end(), number)) {
      ++own;
    } else {
      ++others;
    }
  }
  const Index room = std::max<Index>(room_ - held_, 0);
  return std::min(std::max(room - others, own), room);
}

/// False if there is nothing to do until a batch is released.
bool Lookahead::cut_next_block(Index lead) {
  const Index limit = samples_of_batch(last_batch_).end + lead;
  pick_until(limit);
  first_uncut_ = std::max(first_uncut_, first_);
  while (first_uncut_ < limit && at(first_uncut_).state != State::uncut) ++first_uncut_;
  if (first_uncut_ >= limit) return false;

  std::vector<Index> numbers = uncut_of_block(first_uncut_);
  const Index batch = first_uncut_ / batch_size_;
  // No batch before it is left to free anything.
  const bool is_urgent = batch == first_ / batch_size_ && waiting_.contains(batch);
  if (held_ + std::ssize(numbers) > room_) {
    if (!is_urgent) return false;
    numbers.resize(std::min(room_for_urgent(numbers), std::ssize(numbers)));
  }
  Index given = 0;
  while (given < std::ssize(numbers) && give_memory(numbers[given])) ++given;
  if (given < std::ssize(numbers) && !is_urgent) {
    for (Index i = 0; i < given; ++i) drop(numbers[i], State::uncut);
    return false;
  }
  numbers.resize(given);
  if (numbers.empty()) {
    at(first_uncut_).state = State::left_out;
  } else {
    start_cutting(std::move(numbers));
  }
  return true;
}

bool Lookahead::give_memory(Index number) {
  std::byte* memory = memory_.add(number, shape_.size_bytes());
  if (memory == nullptr) return false;
  at(number).cutout.emplace(shape_, memory);
  ++held_;
  return true;
}

void Lookahead::drop(Index number, State state) {
  Upcoming& sample = at(number);
  if (sample.cutout) {
    memory_.remove(number);
    sample.cutout.reset();
    --held_;
  }
  sample.state = state;
}

Workers::Turn Lookahead::turn_of(Index number) const {
  const Index batch = number / batch_size_;
  const auto waiting = waiting_.find(batch);
  return waiting != waiting_.end() ? waiting->second.turn : last_turn_ + batch - last_batch_;
}

void Lookahead::start_cutting(std::vector<Index> numbers) {
  struct Work {
    std::vector<Index> numbers;
    std::vector<Upcoming*> samples;
    std::optional<Cutting> cutting;
  };
  const auto work = std::make_shared<Work>(Work{std::move(numbers)});
  for (const Index number : work->numbers) work->samples.push_back(&at(number));

  const auto list_chunks = [this, work](Index /*item*/) {
    std::vector<const Cutout*> cutouts;
    for (Upcoming* sample : work->samples) {
      place_cutout(*sample->cutout, sources_.split.footprints, sources_.split.anchors, sample->pick);
      cutouts.push_back(&*sample->cutout);
    }
    work->cutting.emplace(cutouts);
  };
  const std::stop_token stop = stopper_.get_token();
  const auto announce = [work](Index item, Needs& needs) { work->cutting->announce(item, needs); };
  const auto cut_chunk = [this, work](Index item) {
    const TraceRange range{"gridstream read and cut"};
    sources_.tally.count([&](WorkCounters& counters) { work->cutting->run(item, sources_.engine.pieces(), counters); });
  };
  const auto finish = [this, work, stop](const std::exception_ptr& error) {
    finish_cutting(work->numbers, error, stop);
  };
  const Workers::Turn turn = turn_of(work->numbers.front());
  ReadService& service = sources_.engine.service();
  const auto cut = [=, &service](const std::exception_ptr& error) {
    if (error) return finish(error);
    service.start({turn, {0, work->cutting->items()}, kHuge, announce, cut_chunk, finish, stop});
  };
  service.workers().start({.place = service.workers().place_in(turn), .body = list_chunks, .done = cut, .stop = stop});
  for (Upcoming* sample : work->samples) sample->state = State::cutting;
  ++cuttings_;
}

void Lookahead::finish_cutting(const std::vector<Index>& numbers, const std::exception_ptr& error,
                               const std::stop_token& stop) {
  const MutexLock lock{mutex_};
  // In an outage, each of the other cuttings would wait as long again.
  if (error && !stop.stop_requested() && sources_.shuffle.fetch_bytes > 0) std::exchange(stopper_, {}).request_stop();
  for (const Index number : numbers) {
    if (!error && !cancelled_ && !at(number).is_released) {
      at(number).state = State::cut;
      memory_.set_pinned(number, false);
    } else {
      drop(number, State::left_out);
    }
  }
  --cuttings_;
  advance();
  if (cuttings_ == 0) idle_.notify_all();
}

/// False, with nothing pinned, if some of its samples are still to be cut.
bool Lookahead::pin_batch(Index batch) {
  const Range samples = samples_of_batch(batch);
  if (samples.end > end()) return false;
  for (Index number = samples.begin; number < samples.end; ++number) {
    if (at(number).state == State::uncut || at(number).state == State::cutting) return false;
  }
  for (Index number = samples.begin; number < samples.end; ++number) {
    if (at(number).state == State::left_out || memory_.set_pinned(number, true)) continue;
    for (Index pinned = samples.begin; pinned < number; ++pinned) memory_.set_pinned(pinned, false);
    return false;
  }
  return true;
}

void Lookahead::start_ready_batches() {
  std::vector<const Cutout*> cutouts;
  for (auto entry = waiting_.begin(); entry != waiting_.end();) {
    const bool pinned = !cancelled_ && pin_batch(entry->first);
    if (!pinned && !cancelled_) {
      ++entry;
      continue;
    }
    cutouts.assign(batch_size_, nullptr);
    for (Index i = 0; pinned && i < batch_size_; ++i) {
      const Upcoming& sample = at(samples_of_batch(entry->first).begin + i);
      if (sample.cutout) cutouts[i] = &*sample.cutout;
    }
    entry->second.ready(cutouts);
    entry = waiting_.erase(entry);
  }
}

}  // namespace gridstream
