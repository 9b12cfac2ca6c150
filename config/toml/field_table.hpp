#pragma once

#include <vector>

#include "config/toml/toml_entry.hpp"

namespace gridstream {

/// The fields under `[field]`, in the order written, with each `like` resolved.
std::vector<Field> read_fields(Entry entry);

}  // namespace gridstream
