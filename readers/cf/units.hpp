#pragma once

#include <string_view>

namespace gridstream {

/// Whether two spellings name the same physical units, as "m s**-1" and "m/s" do. No units match any.
bool same_units(std::string_view a, std::string_view b);

}  // namespace gridstream
