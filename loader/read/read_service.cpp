#include "loader/read/read_service.hpp"

#include <algorithm>

#include "core/threads/interruption.hpp"
#include "core/threads/reporter.hpp"
#include "storage/background.hpp"
#include "storage/http/client.hpp"

namespace gridstream {
namespace {

/// Of one errand's items: listed and not admitted; listed and not begun.
constexpr Index kMostListed = 16;
constexpr Index kMostUnbegun = 1024;
/// Smaller buffers come from malloc, which keeps its own spares. Larger ones are multiples of this.
constexpr Index kLeastSpareBytes = 32 * kKiB;

/// Work for other threads that this thread has decided on under the service's mutex.
struct Decided {
  void (*start)(std::function<void()>);
  std::function<void()> work;
};
thread_local std::vector<Decided> decided;

/// To wake a thread takes longer than all else that is done under the mutex. So each scope that may admit or list more
/// has one of these, which outlives its lock. The work keeps its errand, and so the service, alive.
struct StartsDecided {
  ~StartsDecided() { now(); }

  static void now() {
    for (const Decided& one : std::exchange(decided, {})) {
      try {
        one.start(one.work);
      } catch (const std::system_error&) {
        one.work();  // A limit on processes has left no thread for it.
      }
    }
  }
};

}  // namespace

/// The stored bytes of some neighbouring chunks. They take room until the last ticket that has them lets go.
///
/// Until it has arrived, `buffers`, `chunks` and `error` belong to its one running step, and `waiting` to the service's
/// mutex.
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
  std::atomic<bool> has_failed = false;
  std::vector<Buffer> buffers;
  std::optional<ChunkFetch> chunks;  ///< Empty if it has failed.
  std::exception_ptr error;          ///< For the ticket that started it.
  Mutex decoding;                    ///< Held while `chunks` is used. Its holder waits for nothing but storage.
};

/// One item's needs, and the fetches for those in `window`. It belongs in turn to its lister, to launch(), to the
/// service's mutex once it is launched, and to its item.
struct ReadService::Ticket {
  struct Place {
    std::shared_ptr<Fetch> fetch;
    bool is_own = false;
  };

  Errand& errand;
  Needs needs;
  std::vector<Place> places;  ///< For each need.
  Range window;
  Index held_bytes = 0;      ///< Of the needs in the window.
  Index most_bytes = 0;      ///< That the window may hold, unless one need is larger.
  bool is_launched = false;  ///< Always under the service's mutex.
  Index arrived = 0;         ///< No need before this one is on its way.
};

/// A ReadWork under way. Its counts belong to the service's mutex, and `ready` <= `admitted` <= `listed`.
struct ReadService::Errand {
  ReadService& service;
  ReadWork work;
  Workers::Place place;
  std::stop_source stopper;
  std::map<Index, std::unique_ptr<Ticket>> tickets;  ///< Of the items that are listed and not begun.
  Index listed = work.first;                         ///< With those that are being listed.
  Index admitted = work.first;
  Index ready = work.first;
  Index begun = work.first;
  Index listers = 0;
  Index users = 1;  ///< The workers' loop, the listers and the launches. The last to leave ends it.
  std::exception_ptr error;
  std::optional<std::stop_callback<std::function<void()>>> on_stop;

  [[nodiscard]] bool may_list() const {
    return listed < std::min({work.count, admitted + kMostListed, begun + kMostUnbegun}) && !stopper.stop_requested();
  }
};

thread_local ReadService::Ticket* ReadService::running = nullptr;

ReadService::ExtraRoom::ExtraRoom(ReadService& service, Pool& pool, Index size_bytes)
    : service_(service),
      size_bytes_(std::clamp<Index>(size_bytes, 0, http::kMostBytesInFlight)),
      memory_(pool.reserve(size_bytes_)) {
  const MutexLock lock{service_.mutex_};
  if (memory_) service_.room_bytes_ += size_bytes_;
}

