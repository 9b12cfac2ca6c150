#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/numbers.hpp"

namespace gridstream {

inline constexpr Index kMostMembers = 100'000;

/// One label for each name in a field's `samples`: {"ssp585", "r1"}.
using Labels = std::vector<std::string>;

/// Numbers are equal by value, so that "01" in a path is the 1 of a dimension.
bool is_same_label(const std::string& a, const std::string& b);

/// Numbers go by value, and "r2" before "r10".
struct LabelOrder {
  bool operator()(const Labels& a, const Labels& b) const;
};

/// The members of an ensemble, or whatever else `samples` tells apart. Without that key there is one, with no labels.
struct Members {
  std::vector<std::string> names;
  std::vector<Labels> labels{Labels{}};  ///< Of each member, in LabelOrder.

  [[nodiscard]] Index count() const { return std::ssize(labels); }
  [[nodiscard]] std::optional<Index> place_of(const std::string& name) const;

  /// The member that has the labels of one of `others`, who have at least all of these names.
  [[nodiscard]] std::optional<Index> find(const Members& others, Index other) const;

  /// The different labels under one name, in order.
  [[nodiscard]] std::vector<std::string> labels_under(Index place) const;

  /// "scenario=ssp585,member=r1"
  [[nodiscard]] std::string describe(Index member) const;
};

/// The pairs of members that agree in the names that they share. Empty if there would be over kMostMembers.
std::optional<Members> combine_members(const Members& a, const Members& b);

}  // namespace gridstream
