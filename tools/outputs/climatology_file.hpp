#pragma once

#include <string>

#include "gridstream/dataset.hpp"

namespace gridstream::cli {

/// Writes NetCDF-4 with one variable, `climatology(dayofyear or month, channel, y, x)`.
void write_climatology(const ClimatologyMaps& maps, Anomaly::Period period, const std::string& path);

}  // namespace gridstream::cli
