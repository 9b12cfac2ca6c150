#pragma once

#include <string>

#include "core/json.hpp"

namespace gridstream::cli {

// What `check` and `bench` say about a split of Dataset::describe().

/// Where its cells wait, to follow the plan's name; empty if there is nothing to say.
std::string holding_in_words(const Json& split);

std::string spread_in_words(const Json& split);

/// One of its "alternatives", with how much faster it is and what it does to the spread.
std::string alternative_in_words(const Json& alternative, double gain, const Json& split);

}  // namespace gridstream::cli
