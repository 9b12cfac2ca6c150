#pragma once

#include "loader/sampling/plan.hpp"

namespace gridstream {

/// What `gridstream check --json` prints.
std::string describe_plan(const OpenedJob& opened, const Plan& plan, const Engine& engine, Index world);

}  // namespace gridstream