ReadService::ExtraRoom::~ExtraRoom() {
  std::vector<Buffer> dropped;
  const MutexLock lock{service_.mutex_};
  if (!memory_) return;
  service_.room_bytes_ -= size_bytes_;
  service_.drop_spares(dropped);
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
  const Range items{work.first, work.count};
  if (work.announce && items.size() > 0 && fetches_ahead()) return start_errand(std::move(work));
  // If the disk turns slow meanwhile, the items that are left are started anew.
  const auto own = std::make_shared<ReadWork>(std::move(work));
  own->first = items.end;
  const auto has_turned_slow = [this, own](Index item) {
    if (own->announce && fetches_ahead()) own->first = item;
    return own->first == item;
  };
  const auto end = [this, own](std::exception_ptr error) {
    if (error || own->first == own->count) return own->done(std::move(error));
    start(std::move(*own));
  };
  workers_.start(workers_.place_in(own->turn), items, items.end, own->width, own->body, end, has_turned_slow);
}

void ReadService::start_errand(ReadWork work) {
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
  const StartsDecided starts;
  const MutexLock lock{mutex_};
  add_lister(errand);
  errands_.emplace(place, std::move(owned));
  workers_.start(
      place, {errand.work.first, errand.work.count}, errand.work.first, errand.work.width,
      [this, &errand](Index item) { run_item(errand, item); }, end);
  if (errand.stopper.stop_requested()) workers_.allow(place, errand.work.count);
}

void ReadService::add_lister(Errand& errand) {
  if (errand.listers >= listers_ || !errand.may_list()) return;
  const auto list = [this, &errand] {
    list_items(errand);
    leave(errand);
  };
  decided.push_back({start_on_listing_thread, list});
  ++errand.listers;
  ++errand.users;
}

