#pragma once

#include "loader/fields/opened_job.hpp"
#include "writers/output/schema.hpp"

namespace gridstream::cache {

/// Gives the request the cells that the job's splits use, and their coordinates.
void choose_region(const OpenedJob& opened, SchemaRequest& request);

}  // namespace gridstream::cache
