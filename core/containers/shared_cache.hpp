#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "core/numbers.hpp"

namespace gridstream {

/// A small map in which any number of threads look at once. Thread-safe.
///
/// It forgets its oldest values, but one that has been found since its last turn goes to the back of the line. An Lru
/// would move a value at each look, and so let only one thread look at a time.
template <class Key, class Value>
class SharedCache {
 public:
  explicit SharedCache(Index capacity) : capacity_(capacity) {}

  std::optional<Value> find(const Key& key) {
    const std::shared_lock lock{mutex_};
    const auto found = items_.find(key);
    if (found == items_.end()) return std::nullopt;
    if (!found->second.was_found) found->second.was_found = true;
    return found->second.value;
  }

  /// Keeps the present value if there is one. The newest always stays.
  Value insert(const Key& key, Value value, Index cost = 1) {
    const std::unique_lock lock{mutex_};
    const auto [added, is_new] = items_.try_emplace(key);
    if (!is_new) return added->second.value;
    added->second.value = std::move(value);
    added->second.cost = cost;
    for (used_ += cost; used_ > capacity_ && !line_.empty(); line_.pop_front()) {
      const auto oldest = line_.front();
      if (oldest->second.was_found.exchange(false)) {
        line_.push_back(oldest);
      } else {
        used_ -= oldest->second.cost;
        items_.erase(oldest);
      }
    }
    line_.push_back(added);
    return added->second.value;
  }

 private:
  struct Item {
    Value value{};
    Index cost = 0;
    std::atomic<bool> was_found = false;
  };

  const Index capacity_;
  /// `line_` has each of the items once, and `used_` is their cost. They change only under the exclusive lock.
  std::shared_mutex mutex_;
  std::map<Key, Item> items_;
  std::deque<typename std::map<Key, Item>::iterator> line_;
  Index used_ = 0;
};

}  // namespace gridstream
