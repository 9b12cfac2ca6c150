#pragma once

#include "loader/statistics/calibration.hpp"

namespace gridstream {

/// What `gridstream check --json` prints.
std::string describe_plan(const OpenedJob& opened, const Plan& plan, const Engine& engine,
                          const CalibrationForecast& forecast, Index world);

}  // namespace gridstream
