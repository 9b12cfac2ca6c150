#include "readers/formats/grib/metadata/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "gridstream/error.hpp"
#include "readers/formats/grib/eccodes.hpp"
#include "readers/formats/grib/framing/octets.hpp"
#include "readers/formats/grib/metadata/excerpts.hpp"
#include "readers/formats/grib/metadata/product.hpp"
#include "readers/formats/layout.hpp"
#include "storage/memo.hpp"

namespace gridstream::grib {
namespace {

constexpr Index kMostCells = Index{1} << 30;
/// ecCodes places all cells of a grid at once, in 40 bytes for each.
constexpr Index kMostListedCells = Index{1} << 22;
constexpr Index kMostGaussianLatitudes = 8000;

using MappingNumbers = decltype(GridMapping::numbers);

double around_zero(double longitude) { return std::remainder(longitude, 360.0); }

std::vector<double> evenly(double first, double last, Index count) {
  std::vector<double> values(count, first);
  for (Index i = 1; i < count; ++i)
    values[i] = first + (last - first) * static_cast<double>(i) / static_cast<double>(count - 1);
  return values;
}

/// Whether `other` has the values of `axis` backwards. Empty if it has other values.
std::optional<bool> is_reversed(const std::vector<double>& axis, const std::vector<double>& other, bool is_longitude) {
  if (axis.size() != other.size() || axis.empty()) return std::nullopt;
  const double tolerance = axis.size() > 1 ? 0.02 * std::abs(axis[1] - axis[0]) : 1e-3;
  const auto is_near = [&](double a, double b) {
    return std::abs(is_longitude ? std::remainder(a - b, 360.0) : a - b) <= tolerance;
  };
  if (std::equal(axis.begin(), axis.end(), other.begin(), is_near)) return false;
  if (std::equal(axis.begin(), axis.end(), other.rbegin(), is_near)) return true;
  return std::nullopt;
}

class GridReader {
 public:
  GridReader(const Handle& message, Geometry& grid)
      : message_(message), grid_(grid), type_(message.text("gridType")), scanning_(whole("scanningMode")) {}

  void read() {
    const Index cells = whole("numberOfDataPoints");
    const Index columns = message_.integer("Ni").value_or(whole("Nx"));
    const Index rows = message_.integer("Nj").value_or(whole("Ny"));
    grid_.is_flat = columns == 0 || rows == 0 || type_.starts_with("reduced");
    grid_.has_vectors_along_axes = whole("uvRelativeToGrid") != 0;
    grid_.rows = grid_.is_flat ? 1 : rows;
    grid_.columns = grid_.is_flat ? cells : columns;
    if (cells < 1 || saturating_mul(grid_.rows, grid_.columns) != cells)
      throw DamagedBytes{fmt::format("its grid of {} x {} claims to have {} cells", rows, columns, cells)};
    if (cells > kMostCells || std::max(grid_.rows, grid_.columns) > kMaxAxisLength) {
      grid_.problem = fmt::format("has a grid of {} x {}, past the limit of {} along a side and {} in all; split it",
                                  grid_.rows, grid_.columns, kMaxAxisLength, kMostCells);
      return;
    }
    if (!grid_.is_flat) grid_.order = static_cast<std::uint8_t>(scanning_ & (kRowsAlternate | kColumnsConsecutive));
    constexpr Index kStaggered = 15;
    if ((scanning_ & kStaggered) == 0 && (grid_.is_flat ? read_rings() : read_axes())) return;
    grid_.y.clear();
    grid_.x.clear();
    grid_.mapping = {};
    grid_.to_plane.reset();
    grid_.projector = nullptr;
    if (!list_cells()) {
      grid_.remark = fmt::format("the cells of the grid ({}) have no latitudes and longitudes that {} can give",
                                 type_.empty() ? "of an unknown kind" : type_, eccodes_name());
    }
  }

 private:
  [[nodiscard]] Index whole(const char* key) const { return message_.integer(key).value_or(0); }

  /// The first of these keys that it has, since the editions and the templates differ in them.
  [[nodiscard]] double real(std::initializer_list<const char*> keys) const {
    for (const char* key : keys) {
      if (const auto value = message_.number(key)) return *value;
    }
    throw DamagedBytes{fmt::format("its grid lacks {}", *keys.begin())};
  }

  [[nodiscard]] Place first() const {
    return {real({"latitudeOfFirstGridPointInDegrees"}), real({"longitudeOfFirstGridPointInDegrees"})};
  }
  [[nodiscard]] Place last() const {
    return {real({"latitudeOfLastGridPointInDegrees"}), real({"longitudeOfLastGridPointInDegrees"})};
  }
  [[nodiscard]] bool runs_west() const { return (scanning_ & kColumnsReversed) != 0; }
  [[nodiscard]] bool runs_north() const { return (scanning_ & kRowsReversed) != 0; }

