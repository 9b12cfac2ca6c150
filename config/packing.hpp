#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gridstream/job.hpp"

namespace gridstream {

/// "scale=0.01,offset=0,missing=-999,-998,valid=0:100,vars=a,b", in any order and each part optional; "missing=none".
/// Throws ErrorCode::invalid_job with the cause and an example.
StatedPacking parse_packing(std::string_view text);

/// The same spelling. It is saved in statistics and stream states. Empty if nothing is stated.
std::string format_packing(const StatedPacking& packing);

/// What the entries say about one variable, given by its path in the file. Later entries win.
StatedPacking packing_for(const std::vector<StatedPacking>& entries, std::string_view variable);

/// Whether `written` is the variable's whole path, with or without a "/" before it, or its last part.
bool names_variable(std::string_view written, std::string_view path);

/// The cause and the way out, if an entry makes no sense; else empty.
std::string fault_in(const StatedPacking& packing);

}  // namespace gridstream
