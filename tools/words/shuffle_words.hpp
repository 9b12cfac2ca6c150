#pragma once

#include <string>

#include "gridstream/plan_report.hpp"

namespace gridstream::cli {

// What `check` and `bench` say about a split of Dataset::describe().

/// Its shuffle plan, and where its cells wait.
std::string shuffle_in_words(const SplitReport& split);

std::string spread_in_words(const SplitReport& split);

/// One of its alternatives, with how much faster it is and what it does to the spread.
std::string alternative_in_words(const AlternativeReport& alternative, double gain, const SplitReport& split);

}  // namespace gridstream::cli
