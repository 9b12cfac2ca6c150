#pragma once

#include <optional>
#include <string_view>

#include "storage/storage.hpp"

namespace gridstream::grib {

/// "GRIB", three octets, and the edition.
inline constexpr Index kSignatureBytes = 8;

/// Where the first message begins whose whole signature lies in `bytes`.
std::optional<Index> find_signature(std::string_view bytes);

/// Whether a message begins near the start of the file, or of what its gzip holds. `head` is its first KiB.
bool holds_messages(const Object& file, std::string_view head);

}  // namespace gridstream::grib
