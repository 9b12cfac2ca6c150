#pragma once

#include <optional>
#include <regex>
#include <span>
#include <string>
#include <vector>

#include "readers/catalogue/variables/members.hpp"

namespace gridstream {

/// A glob in which "{name}" stands for a label: "tas.{member}.*.nc". A label is as short as it can be, lies within
/// one name of the path, and is the same wherever it is repeated.
class LabelledGlob {
 public:
  /// `names` are those that may be labels. Other braces keep their meaning.
  LabelledGlob(const std::string& pattern, std::span<const std::string> names);

  static bool has_label(const std::string& pattern, const std::string& name);

  /// The pattern with a wildcard for each label.
  [[nodiscard]] const std::string& glob() const { return glob_; }

  /// Of a match, or of a file in a folder that matches. They are empty under names that the pattern lacks.
  [[nodiscard]] std::optional<Labels> labels_of(const std::string& path) const;

 private:
  std::string glob_;
  std::regex expression_;
  std::vector<int> groups_;  ///< For each name: its group in the expression, or 0.
};

}  // namespace gridstream
