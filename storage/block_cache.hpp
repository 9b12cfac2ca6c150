#pragma once

#include <memory>

#include "storage/storage.hpp"

namespace gridstream {

/// For metadata, which is read in many small pieces that lie near each other: `object`, read in whole blocks, of which
/// it keeps a few. They take under a MiB.
std::shared_ptr<const Object> with_block_cache(std::shared_ptr<const Object> object);

}  // namespace gridstream
