#include "storage/http/client.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <list>
#include <map>
#include <random>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/launch.hpp"
#include "core/threads/mutex.hpp"
#include "core/threads/reporter.hpp"
#include "storage/background.hpp"
#include "storage/http/transfer.hpp"

namespace gridstream::http {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Moment = std::chrono::time_point<Clock, Seconds>;

constexpr Seconds kFirstPause{0.02};
constexpr Seconds kLongestPause{4};
constexpr Seconds kUsualPatience{90};
/// A wait that a limit on the rate of requests asks for is no outage. Hugging Face asks for up to 5 minutes.
constexpr double kTimesPatienceWithLimits = 10;
/// A host that has never answered is more likely misspelt than down.
constexpr Seconds kPatienceWithStrangers{3};
/// After this long without progress, S3 advises asking again on a new connection.
constexpr Seconds kShortestStall{2};
constexpr Seconds kLongestStall{30};
constexpr Index kLeastProgressBytes = kKiB;

std::atomic<Index> requests_sent = 0;
std::atomic<Index> bytes_received = 0;

struct Call {
  Request request;
  WhenAnswered done;
  std::string origin;
  Seconds patience{};

  int failures = 0;
  Moment first_failure;
  Moment not_before;
  Seconds waited_for_limit{};

  // Of the attempt in flight.
  std::unique_ptr<Transfer> transfer;
  Moment started;
  Moment last_progress;
  Index progress_bytes = 0;
};

using Calls = std::list<Call>;

/// `base`, doubled for each failure.
Seconds doubled(Seconds base, int failures, Seconds most) {
  constexpr int kMostDoublings = 16;
  return std::min(base * (1 << std::min(failures, kMostDoublings)), most);
}

class Client {
 public:
  void add(Call call) {
    const MutexLock lock{mutex_};
    if (multi_ == nullptr) start_thread();
    arrived_.push_back(std::move(call));
    if (arrived_.size() == 1) curl_multi_wakeup(multi_);
  }

