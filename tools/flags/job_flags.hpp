#pragma once

#include "gridstream/gridstream.hpp"
#include "tools/flags/arguments.hpp"

namespace gridstream::cli {

/// The flags that choose data, followed by `own`.
Flags reading_flags(Flags own = {});

/// Those, the flags that shape samples, and `own`.
Flags sampling_flags(Flags own = {});

/// Those of a command's `flags` that it takes with this SOURCE. A job file or a frozen job shapes its own fields.
Flags usable_flags(Flags flags, const Arguments& arguments);

/// The job that SOURCE and the flags describe.
Job job_from(const Arguments& arguments);
/// The same for a command that also takes a mixture as a whole.
Job job_or_mixture_from(const Arguments& arguments);

/// --split, or else the first.
std::string split_from(const Arguments& arguments, const Job& job);

StreamOptions stream_options_from(const Arguments& arguments);

}  // namespace gridstream::cli
