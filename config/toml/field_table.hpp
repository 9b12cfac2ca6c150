#pragma once

#include <vector>

#include "config/toml/toml_entry.hpp"

namespace gridstream {

/// The fields under `[field]`, in the order written, with each `like` resolved.
std::vector<Field> read_fields(Entry entry);

/// A field's `times`.
std::vector<TimeOffset> read_times(Entry entry);

/// Those that a field's table may have.
std::vector<std::string> field_keys();

}  // namespace gridstream
