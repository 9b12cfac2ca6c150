#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gridstream {

class Attributes;

/// What tells one map projection from another, whether a file gives it as CF attributes, WKT, a PROJ string or an
/// EPSG code. Each part is empty if the file does not say.
struct Projection {
  std::string code;                       ///< "EPSG:32610".
  std::string method;                     ///< "transverse mercator".
  std::map<std::string, double> numbers;  ///< Under names of our own, such as "central longitude".

  /// Adds what the attributes of a grid mapping, a variable or a file say. What is known already stays.
  void read(const Attributes& attributes);

  /// In the parts that both have: how `other` differs, such as "is EPSG:32611, not EPSG:32610". Empty if it does not.
  [[nodiscard]] std::string difference_of(const Projection& other) const;
};

/// Where two sets of a projection's numbers have one name: how `other` differs. Empty if it does not.
std::string difference_in_numbers(const std::map<std::string, double>& wanted,
                                  const std::map<std::string, double>& other);

}  // namespace gridstream
