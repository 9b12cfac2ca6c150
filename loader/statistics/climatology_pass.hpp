#pragma once

#include "core/file.hpp"
#include "loader/engine/engine.hpp"
#include "loader/statistics/program.hpp"

namespace gridstream {

/// Averages an extent, which has all of its grid, into `out`, in the form that Climatology reads.
void compute_climatology(Engine& engine, const Extent& extent, Anomaly::Period period, const Program& program,
                         const File& out, std::string_view task);

}  // namespace gridstream
