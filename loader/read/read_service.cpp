#include "loader/read/read_service.hpp"

#include <algorithm>

#include "core/threads/interruption.hpp"
#include "core/threads/reporter.hpp"
#include "storage/background.hpp"

namespace gridstream {
namespace {

/// Enough for 10 Gbit/s at a delay of 200 ms.
constexpr Index kMostExtraBytes = 256 * kMiB;
/// Of one errand's items: listed and not admitted; listed and not begun.
constexpr Index kMostListed = 16;
constexpr Index kMostUnbegun = 1024;
/// Fetches from a disk hold files open. This is about the most.
constexpr Index kMostFiles = 256;

/// Work that begins while the disk is quick. If the disk turns slow, the items that are left are started anew.
class QuickWork {
 public:
  QuickWork(ReadService& service, ReadWork work) : service_(service), work_(std::move(work)) {}

  static void start(ReadService& service, ReadWork work) {
    const auto own = std::make_shared<QuickWork>(service, std::move(work));
    service.workers().start(
        own->work_.turn, own->work_.count, own->work_.width, [own](Index item) { own->run(item); },
        [own](std::exception_ptr error) { own->end(std::move(error)); });
  }

 private:
  void run(Index item) {
    if (!service_.fetches_ahead()) return work_.body(item);
    const MutexLock lock{mutex_};
    left_.push_back(item);
  }

  void end(std::exception_ptr error) {
    const auto left = std::make_shared<std::vector<Index>>();
    if (const MutexLock lock{mutex_}; !error) left->swap(left_);
    if (left->empty()) return work_.done(std::move(error));
    std::sort(left->begin(), left->end());
    ReadWork rest = work_;
    rest.count = std::ssize(*left);
    rest.announce = [left, announce = work_.announce](Index i, Needs& needs) { announce((*left)[i], needs); };
    rest.body = [left, body = work_.body](Index i) { body((*left)[i]); };
    service_.start(std::move(rest));
  }

  ReadService& service_;
  const ReadWork work_;
  Mutex mutex_;  ///< Nothing is called under it.
  std::vector<Index> left_ GUARDED_BY(mutex_);
};

}  // namespace

/// The stored bytes of some neighbouring chunks. They take room until the last ticket that has them lets go.
///
/// Until it has arrived, `chunks` and `error` belong to its one running step, and `waiting` to the service's mutex.
struct ReadService::Fetch {
  Fetch(ReadService& owner, Source from, std::stop_token stopped_by)
      : service(owner), source(std::move(from)), stop(std::move(stopped_by)) {}
  Fetch(const Fetch&) = delete;
  Fetch& operator=(const Fetch&) = delete;

  ~Fetch() {
    chunks.reset();
    source = {};  // Before the service may end, so that no source outlives its dataset.
    service.forget(*this);
  }

  ReadService& service;
  Source source;
  const std::stop_token stop;
  std::vector<ChunkNeed> needs;
  std::vector<Needs::Key> shared_keys;
  Index size_bytes = 0;
  Index decoded_bytes = 0;
  std::vector<Workers::Place> waiting;
  std::atomic<bool> has_arrived = false;
  std::optional<ChunkFetch> chunks;  ///< Empty if it has failed.
  std::exception_ptr error;          ///< For the ticket that started it.
  Mutex decoding;                    ///< Held while `chunks` is used. Its holder waits for nothing but storage.
};

/// One item's needs, and the fetches for those in `window`. It belongs to the service's mutex until its item begins.
struct ReadService::Ticket {
  struct Place {
    std::shared_ptr<Fetch> fetch;
    bool is_own = false;
  };

  Errand& errand;
  Needs needs;
  std::vector<Place> places;  ///< For each need.
  Range window;
  Index held_bytes = 0;  ///< Of the needs in the window.
  Index arrived = 0;     ///< No need before this one is on its way.
};

/// A ReadWork under way. Its counts belong to the service's mutex, and `ready` <= `admitted` <= `listed`.
struct ReadService::Errand {
  ReadService& service;
  ReadWork work;
  Workers::Place place;
  std::stop_source stopper;
  std::map<Index, std::unique_ptr<Ticket>> tickets;  ///< Of the items that are listed and not begun.
  Index listed = 0;                                  ///< With those that are being listed.
  Index admitted = 0;
  Index ready = 0;
  Index begun = 0;
  Index listers = 0;
  Index users = 1;  ///< The workers' loop, and the listers. The last to leave ends it.
  std::exception_ptr error;
  std::optional<std::stop_callback<std::function<void()>>> on_stop;

