#pragma once

#include <optional>
#include <string>

#include "gridstream/calendar.hpp"

namespace gridstream {

/// The time that `pattern` finds in `path`: in the file's name, or in the whole path if the pattern holds a "/".
/// %Y, %y, %m, %d, %j, %H, %M and %S stand for their digits, as in strftime. Throws for a bad pattern.
std::optional<Time> find_time_in_name(const std::string& path, const std::string& pattern);

/// The same, but it throws if there is no such time.
Time time_from_name(const std::string& path, const std::string& pattern);

}  // namespace gridstream