void ReadService::list_items(Errand& errand) {
  constexpr Index kWaitNs = 500'000;
  const Interruptible stoppable = interruptible_by(errand.stopper.get_token());
  const StartsDecided starts;
  const MutexLock lock{mutex_};
  while (errand.may_list()) {
    const Index item = errand.listed++;
    add_lister(errand);
    std::unique_ptr<Ticket> ticket;
    const Index room_bytes = room_bytes_;
    Index nanoseconds = 0;
    {
      const MutexUnlock unlocked{mutex_};
      StartsDecided::now();
      ticket = std::make_unique<Ticket>(Ticket{errand, Needs{reader_.pace().is_slow(), room_bytes}});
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

/// A quarter of the room is left for the windows that move on.
void ReadService::admit() {
  while (!unadmitted_.empty()) {
    Errand& errand = *errands_.at(*unadmitted_.begin());
    Ticket& ticket = *errand.tickets.at(errand.admitted);
    const Index wanted_bytes = wanted_room(ticket);
    if (wanted_bytes > 0 && admitted_ >= threads_ && used_bytes_ + wanted_bytes > room_bytes_ - room_bytes_ / 4) return;
    if (const Index granted_bytes = grant_room(wanted_bytes); granted_bytes > 0) {
      ++errand.users;
      decided.push_back({start_on_lookup_thread, [this, &ticket, granted_bytes] { launch(ticket, granted_bytes); }});
    } else {
      ticket.is_launched = true;
    }
    ++admitted_;
    if (!errand.tickets.contains(++errand.admitted)) unadmitted_.erase(errand.place);
    allow_ready(errand);
    add_lister(errand);
  }
}

/// Sizes a ticket's window for the room that there is now, and returns what it would take to fill that.
Index ReadService::wanted_room(Ticket& ticket) {
  constexpr Index kUsualBytes = 16 * kMiB;
  ticket.most_bytes = std::max(room_bytes_ / (2 * threads_), std::min(room_bytes_ / 4, kUsualBytes));
  if (ticket.places.empty()) return 0;
  return std::max(std::min(ticket.needs.size_bytes(), ticket.most_bytes - ticket.held_bytes),
                  ticket.needs.entries()[ticket.window.end].size_bytes);
}

Index ReadService::grant_room(Index wanted_bytes) {
  const Index granted_bytes = std::clamp<Index>(room_bytes_ - used_bytes_, 0, wanted_bytes);
  used_bytes_ += granted_bytes;
  return granted_bytes;
}

void ReadService::give_back_room(Index size_bytes) {
  used_bytes_ -= size_bytes;
  if (used_bytes_ <= room_bytes_) lapsed_.clear();
  admit();
  if (used_bytes_ == 0) changed_.notify_all();
}

/// Starts the fetches of a ticket that has just been admitted.
void ReadService::launch(Ticket& ticket, Index granted_bytes) {
  Errand& errand = ticket.errand;
  Fetches fresh = extend(ticket, granted_bytes);
  for (; fresh.size() > 1; fresh.erase(fresh.begin())) step_elsewhere(std::move(fresh.front()));
  {
    const StartsDecided starts;
    const MutexLock lock{mutex_};
    ticket.is_launched = true;
    allow_ready(errand);
    give_back_room(granted_bytes);
  }
  leave(errand);
  if (!fresh.empty()) step(fresh.front());  // The service lives on while a fetch has room.
}

ReadService::Stripe& ReadService::stripe_of(const Needs::Key& key) {
  const auto [file, layout, chunk, end] = key;
  const auto array = reinterpret_cast<std::uintptr_t>(file) + reinterpret_cast<std::uintptr_t>(layout);
  return shared_[(array + chunk + end) % shared_.size()];
}

/// Takes as many more of a ticket's needs into its window as that and `granted_bytes` allow. Returns the fetches that
/// it made of those bytes, which the caller must start.
ReadService::Fetches ReadService::extend(Ticket& ticket, Index& granted_bytes) {
  Fetches fresh;
  for (Index& next = ticket.window.end; next < std::ssize(ticket.places); ++next) {
    const Needs::Entry& entry = ticket.needs.entries()[next];
    if (ticket.held_bytes > 0 && ticket.held_bytes + entry.size_bytes > ticket.most_bytes) break;
    Ticket::Place& place = ticket.places[next];
    const Needs::Key key = entry.key();
    Stripe& stripe = stripe_of(key);
    std::shared_ptr<Fetch> known;  // Outlives the lock, which its destructor takes.
    const MutexLock lock{stripe.mutex};
    if (entry.is_at_hand) {
      if (const auto found = stripe.fetches.find(key); found != stripe.fetches.end()) known = found->second.lock();
      if (entry.is_at_hand()) continue;  // Asked last, since a fetch that has gone may just have been decoded.
    }
    // A later item must not take over a failure, which may have passed.
    if (known && !known->has_failed) {
      place.fetch = known;
    } else {
      if (entry.size_bytes > granted_bytes) break;
      granted_bytes -= entry.size_bytes;
      if (fresh.empty() || !goes_with(fresh.back()->needs.back(), fresh.back()->decoded_bytes, entry.need))
        fresh.push_back(std::make_shared<Fetch>(*this, *entry.need.source, ticket.errand.stopper.get_token()));
      place = {fresh.back(), true};
      place.fetch->needs.push_back(entry.need);
      place.fetch->decoded_bytes += entry.need.bytes.size();
      place.fetch->size_bytes += entry.size_bytes;
      if (entry.is_at_hand) stripe.fetches[place.fetch->shared_keys.emplace_back(key)] = place.fetch;
    }
    ticket.held_bytes += entry.size_bytes;
  }
  return fresh;
}

void ReadService::allow_ready(Errand& errand) {
  const Index before = errand.ready;
  for (; errand.ready < errand.admitted; ++errand.ready) {
    Ticket& ticket = *errand.tickets.at(errand.ready);
    if (!ticket.is_launched) break;
    const auto is_on_its_way = [](const Ticket::Place& place) { return place.fetch && !place.fetch->has_arrived; };
    while (ticket.arrived < ticket.window.end && !is_on_its_way(ticket.places[ticket.arrived])) ++ticket.arrived;
    if (ticket.arrived == ticket.window.end) continue;
    std::vector<Workers::Place>& waiting = ticket.places[ticket.arrived].fetch->waiting;
    if (std::find(waiting.begin(), waiting.end(), errand.place) == waiting.end()) waiting.push_back(errand.place);
    break;
  }
  if (errand.ready > before) workers_.allow(errand.place, errand.ready);
}

void ReadService::step_elsewhere(std::shared_ptr<Fetch> fetch) {
  start_on_lookup_thread([this, own = std::move(fetch)] { step(own); });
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
      step_elsewhere(std::move(*hold));
    };
    const auto memory_for = [&](Index size_bytes) { return allocate(*fetch, size_bytes); };
    if (!fetch->error && fetch->chunks->start_round(memory_for, fetch->stop, go_on)) return;
  } catch (...) {
    fetch->error = std::current_exception();
  }
  if (fetch->error) fetch->chunks.reset();
  fetch->has_failed = !fetch->chunks;
  const MutexLock lock{mutex_};
  fetch->has_arrived = true;
  for (const Workers::Place& place : fetch->waiting) {
    if (const auto errand = errands_.find(place); errand != errands_.end()) allow_ready(*errand->second);
  }
  changed_.notify_all();
}

std::byte* ReadService::allocate(Fetch& fetch, Index size_bytes) {
  constexpr Index kMostWaste = 4;
  std::vector<Buffer> dropped;
  if (size_bytes >= kLeastSpareBytes) {
    Index unspent_bytes = fetch.size_bytes;
    for (const Buffer& buffer : fetch.buffers) unspent_bytes -= buffer.size_bytes();
    const MutexLock lock{mutex_};
    // What a spare has beyond the fetch's grant counts as used, so it must be free.
    const Index most_bytes =
        std::min(kMostWaste * size_bytes, unspent_bytes + std::max<Index>(room_bytes_ - used_bytes_, 0));
    const auto fit = [&](const Buffer& one) { return one.size_bytes() >= size_bytes ? one.size_bytes() : kHuge; };
    const auto best = std::min_element(spares_.rbegin(), spares_.rend(),
                                       [&](const Buffer& a, const Buffer& b) { return fit(a) < fit(b); });
    if (best != spares_.rend() && fit(*best) <= most_bytes) {
      const Index excess_bytes = std::max<Index>(best->size_bytes() - unspent_bytes, 0);
      fetch.size_bytes += excess_bytes;
      used_bytes_ += excess_bytes;
      spare_bytes_ -= fetch.buffers.emplace_back(std::move(*best)).size_bytes();
      spares_.erase(std::prev(best.base()));
      return fetch.buffers.back().data();
    }
    drop_spares(dropped);
    size_bytes = round_up(size_bytes, kLeastSpareBytes);
  }
  return fetch.buffers.emplace_back(size_bytes).data();
}

/// Those that the room no longer holds. The caller frees them outside the mutex.
void ReadService::drop_spares(std::vector<Buffer>& dropped) {
  for (; !spares_.empty() && used_bytes_ + spare_bytes_ > room_bytes_; spares_.pop_front())
    spare_bytes_ -= dropped.emplace_back(std::move(spares_.front())).size_bytes();
}

void ReadService::forget(Fetch& fetch) {
  for (const Needs::Key& key : fetch.shared_keys) {
    Stripe& stripe = stripe_of(key);
    const MutexLock lock{stripe.mutex};
    if (const auto known = stripe.fetches.find(key); known != stripe.fetches.end() && known->second.expired())
      stripe.fetches.erase(known);
  }
  std::vector<Buffer> dropped;
  const StartsDecided starts;
  const MutexLock lock{mutex_};
  for (Buffer& buffer : fetch.buffers) {
    if (buffer.size_bytes() >= kLeastSpareBytes) spare_bytes_ += spares_.emplace_back(std::move(buffer)).size_bytes();
  }
  give_back_room(fetch.size_bytes);
  drop_spares(dropped);
}

void ReadService::run_item(Errand& errand, Index item) {
  if (errand.stopper.stop_requested()) std::rethrow_exception(interruption());
  const auto end_item = [this](Ticket* ticket) {
    running = nullptr;
    delete ticket;
    const StartsDecided starts;
    const MutexLock lock{mutex_};
    --admitted_;
    admit();
  };
  std::unique_ptr<Ticket, decltype(end_item)> ticket{nullptr, end_item};
  {
    const StartsDecided starts;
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
    if (ticket.held_bytes <= ticket.most_bytes / 2) {  // Many at once, so that their ranges are joined.
      const StartsDecided starts;
      const MutexLock lock{mutex_};
      Index granted_bytes = grant_room(wanted_room(ticket));
      {
        const MutexUnlock unlocked{mutex_};
        for (std::shared_ptr<Fetch>& fresh : extend(ticket, granted_bytes)) step_elsewhere(std::move(fresh));
      }
      give_back_room(granted_bytes);
    }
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
    const StartsDecided starts;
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
