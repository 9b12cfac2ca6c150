#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// What files say about a variable, beside its grid and its times.

namespace gridstream {

/// What a variable's values are, over the spans of time that they cover.
enum class Statistic : std::uint8_t {
  unknown,
  instant,
  sum,
  mean,
  other,  ///< Such as a maximum, which cannot be made from parts by adding.
};

inline constexpr std::array<std::string_view, 5> kStatisticNames{"unknown", "instant", "sum", "mean", "other"};

constexpr std::string_view name(Statistic statistic) { return kStatisticNames[static_cast<std::size_t>(statistic)]; }

/// A dimension whose positions become channels: levels, members, bands. Or a scalar coordinate, which has one value.
struct ChannelAxis {
  std::string name;
  int axis = 0;                ///< Among the variable's dimensions; -1 for a scalar coordinate.
  std::vector<double> values;  ///< 0, 1, 2... where the file gives no numbers.
  bool has_coordinates = false;
  std::vector<std::string> labels;  ///< For positions that the file names by text. They all differ.
  std::string coordinate;           ///< The array that the values or labels come from.
  std::string units, standard_name;
  bool is_vertical = false;
  bool tells_time = false;  ///< The start of a run or a lead time, which may change from file to file.
  /// Without coordinates: the numbers that an auxiliary coordinate gives the positions.
  std::vector<double> auxiliary_values;

  [[nodiscard]] std::int64_t size() const { return std::ssize(values); }
};

}  // namespace gridstream
