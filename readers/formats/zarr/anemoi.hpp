#pragma once

#include "readers/formats/container.hpp"

// The datasets of ECMWF's anemoi: one array `data` of [date, variable, member, cell], with `dates`, `latitudes` and
// `longitudes` beside it, and the variables' names in the attributes of the root.

namespace gridstream::zarr {

/// All that is read of one. Early datasets have the names in the singular.
inline constexpr std::array kAnemoiArrays{"data", "dates", "latitudes", "longitudes", "latitude", "longitude"};

/// On the latitudes and longitudes of a dataset that has rows and columns: the array that has them as one list.
inline constexpr const char* kAsList = "_as_list";

/// Whether the attributes of a root name variables, as those of such a dataset do.
bool names_variables(const Attributes& root);

/// If the arrays are those of such a dataset, makes them read as CF would have them, with an array for each variable,
/// and returns true. Of the attributes of the root it leaves those that say whose the data is. Throws for a dataset
/// that is no series of maps, or that contradicts itself.
bool present_as_anemoi(const SourceFile& store, Attributes& root, std::vector<Array>& arrays);

/// Makes them NaN, like times that were never written, if `values` are from the dates of such a dataset.
void blank_missing_dates(const Array& array, std::span<Number> values);

/// A list such as "stdev", which has a number for each variable. Empty if there is none of that name.
std::optional<std::vector<Number>> read_anemoi_statistic(const SourceFile& store, const std::string& name);

/// Those of one of its variables.
DimensionNames anemoi_dimensions(const Array& variable);

}  // namespace gridstream::zarr
