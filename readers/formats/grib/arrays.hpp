#pragma once

#include <map>

#include "readers/formats/grib/inventory.hpp"

namespace gridstream::grib {

/// A file's maps as arrays with the coordinates of CF. Each grid is a group, and within it so is each variable,
/// since no two need share their times or their levels: "grid_721x1440/t.isobaric.instant/pressure_level".
struct Presentation {
  std::vector<Array> arrays;

  // The values of the coordinates, by their paths.
  std::map<std::string, std::vector<double>> numbers;
  std::map<std::string, std::vector<std::string>> labels;
  std::map<std::string, std::shared_ptr<const Geometry>> positions;  ///< Of each cell.
};

Presentation present(const Inventory& inventory);

}  // namespace gridstream::grib
