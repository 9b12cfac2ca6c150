#include "readers/cf/sites/site_lists.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/values/packing_rules.hpp"

namespace gridstream {
namespace {

std::string feature_type_of(const CoordinateIndex& index) { return lower(index.file_attributes().text("featuretype")); }

/// The array that names the sites: CF's identifier, else the dimension's own coordinate, else text along it.
const Array* names_of_sites(const CoordinateIndex& index, const Array& variable, int axis) {
  if (const Array* identifier = index.cell_coordinates(variable, axis).site_identifier) return identifier;
  const Array* own = index.file().find(variable.dimensions[axis]);
  if (own != nullptr && own->rank() > 0 && own->dimensions[0] == variable.dimensions[axis] &&
      (holds_text(*own) || (own->kind == Array::Kind::numbers && own->rank() == 1)))
    return own;
  const auto claim_of = [](const Array* array) {
    const std::string name = lower(base_name(array->name()));
    if (!holds_text(*array) || holds_dates(*array)) return 0;
    if (name.ends_with("id") || name.ends_with("code")) return 2;
    return name.ends_with("name") || name.ends_with("names") ? 1 : 0;
  };
  const Arrays along = index.along(variable, axis);
  const auto best = std::max_element(along.begin(), along.end(),
                                     [&](const Array* a, const Array* b) { return claim_of(a) < claim_of(b); });
  return best != along.end() && claim_of(*best) > 0 ? *best : nullptr;
}

std::vector<std::string> read_site_names(const Container& file, const Array& array) {
  if (holds_text(array)) return array.cells() <= kMaxHeaderBytes ? file.read_text(array) : std::vector<std::string>{};
  std::vector<std::string> names;
  for (const Number number : read_coordinate(file, array)) {
    const bool is_whole = number == std::floor(number) && std::abs(number) < 0x1p63;
    names.push_back(is_whole ? std::to_string(static_cast<Index>(number))
                             : fmt::format("{}", static_cast<double>(number)));
  }
  return names;
}

}  // namespace

bool lists_sites(const CoordinateIndex& index, const Array& variable, int axis) {
  const std::string name = lower(base_name(variable.dimensions[axis]));
  const CellCoordinates cells = index.cell_coordinates(variable, axis);
  return name.starts_with("station") || is_one_of(name, {"nstation", "nstations", "site", "sites"}) ||
         cells.has_station_names || cells.site_identifier != nullptr ||
         (cells.has_positions() && feature_type_of(index).starts_with("timeseries"));
}

bool names_other_features(std::string_view dimension) {
  return is_one_of(lower(dimension), {"obs", "nobs", "profile", "trajectory"});
}

void refuse_other_features(const CoordinateIndex& index, const Array& variable, const Roles& roles) {
  const Arrays along = index.along(variable, roles.x);
  const bool each_has_its_time = lists_sites(index, variable, roles.x) && roles.time < 0 && index.most_steps() == 0 &&
                                 std::any_of(along.begin(), along.end(), [](const Array* array) {
                                   return holds_dates(*array) && meaning_of_dates(*array) >= DateMeaning::time;
                                 });
  if (is_one_of(feature_type_of(index), {"point", "trajectory", "profile", "trajectoryprofile"}) ||
      names_other_features(roles.names[roles.x]) || index.cell_coordinates(variable, roles.x).has_other_features ||
      each_has_its_time) {
    fail(ErrorCode::unsupported,
         "it is a table of reports, profiles or tracks (its dimensions are {}), and neither a grid nor time series at "
         "fixed sites; arrange it by time and station with pandas or xarray, or put it on a grid first",
         join(roles.names, ", "));
  }
}

void read_sites(const CoordinateIndex& index, const Array& variable, const Roles& roles, Grid& grid) {
  grid.sites.are_marked = lists_sites(index, variable, roles.x);
  // A list that no mark tells from a mesh may be one of sites too, and a job may choose from it by name.
  constexpr Index kMostUnmarkedSites = 64 * kKiB;
  const Index count = variable.layout.shape[roles.x];
  const Array* names = names_of_sites(index, variable, roles.x);
  if (names == nullptr || (count > kMostUnmarkedSites && !grid.sites.are_marked)) return;
  if (count > kMostSites) fail(ErrorCode::unsupported, "it has over {} sites; split the file", kMostSites);
  if (grid.x.has_coordinates && names == roles.coordinates[roles.x]) return;  // The numbers of its cells are those.
  grid.sites.names = read_site_names(index.file(), *names);
  grid.sites.name_variable = names->name();
  if (std::ssize(grid.sites.names) != count)
    fail(ErrorCode::unsupported, "its '{}' does not give one name for each site; correct or remove it", names->name());
}

}  // namespace gridstream
