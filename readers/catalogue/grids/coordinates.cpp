#include "readers/catalogue/grids/coordinates.hpp"

#include "readers/catalogue/catalogue.hpp"

namespace gridstream {

Series open_coordinates(const Series& series) {
  if (series.grid_giver) return open_coordinates(*series.grid_giver);
  const Grid& grid = *series.grid;
  const auto& file = series.variables[0].segments[0].source.file;
  const bool nameless = grid.y.name.starts_with("dim_");  // Such names count from each array's own first dimension.
  const Field field{.files = {file->path},
                    .vars = {{grid.latitude_variable}, {grid.longitude_variable}},
                    .duplicates = Duplicates::first,
                    .dims = nameless ? DimensionNames{} : DimensionNames{.y = grid.y.name, .x = grid.x.name}};
  const JobOrigin nowhere;
  Reporter quiet{{.note = [](std::string_view /*about what is not asked for*/) {}}};
  return Catalogue{nowhere, quiet}.open(field);
}

}  // namespace gridstream
