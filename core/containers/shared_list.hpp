#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/numbers.hpp"

namespace gridstream {

/// Values that never change, so that copies and parts share one piece of memory. A grid's lists have millions.
template <class Value>
class SharedList {
 public:
  using value_type = Value;
  using const_iterator = const Value*;

  SharedList() = default;
  SharedList(std::initializer_list<Value> values) : SharedList(std::vector<Value>(values)) {}

  // NOLINTNEXTLINE(google-explicit-constructor): a list is made as a vector, and then given away
  SharedList(std::vector<Value> values) : size_(values.size()) {
    const auto owner = std::make_shared<const std::vector<Value>>(std::move(values));
    first_ = {owner, owner->data()};
  }

  /// `first` owns all the values.
  SharedList(std::shared_ptr<const Value> first, Index size) : first_(std::move(first)), size_(size) {}

  /// Of which only the size is known. Its data() is null, and no value may be read.
  static SharedList unread(Index size) { return {std::shared_ptr<const Value>{}, size}; }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Index size_bytes() const { return static_cast<Index>(size_ * sizeof(Value)); }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const Value* data() const { return first_.get(); }
  [[nodiscard]] const Value* begin() const { return data(); }
  [[nodiscard]] const Value* end() const { return data() + size_; }
  [[nodiscard]] const Value& front() const { return *data(); }
  [[nodiscard]] const Value& back() const { return data()[size_ - 1]; }
  const Value& operator[](Index i) const { return data()[i]; }

  [[nodiscard]] SharedList part(Index first, Index count) const {
    return {std::shared_ptr<const Value>{first_, data() + first}, count};
  }
  [[nodiscard]] SharedList<std::byte> bytes() const {
    return {std::reinterpret_pointer_cast<const std::byte>(first_), size_bytes()};
  }
  [[nodiscard]] std::vector<Value> to_vector() const { return std::vector<Value>(begin(), end()); }

  friend bool operator==(const SharedList& a, const SharedList& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend bool operator<(const SharedList& a, const SharedList& b) {
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::shared_ptr<const Value> first_;
  std::size_t size_ = 0;
};

}  // namespace gridstream
