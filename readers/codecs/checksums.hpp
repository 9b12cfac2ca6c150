#pragma once

#include <cstdint>
#include <span>

namespace gridstream {

std::uint32_t crc32c(std::span<const std::byte> bytes);

/// Whether the last four bytes are the checksum of the others.
bool ends_in_crc32c(std::span<const std::byte> bytes);
bool ends_in_fletcher32(std::span<const std::byte> bytes);

}  // namespace gridstream
