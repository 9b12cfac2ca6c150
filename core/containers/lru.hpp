#pragma once

#include <list>
#include <map>
#include <utility>

#include "core/numbers.hpp"

namespace gridstream {

/// A small map that forgets its least recently used values. The newest always stays. Not thread-safe.
template <class Key, class Value>
class Lru {
 public:
  explicit Lru(Index capacity) : capacity_(capacity) {}

  /// Null if absent. Valid until the next insert().
  Value* find(const Key& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    items_.splice(items_.begin(), items_, found->second);
    return &found->second->value;
  }

  /// Keeps the present value if there is one.
  Value& insert(const Key& key, Value value, Index cost = 1) {
    if (Value* present = find(key)) return *present;
    while (!items_.empty() && used_ + cost > capacity_) {
      used_ -= items_.back().cost;
      places_.erase(items_.back().key);
      items_.pop_back();
    }
    items_.push_front({key, std::move(value), cost});
    places_.emplace(key, items_.begin());
    used_ += cost;
    return items_.front().value;
  }

  void clear() {
    places_.clear();
    items_.clear();
    used_ = 0;
  }

 private:
  struct Item {
    Key key;
    Value value;
    Index cost;
  };

  Index capacity_;
  Index used_ = 0;
  std::list<Item> items_;
  std::map<Key, typename std::list<Item>::iterator> places_;
};

}  // namespace gridstream
