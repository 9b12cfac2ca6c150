#pragma once

#include <vector>

#include "config/toml/toml_entry.hpp"

namespace gridstream {

/// A field's `transform`: a list of bare words and tables.
std::vector<Transform> read_transforms(Entry entry);

}  // namespace gridstream
