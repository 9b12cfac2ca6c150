#pragma once

#include "loader/statistics/passes/pass_input.hpp"
#include "loader/statistics/saved/part_log.hpp"
#include "loader/statistics/saved/result_file.hpp"

// The names and digests under which the results of a pass are saved. Each covers all that its result depends on, and
// as little else as it can.

namespace gridstream {

/// Of what is done to the values of some variables, wherever they are read from.
std::string recipe_of(const PassInput& input, Range variables);

/// Of some steps of those variables.
PartKey key_of_part(const PassInput& input, Range variables, Range steps);

/// Each looks at the files that those steps are made from.
void add_stamps_of_part(const PassInput& input, Range variables, Range steps, StampTaker& taker);
void add_readers_of_part(const PassInput& input, Range variables, Range steps, Audience& audience);

// A request refers to its input.
PassRequest statistics_request(const PassInput& input);
PassRequest climatology_request(const PassInput& input, Anomaly::Period period);

}  // namespace gridstream