  bool read_axes() {
    if (type_ == "ncep_32769") return read_around_centre();
    if (is_one_of(type_, {"regular_ll", "rotated_ll", "regular_gg", "rotated_gg"})) return read_angles();
    if (type_ == "space_view") return read_space_view();
    if (type_ == "lambert_azimuthal_equal_area") return read_equal_area();
    if (is_one_of(type_, {"lambert", "lambert_lam"})) {
      const double parallel = real({"Latin1InDegrees"});
      return read_plane("lambert_conformal_conic",
                        {{"standard_parallel", {parallel, real({"Latin2InDegrees"})}},
                         {"longitude_of_central_meridian", {around_zero(real({"LoVInDegrees"}))}},
                         {"latitude_of_projection_origin", {message_.number("LaDInDegrees").value_or(parallel)}}});
    }
    if (type_ == "polar_stereographic") {
      const bool is_south =
          (message_.integer("projectionCentreFlag").value_or(whole("projectionCenterFlag")) & 128) != 0;
      const double pole = is_south ? -90 : 90;
      return read_plane(
          "polar_stereographic",
          {{"standard_parallel", {std::copysign(message_.number("LaDInDegrees").value_or(60), pole)}},
           {"straight_vertical_longitude_from_pole", {around_zero(real({"orientationOfTheGridInDegrees"}))}},
           {"latitude_of_projection_origin", {pole}}});
    }
    return type_ == "mercator" && read_plane("mercator", {{"standard_parallel", {real({"LaDInDegrees"})}},
                                                          {"longitude_of_projection_origin", {0}}});
  }

  /// False if PROJ makes no sense of its numbers.
  bool project_by(GridMapping mapping) {
    try {
      grid_.projector = std::make_shared<const Projector>(Projection{
          .definitions = {mapping.definition()}, .to_plane = grid_.to_plane.value_or(Projection{}.to_plane)});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      return false;
    }
    grid_.mapping = std::move(mapping);
    return true;
  }

  bool rotate_to(Place south_pole) {
    return project_by({"rotated_latitude_longitude",
                       {{"grid_north_pole_latitude", {-south_pole.latitude}},
                        {"grid_north_pole_longitude", {around_zero(south_pole.longitude - 180)}}}});
  }

  bool read_angles() {
    const bool is_rotated = type_.starts_with("rotated");
    if (is_rotated) {
      // Producers disagree on the sense of this angle.
      if (message_.number("angleOfRotationInDegrees").value_or(0) != 0) return false;
      if (!rotate_to({real({"latitudeOfSouthernPoleInDegrees"}), real({"longitudeOfSouthernPoleInDegrees"})}))
        return false;
    }
    grid_.y = type_.ends_with("gg") ? gaussian_rows(grid_.rows) : evenly(first().latitude, last().latitude, grid_.rows);
    double begin = first().longitude;
    double end = grid_.columns > 1 ? last().longitude : begin;
    if (grid_.columns > 1 && runs_west() && end >= begin) begin += 360;
    if (grid_.columns > 1 && !runs_west() && end <= begin) end += 360;
    const double turn = std::max(begin, end) > 360 || (is_rotated && std::min(begin, end) >= 180) ? 360 : 0;
    grid_.x = evenly(begin - turn, end - turn, grid_.columns);
    return !grid_.y.empty();
  }

  /// NCEP's own rotated grid, that of RAP, gives the true places of its first cell and of its centre.
  bool read_around_centre() {
    const auto degrees = [&](Index octet) { return 1e-6 * static_cast<double>(signed_at(grid_.section, octet, 4)); };
    if (!rotate_to({degrees(56) - 90, degrees(60)})) return false;
    const PlanePoint corner = grid_.projector->to_point({degrees(47), degrees(51)});
    grid_.y = evenly(corner.y, -corner.y, grid_.rows);
    grid_.x = evenly(corner.x, -corner.x, grid_.columns);
    return true;
  }

  /// Empty if they do not fit.
  [[nodiscard]] std::vector<double> gaussian_rows(Index rows) const {
    const Index per_hemisphere = whole("N");
    if (per_hemisphere < 1 || per_hemisphere > kMostGaussianLatitudes) return {};
    std::vector<double> all = gaussian_latitudes(per_hemisphere);
    const double begin = first().latitude;
    if (begin < last().latitude) std::reverse(all.begin(), all.end());
    const auto nearest = std::min_element(
        all.begin(), all.end(), [&](double a, double b) { return std::abs(a - begin) < std::abs(b - begin); });
    if (all.end() - nearest < rows) return {};
    return {nearest, nearest + rows};
  }

