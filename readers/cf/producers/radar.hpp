#pragma once

#include "gridstream/calendar.hpp"
#include "readers/cf/values/packing_rules.hpp"
#include "readers/geometry/projections/projection.hpp"

namespace gridstream {

/// What a radar convention says about an image, in the groups around it.
struct RadarImage {
  Encoding encoding;
  std::optional<Time> time;
  std::optional<Range> summed;  ///< The span of an accumulation.
  std::string quantity, units;
  Projection projection;
  std::map<std::string, double> mapping_numbers;  ///< See Grid.
  bool auxiliary = false;                         ///< A quality layer.
};

/// Empty unless `array` is an image of an ODIM or a KNMI file.
std::optional<RadarImage> read_radar_image(const Container& file, const Array& array);

}  // namespace gridstream
