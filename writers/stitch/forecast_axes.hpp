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
  Members samples;  ///< Those of the data, which come before the model's own. Without names, there is no such axis.
};

/// Gives each variable its members and leads. With leads and dates, the times become CF's reference times.
void add_forecast_axes(Schema& schema, const ForecastAxes& axes);

}  // namespace gridstream