 private:
  void start_thread() REQUIRES(mutex_) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(), curl_multi_cleanup};
    if (!multi) throw std::bad_alloc{};
    curl_multi_setopt(multi.get(), CURLMOPT_MAXCONNECTS, long{kMostInFlight});
    if (cookies_ == nullptr) cookies_ = curl_share_init();
    if (cookies_ == nullptr) throw std::bad_alloc{};
    curl_share_setopt(cookies_, CURLSHOPT_SHARE, CURL_LOCK_DATA_COOKIE);
    start_service_thread("gridstream-http", [this] { serve(); });
    multi_ = multi.release();
    // The TLS library tears itself down at exit, after this, and must not be in use then.
    std::atexit([] { of_this_process<Client>().close(); });
  }

  void close() {
    const MutexLock lock{mutex_};
    if (multi_ == nullptr) return;
    closing_ = true;
    curl_multi_wakeup(multi_);
    closed_.wait_for(mutex_, std::chrono::seconds{1}, [this]() REQUIRES(mutex_) { return is_closed_; });
  }

  [[noreturn]] void serve() {
    constexpr int kIdleMilliseconds = 60'000;
    constexpr int kPausedMilliseconds = 10;
    for (Moment next_review = Clock::now();;) {
      bool is_closed = false;
      {
        const MutexLock lock{mutex_};
        queued_.splice(queued_.end(), arrived_);
        is_closed_ = is_closed = closing_ && flying_.empty();
        if (is_closed_) closed_.notify_all();
      }
      launch();
      int running = 0;
      curl_multi_perform(multi_, &running);
      const bool any_ended = collect();
      if (closing_ || Clock::now() >= next_review) {
        review();
        next_review = Clock::now() + kPollInterval;
      }
      if (any_ended || (closing_ && !is_closed)) continue;
      int milliseconds =
          flying_.empty() && queued_.empty() ? kIdleMilliseconds : static_cast<int>(kPollInterval.count());
      if (!paused_.empty()) milliseconds = kPausedMilliseconds;
      curl_multi_poll(multi_, nullptr, 0, milliseconds, nullptr);
    }
  }

  [[nodiscard]] bool is_stopped(const Call& call) const { return closing_ || call.request.stop.stop_requested(); }

  static void end(Calls& calls, Calls::iterator call, Response response, std::exception_ptr error) {
    const WhenAnswered done = std::move(call->done);
    calls.erase(call);
    done(std::move(response), std::move(error));
  }

  void launch() {
    const Moment now = Clock::now();
    for (auto next = paused_.begin(); next != paused_.end();) {
      if (const auto call = next++; call->not_before <= now) queued_.splice(queued_.begin(), paused_, call);
    }
    while (!queued_.empty() && std::ssize(flying_) < kMostInFlight) {
      const auto call = queued_.begin();
      if (const auto limit = limited_until_.find(call->origin); limit != limited_until_.end() && now < limit->second) {
        call->not_before = limit->second;
        paused_.splice(paused_.end(), queued_, call);
        continue;
      }
      std::exception_ptr error;
      try {
        if (is_stopped(*call)) std::rethrow_exception(interruption());
        call->transfer = std::make_unique<Transfer>(call->request, cookies_);
        if (curl_multi_add_handle(multi_, call->transfer->handle()) != CURLM_OK) throw std::bad_alloc{};
      } catch (...) {
        error = std::current_exception();
      }
      if (error) {
        end(queued_, call, {}, std::move(error));
        continue;
      }
      call->started = call->last_progress = now;
      call->progress_bytes = 0;
      flying_.splice(flying_.end(), queued_, call);
      ++requests_sent;
    }
  }

  /// Takes its transfer from libcurl, which closes the connection unless the answer was whole.
  std::unique_ptr<Transfer> take_transfer(Call& call) {
    curl_multi_remove_handle(multi_, call.transfer->handle());
    bytes_received += call.transfer->received_bytes();
    if (call.transfer->has_answer()) {
      curl_off_t microseconds = 0;
      curl_easy_getinfo(call.transfer->handle(), CURLINFO_STARTTRANSFER_TIME_T, &microseconds);
      constexpr double kWeightOfNewest = 0.2;
      Seconds& usual = usual_delays_[call.origin];
      usual += (std::chrono::microseconds{microseconds} - usual) * kWeightOfNewest;
    }
    return std::move(call.transfer);
  }

  /// False if no transfer has ended.
  bool collect() {
    bool any_ended = false;
    int left = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_, &left)) {
      const auto call = std::find_if(flying_.begin(), flying_.end(),
                                     [&](const Call& one) { return one.transfer->handle() == message->easy_handle; });
      settle(call, message->data.result);
      any_ended = true;
    }
    return any_ended;
  }

  void settle(Calls::iterator call, CURLcode result) {
    Response response;
    std::exception_ptr error;
    try {
      const std::unique_ptr<Transfer> transfer = take_transfer(*call);
      if (const std::string fault = transfer->finish(result); !fault.empty()) {
        plan_retry(*call, fault, result, *transfer);
        return paused_.splice(paused_.end(), flying_, call);
      }
      response = transfer->take_response();
    } catch (...) {
      error = std::current_exception();
    }
    end(flying_, call, std::move(response), std::move(error));
  }

  /// Throws if it has been tried for long enough.
  void plan_retry(Call& call, const std::string& fault, CURLcode result, const Transfer& transfer) {
    const Moment now = Clock::now();
    if (call.failures == 0) call.first_failure = now;
    const bool is_stranger = !usual_delays_.contains(call.origin) && result != CURLE_OPERATION_TIMEDOUT;
    const Seconds patience = is_stranger ? std::min(call.patience, kPatienceWithStrangers) : call.patience;
    const Seconds tried = now - call.first_failure - call.waited_for_limit;
    if (tried >= patience) {
      fail(ErrorCode::io, "{}: cannot be fetched: {}, after {} in {:.0f} s; check the {}, then try again",
           call.request.shown, fault, count_of(call.failures + 1, "attempt"), (now - call.first_failure).count(),
           is_stranger ? "URL, the endpoint and the network" : "network and the service");
    }
    // At random, so that the ranks of a job do not all return at once.
    const double share = std::uniform_real_distribution{0.5, 1.0}(random_);
    const Seconds own_pause = doubled(kFirstPause, call.failures++, kLongestPause) * share;
    const Seconds asked_pause{transfer.asked_pause_seconds()};
    if (transfer.status() == kTooManyRequests && asked_pause > Seconds{} &&
        call.waited_for_limit + asked_pause <= patience * kTimesPatienceWithLimits) {
      call.waited_for_limit += asked_pause;
      limited_until_[call.origin] = now + asked_pause;
      call.not_before = now + asked_pause + std::min(own_pause, patience - tried);
    } else {
      call.not_before = now + std::min(std::max(own_pause, asked_pause), patience - tried);
    }
  }

  [[nodiscard]] bool has_stalled(Call& call, Moment now) const {
    if (call.transfer->received_bytes() >= call.progress_bytes + kLeastProgressBytes) {
      call.progress_bytes = call.transfer->received_bytes();
      call.last_progress = now;
    }
    constexpr int kTimesUsualDelay = 4;
    const auto known = usual_delays_.find(call.origin);
    const Seconds usual = known != usual_delays_.end() ? known->second : Seconds{};
    return now - call.last_progress >
           doubled(std::max(kShortestStall, usual * kTimesUsualDelay), call.failures, kLongestStall);
  }

  /// Ends the calls that were stopped, and the attempts that hang.
  void review() {
    const Moment now = Clock::now();
    for (Calls* calls : {&flying_, &paused_, &queued_}) {
      for (auto next = calls->begin(); next != calls->end();) {
        const auto call = next++;
        if (is_stopped(*call)) {
          if (call->transfer) take_transfer(*call);
          end(*calls, call, {}, interruption());
        } else if (call->transfer && has_stalled(*call, now)) {
          settle(call, CURLE_OPERATION_TIMEDOUT);
        }
      }
    }
  }

  /// Hands calls to the thread, which is woken whenever `arrived_` stops being empty. No call ends under it.
  Mutex mutex_;
  Condition closed_;
  CURLM* multi_ = nullptr;     ///< Set once, under the mutex, before the thread can first take that.
  CURLSH* cookies_ = nullptr;  ///< Likewise. They are never written to a file.
  Calls arrived_ GUARDED_BY(mutex_);
  std::atomic<bool> closing_ = false;
  bool is_closed_ GUARDED_BY(mutex_) = false;

  // Only the thread uses these.
  Calls queued_, flying_, paused_;
  std::map<std::string, Seconds> usual_delays_;  ///< Until the first byte, for each origin that has answered.
  std::map<std::string, Moment> limited_until_;  ///< For the origins that have asked for a wait.
  std::minstd_rand random_{std::random_device{}()};
};

Seconds patience_from_environment() {
  const std::string text = environment("GRIDSTREAM_RETRY_SECONDS");
  if (text.empty()) return kUsualPatience;
  const std::optional<double> seconds = parse_number(text);
  if (!seconds || !(*seconds >= 0)) {
    fail(ErrorCode::invalid_job, "GRIDSTREAM_RETRY_SECONDS: '{}' is not a number of seconds; try 90", text);
  }
  return Seconds{*seconds};
}

}  // namespace

void send(std::string origin, Request request, WhenAnswered done) {
  of_this_process<Client>().add({std::move(request), std::move(done), std::move(origin), patience_from_environment()});
}

Traffic traffic() { return {requests_sent, bytes_received}; }

}  // namespace gridstream::http
