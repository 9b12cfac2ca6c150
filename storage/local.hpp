#pragma once

#include "storage/storage.hpp"

namespace gridstream {

/// The file system.
const Storage& local_storage();

}  // namespace gridstream
