#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/numbers.hpp"
#include "gridstream/files_report.hpp"

// Numbers and lists, as several commands show them to people.

namespace gridstream::cli {

/// To seven digits, and a whole number without a fraction.
std::string number_in_words(double number);

/// "128 x 256", with that separator.
std::string sizes_in_words(std::span<const Index> sizes, std::string_view separator);

/// "t2m [K]", or just the text if there are no units.
std::string with_units(std::string_view text, std::string_view units);

/// "level: 500, 850 [hPa]", with at most so many positions.
std::string positions_in_words(const ChannelAxis& axis, Index most);

/// "10: member=r1, member=r2 and 8 more"
std::string members_in_words(const MembersReport& members);

}  // namespace gridstream::cli
