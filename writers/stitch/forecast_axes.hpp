#pragma once

#include <optional>
#include <vector>

#include "writers/output/schema.hpp"

namespace gridstream {

/// The axes that lie between an output's times and its variables' own.
struct ForecastAxes {
  Timeline anchors;
  std::vector<Time> valid_times;  ///< [anchors, leads]. Empty for an output without leads.
  std::optional<Index> members;
};

/// Gives each variable its members and leads. With leads and dates, the times become CF's reference times.
void add_forecast_axes(Schema& schema, const ForecastAxes& axes);

}  // namespace gridstream