  /// In the words of CF.
  [[nodiscard]] MappingNumbers earth() const {
    constexpr double kUsualRadius = 6'371'229;
    const bool is_oblate = whole("earthIsOblate") != 0;
    const double radius = message_.number("radius").value_or(kUsualRadius);
    const double major = is_oblate ? real({"earthMajorAxisInMetres", "earthMajorAxis"}) : radius;
    const double minor = is_oblate ? real({"earthMinorAxisInMetres", "earthMinorAxis"}) : radius;
    if (!(minor > 6e6 && minor <= major && major < 7e6)) return {{"earth_radius", {kUsualRadius}}};
    if (minor == major) return {{"earth_radius", {major}}};
    return {{"semi_major_axis", {major}}, {"semi_minor_axis", {minor}}};
  }

  bool read_plane(std::string name, MappingNumbers numbers) {
    numbers.merge(earth());
    if (!project_by({std::move(name), std::move(numbers)})) return false;
    const PlanePoint corner = grid_.projector->to_point(first());
    const double height = std::abs(real({"DyInMetres", "DjInMetres"})) * static_cast<double>(grid_.rows - 1);
    const double width = std::abs(real({"DxInMetres", "DiInMetres"})) * static_cast<double>(grid_.columns - 1);
    grid_.y = evenly(corner.y, corner.y + (runs_north() ? height : -height), grid_.rows);
    grid_.x = evenly(corner.x, corner.x + (runs_west() ? -width : width), grid_.columns);
    return std::isfinite(corner.y) && std::isfinite(corner.x);
  }

  /// Cells of this size, numbered from the one at `corner`.
  void number_cells_from(PlanePoint corner, double height, double width) {
    grid_.to_plane = {corner.x, runs_west() ? -width : width, 0, corner.y, 0, runs_north() ? height : -height};
  }

  bool read_equal_area() {
    GridMapping mapping{"lambert_azimuthal_equal_area", earth()};
    mapping.numbers["latitude_of_projection_origin"] = {real({"standardParallelInDegrees"})};
    mapping.numbers["longitude_of_projection_origin"] = {around_zero(real({"centralLongitudeInDegrees"}))};
    if (!project_by(mapping)) return false;
    const PlanePoint corner = grid_.projector->to_point(first());
    number_cells_from(corner, real({"yDirectionGridLengthInMetres"}), real({"xDirectionGridLengthInMetres"}));
    return std::isfinite(corner.y + corner.x) && project_by(mapping);
  }

  /// It gives the satellite's distance in the Earth's radii, and the Earth's apparent diameters in cells.
  bool read_space_view() {
    GridMapping mapping{"geostationary", earth(), "y"};
    const bool is_round = mapping.numbers.contains("earth_radius");
    const double major = mapping.numbers[is_round ? "earth_radius" : "semi_major_axis"][0];
    const double minor = is_round ? major : mapping.numbers["semi_minor_axis"][0];
    const double radii = 1e-6 * static_cast<double>(whole("Nr"));
    if (radii <= 1 || whole("dx") < 1 || whole("dy") < 1 || whole("orientationOfTheGrid") != 0 ||
        whole("latitudeOfSubSatellitePoint") != 0)
      return false;
    const double altitude = (radii - 1) * major;
    mapping.numbers["perspective_point_height"] = {altitude};
    mapping.numbers["longitude_of_projection_origin"] = {real({"longitudeOfSubSatellitePointInDegrees"})};
    const double diameter = 2 * std::asin(1 / radii) * altitude;
    const double height = diameter * minor / major / real({"dy"});
    const double width = diameter / real({"dx"});
    const double rows_before = real({"YpInGridLengths", "Yp"}) - real({"Yo"});
    const double columns_before = real({"XpInGridLengths", "Xp"}) - real({"Xo"});
    number_cells_from(
        {rows_before * (runs_north() ? -height : height), columns_before * (runs_west() ? width : -width)}, height,
        width);
    return project_by(std::move(mapping));
  }

  /// For a reduced grid that goes round the globe.
  bool read_rings() {
    if (!is_one_of(type_, {"reduced_gg", "reduced_ll"}) || runs_west()) return false;
    const std::vector<Index> lengths = message_.integers("pl");
    if (std::accumulate(lengths.begin(), lengths.end(), Index{0}) != grid_.columns) return false;
    const double spacing = 360 / static_cast<double>(*std::max_element(lengths.begin(), lengths.end()));
    if (std::abs(std::remainder(last().longitude + spacing - first().longitude, 360.0)) > spacing / 2) return false;
    const Index count = std::ssize(lengths);
    const auto rows = type_ == "reduced_gg" ? gaussian_rows(count) : evenly(first().latitude, last().latitude, count);
    const double west = first().longitude;
    Index cell = 0;
    for (std::size_t row = 0; row < rows.size(); cell += lengths[row++]) {
      if (lengths[row] > 0) grid_.rings.push_back({cell, lengths[row], {rows[row], west}});
    }
    return !grid_.rings.empty();
  }

