#pragma once

#include "gridstream/plan_report.hpp"
#include "loader/statistics/calibration.hpp"

namespace gridstream {

/// Of one job, for `world` ranks.
PlanReport describe_plan(const OpenedJob& opened, const Plan& plan, const Engine& engine,
                         const CalibrationForecast& forecast, Index world);

}  // namespace gridstream
