#include "readers/formats/grib/packing/unpack.hpp"

#include <fmt/format.h>
#include <libaec.h>

#include <algorithm>
#include <limits>

#include "readers/codecs/bytes.hpp"
#include "readers/formats/grib/framing/octets.hpp"
#include "readers/formats/grib/packing/complex_packing.hpp"
#include "readers/formats/grib/packing/png_packing.hpp"

namespace gridstream::grib {
namespace {

template <class Cell>
Cell to_cell(const StoredMap& map, std::uint32_t packed) {
  if constexpr (std::is_same_v<Cell, float>) {
    return physical(map, packed);
  } else {
    return static_cast<Cell>(packed);
  }
}

template <class Cell>
void unpack_simple(const StoredMap& map, std::string_view data, Index first_bit, std::span<Cell> cells) {
  BitReader bits{data, first_bit};
  if (bits.bits_left() < std::ssize(cells) * map.bits) throw DamagedBytes{"its values are too few for its cells"};
  if (sizeof(Cell) == 2 && map.bits == 16 && !cells.empty()) {
    std::memcpy(cells.data(), data.data() + first_bit / 8, cells.size_bytes());
    return swap_byte_order(std::as_writable_bytes(cells), sizeof(Cell));
  }
  const StoredMap own = map;  // So that the compiler knows that no store changes it.
  for (Cell& cell : cells) cell = to_cell<Cell>(own, bits.next(own.bits));
}

/// Turns integers at the start of `cells` into cells. It goes from the end, since they may be narrower.
template <class Integer, class Cell>
void widen_in_place(const StoredMap& map, std::span<Cell> cells) {
  constexpr Index kBlock = 512;
  std::array<Integer, kBlock> block{};
  const StoredMap own = map;
  for (Index end = std::ssize(cells); end > 0; end -= kBlock) {
    const Index begin = std::max<Index>(end - kBlock, 0);
    std::memcpy(block.data(), std::as_bytes(cells).data() + begin * sizeof(Integer), (end - begin) * sizeof(Integer));
    for (Index i = begin; i < end; ++i) cells[i] = to_cell<Cell>(own, block[i - begin]);
  }
}

template <class Cell>
void unpack_ccsds(const PackedMap& packed, std::span<Cell> cells) {
  const unsigned bits = packed.map.bits;
  const std::size_t sample_bytes = std::bit_ceil((bits + 7) / 8);
  aec_stream stream{};
  stream.bits_per_sample = bits;
  // These two flags only say how the samples lay in the writer's memory.
  stream.flags = static_cast<unsigned>(unsigned_at(packed.bytes, 22) & ~(AEC_DATA_3BYTE | AEC_DATA_MSB));
  stream.block_size = static_cast<unsigned>(unsigned_at(packed.bytes, 23));
  stream.rsi = static_cast<unsigned>(unsigned_at(packed.bytes, 24, 2));
  // The limits of the standard, which libaec checks only when it encodes.
  const bool is_sound = stream.block_size >= 2 && stream.block_size <= 64 && stream.block_size % 2 == 0 &&
                        stream.rsi >= 1 && stream.rsi <= 4096 && (bits <= 4 || (stream.flags & AEC_RESTRICTED) == 0);
  if (!is_sound) throw DamagedBytes{"its CCSDS parameters are impossible"};
  stream.next_in = reinterpret_cast<const unsigned char*>(packed.data().data());
  stream.avail_in = packed.data().size();
  stream.next_out = reinterpret_cast<unsigned char*>(cells.data());
  stream.avail_out = cells.size() * sample_bytes;
  if (aec_buffer_decode(&stream) != AEC_OK || stream.avail_out != 0) throw DamagedBytes{"its CCSDS data is corrupt"};
  if (sample_bytes == 1) widen_in_place<std::uint8_t>(packed.map, cells);
  if constexpr (std::is_same_v<Cell, float>) {
    if (sample_bytes == 2) widen_in_place<std::uint16_t>(packed.map, cells);
    if (sample_bytes == 4) widen_in_place<std::uint32_t>(packed.map, cells);
  }
}

template <class Cell>
void unpack_png(const PackedMap& packed, std::span<Cell> cells) {
  constexpr int kCellBits = 8 * sizeof(Cell);
  read_png_rows(packed.data(), std::ssize(cells), [&](const PngRow& row) {
    if (row.bits > kCellBits) throw DamagedBytes{"its PNG image is deeper than its values"};
    StoredMap as_simple = packed.map;
    as_simple.bits = static_cast<std::uint8_t>(row.bits);
    unpack_simple(as_simple, row.bytes, 0, cells.subspan(row.cells.begin, row.cells.size()));
  });
}

bool has_value(std::string_view bitmap, Index cell) {
  return (static_cast<std::uint8_t>(bitmap[cell >> 3]) & (0x80U >> (cell & 7))) != 0;
}

Index count_values(std::string_view bitmap, Index cells) {
  Index count = 0;
  for (const char byte : bitmap.substr(0, cells / 8)) count += std::popcount(static_cast<std::uint8_t>(byte));
  for (Index cell = cells / 8 * 8; cell < cells; ++cell) count += has_value(bitmap, cell) ? 1 : 0;
  return count;
}

void require_count(const PackedMap& packed, Index values) {
  if (const Index stated = unsigned_at(packed.bytes, 6, 4); stated != values)
    throw DamagedBytes{fmt::format("it has {} values for {} cells", stated, values)};
}

template <class Cell>
void unpack_values(const PackedMap& packed, std::span<Cell> values) {
  const Method method{packed.map.method};
  if (method == Method::simple) return unpack_simple(packed.map, packed.data(), 0, values);
  require_count(packed, std::ssize(values));
  if (method == Method::ccsds) unpack_ccsds(packed, values);
  if (method == Method::png) unpack_png(packed, values);
  if constexpr (std::is_same_v<Cell, float>) {
    if (method == Method::complex) unpack_complex(packed, values);
  }
}

template <class Cell>
void unpack_cells(const PackedMap& packed, std::span<Cell> cells, Cell gap) {
  if (packed.bitmap.empty()) return unpack_values(packed, cells);
  Index values = count_values(packed.bitmap, std::ssize(cells));
  if (values > 0) unpack_values(packed, cells.first(values));
  for (Index cell = std::ssize(cells) - 1; cell >= 0; --cell)
    cells[cell] = has_value(packed.bitmap, cell) ? cells[--values] : gap;
}

}  // namespace

bool fits_16_bits(const StoredMap& map) {
  const Method method{map.method};
  if (method == Method::complex || method == Method::library) return false;
  return map.bits <= (map.has_gaps ? 15 : 16);
}

void check_counts(const PackedMap& packed, Index cells) {
  const Index values = packed.bitmap.empty() ? cells : count_values(packed.bitmap, cells);
  require_count(packed, values);
  const std::string_view data = packed.data();
  const Index number = unsigned_at(packed.bytes, 10, 2);
  if ((number != 40 && number != 40'000) || !data.starts_with("\xff\x4f\xff\x51")) return;
  const Index width = unsigned_at(data, 9, 4) - unsigned_at(data, 17, 4);
  const Index height = unsigned_at(data, 13, 4) - unsigned_at(data, 21, 4);
  if (width < 1 || height < 1 || saturating_mul(width, height) != values)
    throw DamagedBytes{fmt::format("its JPEG image of {} x {} does not hold its {} values", height, width, values)};
}

void unpack(const PackedMap& packed, std::span<std::uint16_t> cells) {
  unpack_cells(packed, cells, StoredMap::kGapCell);
}

void unpack(const PackedMap& packed, std::span<float> cells) {
  unpack_cells(packed, cells, std::numeric_limits<float>::quiet_NaN());
}

void unpack_run(const StoredMap& map, std::string_view data, Index first_bit, std::span<std::uint16_t> cells) {
  unpack_simple(map, data, first_bit, cells);
}

void unpack_run(const StoredMap& map, std::string_view data, Index first_bit, std::span<float> cells) {
  unpack_simple(map, data, first_bit, cells);
}

}  // namespace gridstream::grib
