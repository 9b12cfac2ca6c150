#include "readers/geometry/projections/disc.hpp"

#include <algorithm>
#include <functional>

#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "core/values/hash.hpp"
#include "readers/geometry/geometry.hpp"
#include "readers/geometry/projections/proj_operation.hpp"
#include "storage/memo.hpp"

namespace gridstream {
namespace {

/// Of the first definition that PROJ knows.
std::optional<double> satellite_longitude(const Projection& projection) {
  for (const std::string& definition : projection.definitions) {
    const auto operation = operation_for(definition, projection.unit);
    if (operation->problem.empty()) return operation->satellite_longitude;
  }
  return std::nullopt;
}

/// Each row's part of the disc lies round the column under the satellite, so its ends are found by halving.
std::vector<Range> trace_disc(const std::shared_ptr<const Grid>& grid) {
  const Geometry geometry{grid};
  const auto longitude = satellite_longitude(grid->projection);
  if (!longitude || !geometry.has_plane()) return {};
  const Place below{0, *longitude};
  PlanePoint centre;
  geometry.to_axes({&below, 1}, {&centre, 1});
  const SharedList<double>& x = grid->x.values;
  const double* middle = std::ranges::min_element(x, {}, [&](double value) { return std::abs(value - centre.x); });
  std::vector<Range> rows;
  for (const double y : grid->y.values) {
    Interruptible::poll();
    const auto is_on_disc = [&](double value) {
      const PlanePoint point{y, value};
      Place place;
      geometry.to_places({&point, 1}, {&place, 1});
      return place.is_known();
    };
    rows.push_back({std::partition_point(x.begin(), middle, std::not_fn(is_on_disc)) - x.begin(),
                    std::partition_point(middle, x.end(), is_on_disc) - x.begin()});
  }
  const auto all_rows_have = [&](Index columns) {
    return std::ranges::all_of(rows, [&](Range row) { return row.size() == columns; });
  };
  return all_rows_have(0) || all_rows_have(grid->x.size()) ? std::vector<Range>{} : rows;
}

}  // namespace

std::vector<Range> find_columns_on_disc(const std::shared_ptr<const Grid>& grid) {
  const Projection& projection = grid->projection;
  const auto may_be_of_satellite = [](const std::string& text) {
    return lower(text).find("geos") != std::string::npos;
  };
  const bool is_upright = projection.to_plane[2] == 0 && projection.to_plane[4] == 0;
  if (grid->is_outline || !is_upright || std::ranges::none_of(projection.definitions, may_be_of_satellite)) return {};
  Digest digest;
  digest.add(join(projection.definitions, "\n")).add(projection.problem).add(static_cast<Index>(projection.unit));
  digest.add(std::as_bytes(std::span{projection.to_plane})).add(std::as_bytes(std::span{grid->coordinate_samples}));
  digest.add(grid->y.size()).add(grid->y.values.bytes()).add(grid->x.values.bytes());
  return *Memo<std::vector<Range>, 8>::recall(digest.value(), [&] { return trace_disc(grid); });
}

}  // namespace gridstream
