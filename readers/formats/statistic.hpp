#pragma once

#include <algorithm>
#include <string_view>

#include "gridstream/variables.hpp"

namespace gridstream {

constexpr Statistic statistic_of_name(std::string_view text) {
  const auto place = std::find(kStatisticNames.begin(), kStatisticNames.end(), text) - kStatisticNames.begin();
  return place < std::ssize(kStatisticNames) ? static_cast<Statistic>(place) : Statistic::unknown;
}

constexpr bool is_over_a_span(Statistic statistic) { return statistic >= Statistic::sum; }

}  // namespace gridstream
