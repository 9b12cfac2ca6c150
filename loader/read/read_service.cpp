#include "loader/read/read_service.hpp"

#include "storage/background.hpp"

namespace gridstream {
namespace {

/// Of one errand's items: those that are being listed, or are listed and wait for room.
constexpr Index kMostListed = 16;
constexpr Index kListers = 64;
/// Items that need no room still take a little memory.
constexpr Index kMostAdmitted = 2048;

/// An item that reads for itself holds a decoder while it waits for storage. Where threads share the decoders, half of
/// those are left to the items whose bytes have arrived.
Index least_admitted(Index decoders, Index threads) { return decoders >= threads ? threads : ceil_div(decoders, 2); }

}  // namespace

/// A ReadWork whose items are fetched ahead. Its two loops hold it, and so does whoever admits one of its items. The
/// last to let go ends the work, and holds no lock then.
struct ReadService::Errand {
  ~Errand() {
    listed.clear();
    service.admitted_ -= unended;
    service.admit();
    work.done(std::move(listing_error ? listing_error : error));
  }

  ReadService& service;
  const ReadWork work;
  const Workers::Place place;
  std::stop_source stopper;  ///< Of both loops, and of the fetches.
  std::stop_callback<std::function<void()>> on_stop{work.stop, [this] { stopper.request_stop(); }};
  std::exception_ptr error, listing_error;
  std::atomic<Index> unended = 0;  ///< Of the items that have been admitted.

  // These belong to the service's mutex.
  std::map<Index, std::unique_ptr<Needs>> listed;  ///< Of the items that have not begun.
  Index first_unadmitted = work.items.begin;
};

ReadService::ReadService(ChunkReader& reader, Pool& pool, const MemoryPlan& memory, Index threads)
    : has_remote_sources_(memory.has_remote_sources),
      least_admitted_(least_admitted(memory.decoders_for(threads), threads)),
      common_{reader, pool, threads},
      workers_(threads, Workers::Task::computing),
      listers_(kListers, Workers::Task::waiting) {
  // Once there is one thread of a kind, a limit on processes cannot make work for that kind fail to start.
  start_on_listing_thread([] {});
  start_on_lookup_thread([] {});
  start_on_ending_thread([] {});
}

void ReadService::start(ReadWork work) {
  if (work.announce && work.items.size() > 0 && fetches_ahead()) return start_errand(std::move(work));
  // If the disk turns slow meanwhile, the items that are left are started anew.
  const auto rest = std::make_shared<ReadWork>(std::move(work));
  const Range items = std::exchange(rest->items, {});
  const auto has_turned_slow = [this, rest, items](Index item) {
    if (rest->announce && fetches_ahead()) rest->items = {item, items.end};
    return rest->items.size() > 0;
  };
  const auto end = [this, rest](std::exception_ptr error) {
    if (error || rest->items.size() == 0) return rest->done(std::move(error));
    start(std::move(*rest));
  };
  workers_.start({.place = workers_.place_in(rest->turn),
                  .items = items,
                  .width = rest->width,
                  .body = rest->body,
                  .done = end,
                  .stop = rest->stop,
                  .ends_before = has_turned_slow});
}

void ReadService::start_errand(ReadWork work) {
  const Workers::Place place = workers_.place_in(work.turn);
  const Range items = work.items;
  std::shared_ptr<Errand> owned{new Errand{*this, std::move(work), place}};
  Errand& errand = *owned;
  const auto end_running = [this, &errand](std::exception_ptr error) {
    errand.error = std::move(error);
    errand.stopper.request_stop();  // Also for any fetches that its items did not need after all.
    const MutexLock lock{mutex_};
    for (const bool wants_room : {false, true}) unadmitted_.erase({wants_room, errand.place});
  };
  const auto end_listing = [&errand](std::exception_ptr error) {
    if (error && errand.stopper.request_stop()) errand.listing_error = std::move(error);
  };
  workers_.start({.place = place,
                  .items = items,
                  .width = errand.work.width,
                  .body = [this, owned](Index item) { run_item(*owned, item); },
                  .done = end_running,
                  .stop = errand.stopper.get_token(),
                  .ready = items.begin});
  // The caller may hold a lock, so it keeps no hold on the errand.
  listers_.start({.place = place,
                  .items = items,
                  .width = errand.work.announce_waits ? kMostListed : 1,
                  .body = [this, own = std::move(owned)](Index item) { list_item(own, item); },
                  .done = end_listing,
                  .stop = errand.stopper.get_token(),
                  .ready = items.begin + kMostListed});
}

void ReadService::queue_if_listed(const std::shared_ptr<Errand>& errand) {
  if (const auto next = errand->listed.find(errand->first_unadmitted); next != errand->listed.end())
    unadmitted_.emplace(std::pair{next->second->wanted_bytes() > 0, errand->place}, errand);
}

void ReadService::list_item(const std::shared_ptr<Errand>& errand, Index item) {
  auto needs = std::make_unique<Needs>(common_, errand->stopper.get_token());
  try {
    errand->work.announce(item, *needs);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the item's body meets the error, in its turn
  }
  {
    const MutexLock lock{mutex_};
    if (errand->stopper.stop_requested()) return;
    errand->listed.emplace(item, std::move(needs));
    queue_if_listed(errand);
  }
  admit();
}

/// False if the first in the queue must wait for another to end.
bool ReadService::admit_next() noexcept {
  std::shared_ptr<Errand> errand;
  Index item = 0;
  Needs* needs = nullptr;
  Pool::FetchRoom room{common_.pool};
  {
    const MutexLock lock{mutex_};
    if (unadmitted_.empty() || admitted_ >= kMostAdmitted) return false;
    Errand& first = *unadmitted_.begin()->second;
    item = first.first_unadmitted;
    needs = first.listed.at(item).get();
    if (!room.grow(needs->wanted_bytes(), admitted_ >= least_admitted_)) return false;
    ++admitted_;
    ++first.unended;
    ++first.first_unadmitted;
    errand = std::move(unadmitted_.extract(unadmitted_.begin()).mapped());
    queue_if_listed(errand);
  }
  const Workers::Place place = errand->place;
  if (const Index later = item + kMostListed; later < errand->work.items.end) listers_.allow(place, {later, later + 1});
  needs->fetch(room, [this, place, item](const auto& /*error*/) { workers_.allow(place, {item, item + 1}); });
  return true;
}

void ReadService::admit() {
  while (admit_next()) {
  }
}

void ReadService::run_item(Errand& errand, Index item) {
  std::unique_ptr<Needs> needs;
  {
    const MutexLock lock{mutex_};
    needs = std::move(errand.listed.extract(item).mapped());
  }
  needs->serve([&] { errand.work.body(item); });
  needs.reset();
  --errand.unended;
  --admitted_;
  admit();
}

}  // namespace gridstream
