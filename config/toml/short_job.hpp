#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/json.hpp"
#include "gridstream/job.hpp"

namespace gridstream {

/// What the shorthand `steps` stands for: the anchor and the steps after it, `count` in all.
std::vector<TimeOffset> consecutive_steps(std::int64_t count);

/// The keys of a job that are no tables of fields, splits or parts, and name no frozen job: `batch`, `patch` and so on.
std::vector<std::string> setting_keys();

/// The tables of a job with one field of `files` and one split, both under their default names.
///
/// `options` has the job's settings, and the keys of that field and split, side by side. Of those that share a name,
/// `grid` is the job's and `select` the field's. There are two shorthands. `steps = 3` is `times = [0, 1, 2]`, and
/// `normalise`, which is true or a method, is one more transform after the others.
Json job_of_files(const Json& files, const Json& options);

}  // namespace gridstream
