#pragma once

#include "readers/formats/zarr/cache_marks.hpp"
#include "writers/cache/plan.hpp"

// What a cache records of its sources, so that it can tell later whether they were revised.

namespace gridstream::cache {

/// What the sources hold of the cache once the plan is done: its new steps, and those of `earlier`.
Portions portions_after(const FolderPlan& plan, Extent earlier, const Timeline& cached);

/// Records the files that the new steps come from, and seals the plan.
void add_sources(FolderPlan& plan, const Portions& portions, zarr::CacheMarks& marks, const Reporter& reporter);

}  // namespace gridstream::cache
