#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "core/threads/mutex.hpp"
#include "gridstream/error.hpp"
#include "gridstream/sources.hpp"
#include "storage/background.hpp"

namespace gridstream {

/// Stands between the program's code and whoever waits for it. `done` is called exactly once, whether that code
/// replies once, twice, late or never: with the first reply, or with an interrupt once `stop` is set, or with an error
/// when the last copy of the reply is dropped.
template <class Value>
class OneReply {
 public:
  using Reply = ByteSource::Reply<Value>;

  /// Calls `start` with a reply. What `start` throws is its reply.
  template <class Start>
  static void ask(const std::stop_token& stop, Start start, Reply done) {
    const auto state = std::make_shared<OneReply>(stop, std::move(done));
    std::exception_ptr thrown;
    try {
      start(Reply{[state](std::optional<Value> value, std::exception_ptr error) {
        state->give(std::move(value), std::move(error));
      }});
    } catch (...) {
      thrown = std::current_exception();
    }
    if (thrown) state->give(std::nullopt, std::move(thrown));
  }

  /// The same, but waits for the reply, and throws its error. An interrupt (see Interruptible) ends the wait.
  template <class Start>
  static std::optional<Value> ask_and_wait(Start start) {
    std::optional<Value> result;
    start_and_wait([&](const std::stop_token& stop, WhenDone done) {
      ask(
          stop, [&](Reply reply) { start(stop, std::move(reply)); },
          [&result, done = std::move(done)](std::optional<Value> value, std::exception_ptr error) {
            result = std::move(value);
            done(std::move(error));
          });
    });
    return result;
  }

  OneReply(const std::stop_token& stop, Reply done) : done_(std::move(done)) {
    on_stop_.emplace(stop, [this] { give_up(); });
  }
  OneReply(const OneReply&) = delete;
  OneReply& operator=(const OneReply&) = delete;

  ~OneReply() {
    on_stop_.reset();
    if (const Reply done = take())
      done(std::nullopt, std::make_exception_ptr(Error{ErrorCode::misuse, "it dropped a request without a reply"}));
  }

 private:
  Reply take() {
    const MutexLock lock{mutex_};
    return std::exchange(done_, nullptr);
  }

  void give(std::optional<Value> value, std::exception_ptr error) {
    if (const Reply done = take()) done(std::move(value), std::move(error));
  }

  /// On another thread, since whoever sets `stop` may hold a lock that `done` takes.
  void give_up() {
    if (Reply done = take()) start_on_reply_thread([done = std::move(done)] { done(std::nullopt, interruption()); });
  }

  Mutex mutex_;  ///< Whoever takes `done_` calls it, outside the mutex.
  Reply done_ GUARDED_BY(mutex_);
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace gridstream
