#pragma once

#include <span>
#include <string_view>

#include "gridstream/dtype.hpp"
#include "readers/formats/grib/framing/messages.hpp"

// Packed values to cells, by every Method but the library. All of it throws DamagedBytes.

namespace gridstream::grib {

/// The bytes of one map, in memory.
struct PackedMap {
  StoredMap map;
  std::string_view bytes;
  std::string_view bitmap;  ///< A bit for each cell, or empty.

  [[nodiscard]] std::string_view data() const { return bytes.substr(map.data_at); }
};

/// Whether a map's integers fit 16-bit cells, with a value to spare if it has gaps.
bool fits_16_bits(const StoredMap& map);

/// Fills `cells` in the order of the message. As uint16 they are the packed integers, with StoredMap::kGapCell for
/// missing ones. As float they are physical values, with NaN.
void unpack(const PackedMap& packed, std::span<std::uint16_t> cells);
void unpack(const PackedMap& packed, std::span<float> cells);

/// The same for any run of cells in simple packing without a bitmap. The first begins at that bit of `data`.
void unpack_run(const StoredMap& map, std::string_view data, Index first_bit, std::span<std::uint16_t> cells);
void unpack_run(const StoredMap& map, std::string_view data, Index first_bit, std::span<float> cells);

/// For a map of edition 2 that ecCodes will decode. It trusts the counts in a message, and would write past its
/// buffers.
void check_counts(const PackedMap& packed, Index cells);

inline float physical(const StoredMap& map, double packed) {
  return static_cast<float>(packed * map.scale + map.offset);
}

}  // namespace gridstream::grib
