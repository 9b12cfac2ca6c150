#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "gridstream/calendar.hpp"
#include "readers/formats/grib/framing/messages.hpp"

// What a map is of. ecCodes names it, and says where its template keeps times, levels and members. Those we then read
// ourselves, since they are all that differs among most messages.

namespace gridstream::grib {

/// What the maps of a variable have in common.
struct Parameter {
  std::string name;     ///< As in ERA5's NetCDF files; else `numbers`.
  std::string numbers;  ///< "grib_0_1_8": discipline, category and number. In edition 1, table and number.
  std::string units, long_name;
  std::string level_type;               ///< "surface", "isobaric".
  std::string level_name, level_units;  ///< Of the coordinate.
  std::string statistic;                ///< "instant", "accum", "avg_percentile_90".
  Statistic over_window = Statistic::other;
  bool is_vector_part = false;  ///< A u or a v, to which the grid's flag `uvRelativeToGrid` applies.
  std::string archive_class;    ///< ECMWF's: "ea" for ERA5, "l5" for ERA5-Land.
  std::vector<std::pair<std::string, Index>> marks;  ///< Whatever else tells it from others: an aerosol, a band.
  std::optional<Index> member;                       ///< In edition 1.
  Index centre = 0;
  std::optional<std::vector<double>> missing_values = std::vector<double>{};  ///< See missing_values_of().
  std::string problem;                                                        ///< As Array::problem.
};

struct Level {
  enum class Kind : std::uint8_t { none, single, layer };

  Kind kind = Kind::none;
  double first = 0;
  double second = 0;

  friend bool operator==(const Level&, const Level&) = default;
  friend bool operator<(const Level& a, const Level& b) {
    return std::tie(a.kind, a.first, a.second) < std::tie(b.kind, b.first, b.second);
  }
};

struct Product {
  std::shared_ptr<const Parameter> parameter;
  Time run = 0;
  Time valid = 0;
  Index window_seconds = 0;
  Level level;
  std::optional<Index> member;
  Index variant = 0;  ///< A digest of all that the message says of its product, but for times.
};

/// Throws DamagedBytes.
Product read_product(const Sections& sections);

/// As Array::problem: empty unless nobody here can unpack the map.
std::string problem_of_packing(const Sections& sections);

/// The same for a template, such as "grid template 3.150".
std::string unreadable(std::string_view what);

}  // namespace gridstream::grib