  [[nodiscard]] bool may_list() const {
    return listed < std::min({work.count, admitted + kMostListed, begun + kMostUnbegun}) && !stopper.stop_requested();
  }
};

thread_local ReadService::Ticket* ReadService::running = nullptr;

ReadService::ExtraRoom::ExtraRoom(ReadService& service, Pool& pool, Index size_bytes)
    : service_(service),
      size_bytes_(std::clamp<Index>(size_bytes, 0, kMostExtraBytes)),
      memory_(pool.reserve(size_bytes_)) {
  const MutexLock lock{service_.mutex_};
  if (memory_) service_.room_bytes_ += size_bytes_;
}

ReadService::ExtraRoom::~ExtraRoom() {
  const MutexLock lock{service_.mutex_};
  if (!memory_) return;
  service_.room_bytes_ -= size_bytes_;
  if (service_.used_bytes_ > service_.room_bytes_) service_.lapsed_.push_back(std::move(*memory_));
}

ReadService::ReadService(ChunkReader& reader, Index threads, Index room_bytes, bool has_remote_sources)
    : reader_(reader),
      threads_(threads),
      has_remote_sources_(has_remote_sources),
      workers_(threads),
      room_bytes_(room_bytes) {}

ReadService::~ReadService() {
  const MutexLock lock{mutex_};
  while (used_bytes_ > 0) changed_.wait(mutex_);
}

void ReadService::start(ReadWork work) {
  if (!work.announce || work.count == 0)
    return workers_.start(work.turn, work.count, work.width, std::move(work.body), std::move(work.done));
  if (!fetches_ahead()) return QuickWork::start(*this, std::move(work));
  const Workers::Place place = workers_.place_in(work.turn);
  std::unique_ptr<Errand> owned{new Errand{*this, std::move(work), place}};
  Errand& errand = *owned;
  // Its next item then begins at once, and throws.
  errand.on_stop.emplace(errand.work.stop, [this, &errand] {
    errand.stopper.request_stop();
    workers_.allow(errand.place, errand.work.count);
  });
  const auto end = [this, &errand](std::exception_ptr error) {
    errand.error = std::move(error);
    errand.stopper.request_stop();
    leave(errand);
  };
  const MutexLock lock{mutex_};
  add_lister(errand);
  errands_.emplace(place, std::move(owned));
  workers_.start(
      place, errand.work.count, 0, errand.work.width, [this, &errand](Index item) { run_item(errand, item); }, end);
  if (errand.stopper.stop_requested()) workers_.allow(place, errand.work.count);
}

void ReadService::add_lister(Errand& errand) {
  if (errand.listers >= listers_ || !errand.may_list()) return;
  start_on_lookup_thread([this, &errand] {
    list_items(errand);
    leave(errand);
  });
  ++errand.listers;
  ++errand.users;
}

void ReadService::list_items(Errand& errand) {
  constexpr Index kWaitNs = 500'000;
  const Interruptible stoppable = interruptible_by(errand.stopper.get_token());
  const MutexLock lock{mutex_};
  while (errand.may_list()) {
    const Index item = errand.listed++;
    add_lister(errand);
    std::unique_ptr<Ticket> ticket;
    Index nanoseconds = 0;
    {
      const MutexUnlock unlocked{mutex_};
      ticket = std::make_unique<Ticket>(Ticket{errand, Needs{reader_.pace().is_slow()}});
      const Stopwatch clock;
      try {
        errand.work.announce(item, ticket->needs);
      } catch (...) {  // NOLINT(bugprone-empty-catch): the item's body meets the error, in its turn
      }
      nanoseconds = clock.nanoseconds();
      ticket->places.resize(ticket->needs.entries().size());
    }
    listers_ = std::clamp<Index>(listers_ + (nanoseconds > kWaitNs ? 4 : -1), 1, kMostListed);
    errand.tickets.emplace(item, std::move(ticket));
    if (item == errand.admitted) unadmitted_.insert(errand.place);
    admit();
  }
  --errand.listers;
}

Index ReadService::window_bytes() const {
  constexpr Index kUsualBytes = 16 * kMiB;
  return std::max(room_bytes_ / (2 * threads_), std::min(room_bytes_ / 4, kUsualBytes));
}

Index ReadService::charge(const Ticket& ticket, Index entry) const {
  const Needs::Entry& own = ticket.needs.entries()[entry];
  const Source& source = *own.need.source;
  const bool has_same_file = entry > 0 && ticket.needs.entries()[entry - 1].need.source == &source &&
                             !source.layout->scheme->traits().has_object_per_chunk;
  return has_same_file || source.file->is_remote() ? own.size_bytes
                                                   : std::max(own.size_bytes, room_bytes_ / kMostFiles);
}

/// A quarter of the room is left for the windows that move on.
void ReadService::admit() {
  while (!unadmitted_.empty()) {
    Errand& errand = *errands_.at(*unadmitted_.begin());
    Ticket& ticket = *errand.tickets.at(errand.admitted);
    if (!ticket.places.empty() && admitted_ >= threads_) {
      const Index size_bytes = std::max(std::min(ticket.needs.size_bytes(), window_bytes()), charge(ticket, 0));
      if (used_bytes_ + size_bytes > room_bytes_ - room_bytes_ / 4) return;
    }
    extend(ticket);
    ++admitted_;
    if (!errand.tickets.contains(++errand.admitted)) unadmitted_.erase(errand.place);
    allow_ready(errand);
    add_lister(errand);
  }
}

/// Starts to fetch as many more of a ticket's needs as its window and the room allow.
void ReadService::extend(Ticket& ticket) {
  std::vector<std::shared_ptr<Fetch>> fresh;
  for (Index& next = ticket.window.end; next < std::ssize(ticket.places); ++next) {
    const Needs::Entry& entry = ticket.needs.entries()[next];
    if (ticket.held_bytes > 0 && ticket.held_bytes + entry.size_bytes > window_bytes()) break;
    Ticket::Place& place = ticket.places[next];
    bool is_at_hand = entry.is_at_hand && entry.is_at_hand();
    if (const auto known = entry.is_at_hand && !is_at_hand ? shared_.find(entry.key()) : shared_.end();
        known != shared_.end()) {
      place.fetch = known->second.lock();
      is_at_hand = !place.fetch && entry.is_at_hand();  // Its last user may just have decoded it, and let go.
    }
    if (const Index size_bytes = charge(ticket, next); !place.fetch && !is_at_hand && size_bytes <= room_bytes_) {
      if (used_bytes_ + size_bytes > room_bytes_) break;
      if (fresh.empty() || !goes_with(fresh.back()->needs.back(), fresh.back()->decoded_bytes, entry.need))
        fresh.push_back(std::make_shared<Fetch>(*this, *entry.need.source, ticket.errand.stopper.get_token()));
      place = {fresh.back(), true};
      place.fetch->needs.push_back(entry.need);
      place.fetch->decoded_bytes += entry.need.bytes.size();
      place.fetch->size_bytes += size_bytes;
      used_bytes_ += size_bytes;
      if (entry.is_at_hand) shared_[place.fetch->shared_keys.emplace_back(entry.key())] = place.fetch;
    }
    if (place.fetch) ticket.held_bytes += entry.size_bytes;
  }
  for (std::shared_ptr<Fetch>& fetch : fresh) start_on_lookup_thread([this, own = std::move(fetch)] { step(own); });
}

void ReadService::allow_ready(Errand& errand) {
  const Index before = errand.ready;
  for (; errand.ready < errand.admitted; ++errand.ready) {
    Ticket& ticket = *errand.tickets.at(errand.ready);
    const auto is_on_its_way = [](const Ticket::Place& place) { return place.fetch && !place.fetch->has_arrived; };
    while (ticket.arrived < ticket.window.end && !is_on_its_way(ticket.places[ticket.arrived])) ++ticket.arrived;
    if (ticket.arrived == ticket.window.end) continue;
    std::vector<Workers::Place>& waiting = ticket.places[ticket.arrived].fetch->waiting;
    if (std::find(waiting.begin(), waiting.end(), errand.place) == waiting.end()) waiting.push_back(errand.place);
    break;
  }
  if (errand.ready > before) workers_.allow(errand.place, errand.ready);
}

/// Starts a fetch's next round of requests, or tells that it has arrived.
void ReadService::step(const std::shared_ptr<Fetch>& fetch) {
  try {
    const Interruptible stoppable = interruptible_by(fetch->stop);
    Interruptible::poll();
    if (!fetch->chunks) fetch->chunks.emplace(reader_, fetch->source, std::move(fetch->needs));
    // The round's callback may be destroyed late, on storage's own thread, so it keeps no hold once it has run.
    const auto hold = std::make_shared<std::shared_ptr<Fetch>>(fetch);
    const WhenDone go_on = [this, hold](std::exception_ptr error) {
      (*hold)->error = std::move(error);
      start_on_lookup_thread([this, own = std::move(*hold)] { step(own); });
    };
    if (!fetch->error && fetch->chunks->start_round(fetch->stop, go_on)) return;
  } catch (...) {
    fetch->error = std::current_exception();
  }
  if (fetch->error) fetch->chunks.reset();
  const MutexLock lock{mutex_};
  fetch->has_arrived = true;
  // A later item must not take over a failure, which may have passed.
  for (Index i = 0; fetch->error && i < std::ssize(fetch->shared_keys); ++i) shared_.erase(fetch->shared_keys[i]);
  for (const Workers::Place& place : fetch->waiting) {
    if (const auto errand = errands_.find(place); errand != errands_.end()) allow_ready(*errand->second);
  }
  changed_.notify_all();
}

void ReadService::forget(const Fetch& fetch) {
  const MutexLock lock{mutex_};
  for (const Needs::Key& key : fetch.shared_keys) {
    if (const auto known = shared_.find(key); known != shared_.end() && known->second.expired()) shared_.erase(known);
  }
  used_bytes_ -= fetch.size_bytes;
  if (used_bytes_ <= room_bytes_) lapsed_.clear();
  admit();
  if (used_bytes_ == 0) changed_.notify_all();
}

void ReadService::run_item(Errand& errand, Index item) {
  if (errand.stopper.stop_requested()) std::rethrow_exception(interruption());
  const auto end_item = [this](Ticket* ticket) {
    running = nullptr;
    delete ticket;
    const MutexLock lock{mutex_};
    --admitted_;
    admit();
  };
  std::unique_ptr<Ticket, decltype(end_item)> ticket{nullptr, end_item};
  {
    const MutexLock lock{mutex_};
    ticket.reset(errand.tickets.extract(item).mapped().release());
    ++errand.begun;
    add_lister(errand);
  }
  running = ticket.get();
  errand.work.body(item);
}

/// Null if the item must read that need for itself.
std::shared_ptr<ReadService::Fetch> ReadService::wait_for(Ticket& ticket, Index entry) {
  if (entry >= ticket.window.begin && ticket.window.end < std::ssize(ticket.places)) {
    for (Index& first = ticket.window.begin; first < entry; ++first) {
      if (std::exchange(ticket.places[first].fetch, nullptr))
        ticket.held_bytes -= ticket.needs.entries()[first].size_bytes;
    }
    ticket.window.end = std::max(ticket.window.end, entry);
    const MutexLock lock{mutex_};
    if (ticket.held_bytes <= window_bytes() / 2) extend(ticket);  // Many at once, so that their ranges are joined.
  }
  std::shared_ptr<Fetch> fetch = ticket.places[entry].fetch;
  if (!fetch || fetch->has_arrived) return fetch;
  while (true) {
    Interruptible::poll();
    const MutexLock lock{mutex_};
    if (changed_.wait_for(mutex_, kPollInterval, [&] { return fetch->has_arrived.load(); })) return fetch;
  }
}

bool ReadService::is_announced(const Source& source, const Position& chunk, Index offset) {
  return running != nullptr && running->needs.find(source, chunk, offset);
}

bool ReadService::with_fetched(const Source& source, const Position& chunk, Index offset, ReadCounters& counters,
                               FunctionRef<void(ArrayReader&)> use) {
  const std::optional<Index> entry = running != nullptr ? running->needs.find(source, chunk, offset) : std::nullopt;
  if (!entry) return false;
  const Stopwatch waited;
  const std::shared_ptr<Fetch> fetch = running->errand.service.wait_for(*running, *entry);
  if (!fetch) return false;
  const MutexLock lock{fetch->decoding};
  counters.stalled_ns += waited.nanoseconds();
  if (fetch->chunks) {
    use(fetch->chunks->array());
    counters.add(std::exchange(fetch->chunks->array().counters(), {}));
    return true;
  }
  // In an outage, asking again would wait as long again. But damage may lie in another of the fetch's chunks.
  try {
    if (running->places[*entry].is_own && fetch->error) std::rethrow_exception(std::exchange(fetch->error, nullptr));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_data) throw;
  }
  return false;
}

void ReadService::leave(Errand& errand) {
  std::unique_ptr<Errand> ended;
  {
    const MutexLock lock{mutex_};
    if (--errand.users > 0) return;
    ended = std::move(errands_.extract(errand.place).mapped());
    unadmitted_.erase(errand.place);
    admitted_ -= errand.admitted - errand.begun;
    admit();
  }
  const Workers::Done done = std::move(ended->work.done);
  std::exception_ptr error = std::move(ended->error);
  ended.reset();
  done(std::move(error));  // After which this may be gone.
}

}  // namespace gridstream
