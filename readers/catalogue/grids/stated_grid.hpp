#pragma once

#include "readers/catalogue/catalogue.hpp"

namespace gridstream {

/// The grid that a job states, as a series whose first file names it in messages. It has variables only if `like`
/// names a file of maps.
Series open_stated_grid(const StatedGrid& stated, const JobOrigin& origin, const std::shared_ptr<GridMemory>& memory,
                        const Reporter& reporter);

}  // namespace gridstream