  bool list_cells() {
    if (grid_.order != 0 || grid_.cells() > kMostListedCells || type_ == "unstructured_grid") return false;
    std::vector<double> latitudes(grid_.cells());
    std::vector<double> longitudes(grid_.cells());
    if (!message_.locate_cells(latitudes, longitudes)) return false;
    grid_.latitudes = std::move(latitudes);
    grid_.longitudes = std::move(longitudes);
    return true;
  }

  const Handle& message_;
  Geometry& grid_;
  std::string type_;
  Index scanning_;
};

Geometry read_geometry(int edition, std::string_view section) {
  Geometry grid{.edition = edition, .section = std::string{section}};
  if (section.empty()) {
    grid.problem = "gives only the number of its grid, in its centre's catalogue; add the grid itself with copygb";
    return grid;
  }
  const Index number = edition == 1 ? unsigned_at(section, 6) : unsigned_at(section, 13, 2);
  const bool is_spectral = edition == 1 ? number >= 50 && number <= 80 && number % 10 == 0
                                        : (number >= 50 && number <= 53) || (number >= 61 && number <= 63);
  if (is_spectral) {
    grid.problem = "holds spherical harmonics or other waves, and no grid; put it on a grid, as with cdo sp2gp";
    return grid;
  }
  const std::string excerpt = grid_excerpt(edition, section);
  std::optional<Handle> message;
  try {
    message.emplace(excerpt);
  } catch (const DamagedBytes&) {
    // Reported below.
  }
  if (message && message->integer("numberOfDataPoints") && !message->text("gridType").empty()) {
    GridReader{*message, grid}.read();
  } else {
    grid.problem = unreadable(fmt::format("grid template {}{}", edition == 2 ? "3." : "", number));
  }
  return grid;
}

}  // namespace

PlanePoint Geometry::point_of(Index cell) const {
  const Index row = cell / columns;
  const Index column = cell % columns;
  return to_plane ? PlanePoint{static_cast<double>(row), static_cast<double>(column)} : PlanePoint{y[row], x[column]};
}

Place Geometry::place_of(Index cell) const {
  if (!latitudes.empty()) return {latitudes[cell], longitudes[cell]};
  if (rings.empty()) return projector->to_place(point_of(cell));
  const Ring& ring =
      *(std::partition_point(rings.begin(), rings.end(), [&](const Ring& one) { return one.first_cell <= cell; }) - 1);
  return {ring.first.latitude, ring.first.longitude + 360 * ratio(cell - ring.first_cell, ring.cells)};
}

void Geometry::read_degrees(Index first, bool is_latitude, std::span<double> degrees) const {
  std::vector<PlanePoint> points(projector ? degrees.size() : 0);
  std::vector<Place> places(degrees.size());
  for (Index i = 0; i < std::ssize(places); ++i) {
    const Index cell = std::min(first + i, cells() - 1);
    if (projector) {
      points[i] = point_of(cell);
    } else {
      places[i] = place_of(cell);
    }
  }
  if (projector) projector->to_places(points, places);
  std::ranges::transform(places, degrees.begin(), is_latitude ? &Place::latitude : &Place::longitude);
}

std::optional<std::uint8_t> Geometry::order_of(const Geometry& other) const {
  if (section == other.section) return other.order;
  if (rows != other.rows || columns != other.columns || !problem.empty() || !other.problem.empty()) return std::nullopt;
  if (y.empty() || other.y.empty()) {
    // Edition 1 keeps the coefficients of a model's levels in this section, so sections differ where cells do not.
    if (to_plane && to_plane == other.to_plane && mapping == other.mapping) return other.order;
    if (!places_cells() || !other.places_cells()) return std::nullopt;
    for (const Index cell : {Index{0}, cells() / 3, cells() / 2, cells() - 1}) {
      const Place own = place_of(cell);
      const Place others = other.place_of(cell);
      if (!(std::hypot(own.latitude - others.latitude, own.longitude - others.longitude) < 2e-3)) return std::nullopt;
    }
    return other.order;
  }
  if (mapping != other.mapping) return std::nullopt;
  const auto rows_reversed = is_reversed(y, other.y, false);
  const auto columns_reversed = is_reversed(x, other.x, mapping.name.empty() || mapping.is_rotated());
  if (!rows_reversed || !columns_reversed) return std::nullopt;
  return static_cast<std::uint8_t>(other.order | (*rows_reversed ? kRowsReversed : 0) |
                                   (*columns_reversed ? kColumnsReversed : 0));
}

std::shared_ptr<const Geometry> geometry_of(int edition, std::string_view section) {
  return Memo<Geometry, 8>::recall(Digest{}.add(edition).add(section).value(),
                                   [&] { return read_geometry(edition, section); });
}

}  // namespace gridstream::grib
