#pragma once

#include <algorithm>
#include <compare>
#include <initializer_list>
#include <iterator>
#include <span>
#include <vector>

#include "core/numbers.hpp"

namespace gridstream {

/// A list of whole numbers, kept as stretches of evenly spaced ones. Forty years of hourly times are one stretch; a
/// list without any pattern takes twice the memory of a vector.
class StridedList {
 public:
  /// first, first + stride, and so on. The arithmetic wraps round, so any two values are some stride apart.
  struct Stretch {
    Index position = 0;  ///< Of its first value, in the list.
    Index count = 0;
    Index first = 0;
    Index stride = 0;

    Index operator[](Index i) const {
      using Unsigned = std::uint64_t;
      return static_cast<Index>(static_cast<Unsigned>(first) +
                                static_cast<Unsigned>(i) * static_cast<Unsigned>(stride));
    }
    [[nodiscard]] Index last() const { return (*this)[count - 1]; }
    friend bool operator==(const Stretch&, const Stretch&) = default;
  };

  class Iterator {
   public:
    // NOLINTBEGIN(readability-identifier-naming): the standard library's names
    using iterator_category = std::random_access_iterator_tag;
    using value_type = Index;
    using difference_type = Index;
    using pointer = void;
    using reference = Index;
    // NOLINTEND(readability-identifier-naming)

    Iterator() = default;
    Iterator(const StridedList* list, Index position) : list_(list), position_(position) {}

    Index operator*() const { return (*list_)[position_]; }
    Index operator[](Index distance) const { return (*list_)[position_ + distance]; }

    Iterator& operator+=(Index distance) {
      position_ += distance;
      return *this;
    }
    Iterator& operator-=(Index distance) { return *this += -distance; }
    Iterator& operator++() { return *this += 1; }
    Iterator& operator--() { return *this -= 1; }
    Iterator operator++(int) { return {list_, position_++}; }
    Iterator operator--(int) { return {list_, position_--}; }

    friend Iterator operator+(Iterator at, Index distance) { return at += distance; }
    friend Iterator operator+(Index distance, Iterator at) { return at += distance; }
    friend Iterator operator-(Iterator at, Index distance) { return at -= distance; }
    friend Index operator-(const Iterator& a, const Iterator& b) { return a.position_ - b.position_; }
    friend bool operator==(const Iterator& a, const Iterator& b) { return a.position_ == b.position_; }
    friend std::strong_ordering operator<=>(const Iterator& a, const Iterator& b) {
      return a.position_ <=> b.position_;
    }

   private:
    const StridedList* list_ = nullptr;
    Index position_ = 0;
  };

  StridedList() = default;
  StridedList(std::initializer_list<Index> values) : StridedList(std::vector<Index>(values)) {}
  StridedList(const std::vector<Index>& values);  // NOLINT(google-explicit-constructor): the same list

  void push_back(Index value);

  /// Adds the values of a stretch, in constant time. Its `position` plays no part.
  void append(const Stretch& values);

  [[nodiscard]] Index size() const { return empty() ? 0 : stretches_.back().position + stretches_.back().count; }
  [[nodiscard]] bool empty() const { return stretches_.empty(); }
  [[nodiscard]] Index front() const { return stretches_.front().first; }
  [[nodiscard]] Index back() const { return stretches_.back().last(); }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }

  Index operator[](Index position) const {
    const Stretch& stretch = stretches_.size() == 1 ? stretches_[0] : stretch_at(position);
    return stretch[position - stretch.position];
  }

  /// For a list that increases: how many of its values are less than `value`.
  [[nodiscard]] Index count_below(Index value) const;

  /// Equal lists have equal stretches, however they were built.
  [[nodiscard]] std::span<const Stretch> stretches() const { return stretches_; }
  [[nodiscard]] Index size_bytes() const { return static_cast<Index>(stretches_.capacity() * sizeof(Stretch)); }
  void shrink_to_fit() { stretches_.shrink_to_fit(); }

  friend bool operator==(const StridedList&, const StridedList&) = default;

 private:
  [[nodiscard]] const Stretch& stretch_at(Index position) const;

  std::vector<Stretch> stretches_;
};

}  // namespace gridstream
