#pragma once

#include <optional>
#include <string_view>

namespace gridstream {

/// Whether two spellings name the same physical units, as "m s**-1" and "m/s" do. No units match any.
bool same_units(std::string_view a, std::string_view b);

/// One spelling for units that producers use alike, for heights, depths of water and geopotential.
std::string_view usual_spelling(std::string_view units);

/// For the units of coordinates: what a value in `from` is multiplied by to be in `to`. 100 from hPa to Pa. Empty
/// unless they are the same units, or both pressures, or both lengths.
std::optional<double> conversion_factor(std::string_view from, std::string_view to);

}  // namespace gridstream
