#include "readers/codecs/codecs.hpp"

#include <blosc.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>

#include "readers/codecs/bytes.hpp"
#include "readers/codecs/checksums.hpp"
#include "readers/codecs/number_filters.hpp"
#include "readers/codecs/positions.hpp"

namespace gridstream {
namespace {

using Bytes = std::span<const std::byte>;
/// How many bytes a filter gave; empty if its input is corrupt.
using Undone = std::optional<std::size_t>;

[[noreturn]] void fail_size(std::size_t actual, Index expected) {
  throw DamagedBytes{fmt::format("it decodes to {} bytes, not {}", actual, expected)};
}

Index untranspose(const ChunkCoding& coding, const Filter& filter, Bytes in, std::span<std::byte> out) {
  if (std::ssize(in) != coding.cells_bytes()) fail_size(in.size(), coding.cells_bytes());
  const Index cell_bytes = size_bytes(coding.stored_type);
  const Position strides = strides_of(coding.chunk);
  std::vector<Index> stored;
  stored.reserve(filter.order.size());
  for (const Index axis : filter.order) stored.push_back(coding.chunk[axis]);
  const Index step = strides[filter.order.back()];
  const std::byte* next = in.data();
  for_each_position(std::span{stored}.first(stored.size() - 1), [&](const Position& at) {
    Index first = 0;
    for (std::size_t i = 0; i < stored.size(); ++i) first += at[i] * strides[filter.order[i]];
    for (Index i = 0; i < stored.back(); ++i) {
      std::memcpy(out.data() + (first + i * step) * cell_bytes, next, cell_bytes);
      next += cell_bytes;
    }
  });
  return coding.cells_bytes();
}

/// Bytes after the last whole element were not moved.
Undone undo_shuffle(Index element_bytes, Bytes in, std::span<std::byte> out) {
  if (in.size() > out.size()) return std::nullopt;
  const Index count = std::ssize(in) / element_bytes;
  const Index shuffled = count * element_bytes;
  unshuffle(in.data(), count, element_bytes, count, out.data());
  std::memcpy(out.data() + shuffled, in.data() + shuffled, in.size() - shuffled);
  return in.size();
}

Undone undo_blosc(Bytes in, std::span<std::byte> out) {
  std::size_t size = 0;
  if (blosc_cbuffer_validate(in.data(), in.size(), &size) != 0 || size > out.size()) return std::nullopt;
  if (blosc_decompress_ctx(in.data(), out.data(), size, 1) != static_cast<int>(size)) return std::nullopt;
  return size;
}

/// numcodecs' framing: the decoded size in four bytes, then one block.
Undone undo_lz4(Bytes in, std::span<std::byte> out) {
  std::int32_t size = 0;
  if (in.size() < sizeof size || in.size() > std::numeric_limits<int>::max()) return std::nullopt;
  std::memcpy(&size, in.data(), sizeof size);
  if (size < 0 || size > std::ssize(out)) return std::nullopt;
  const Bytes block = in.subspan(sizeof size);
  const int made = LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()), reinterpret_cast<char*>(out.data()),
                                       static_cast<int>(block.size()), size);
  if (made != size) return std::nullopt;
  return size;
}

}  // namespace

/// What the decompressors keep between chunks. Each is made at its first use.
struct Decoder::Contexts {
  std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> deflate{
      nullptr, libdeflate_free_decompressor};
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd{nullptr, ZSTD_freeDCtx};

  Undone inflate(decltype(&libdeflate_zlib_decompress) decompress, Bytes in, std::span<std::byte> out) {
    if (!deflate) deflate.reset(libdeflate_alloc_decompressor());
    if (!deflate) throw std::bad_alloc{};
    std::size_t size = 0;
    const auto result = decompress(deflate.get(), in.data(), in.size(), out.data(), out.size(), &size);
    if (result != LIBDEFLATE_SUCCESS) return std::nullopt;
    return size;
  }

  Undone undo_zstd(Bytes in, std::span<std::byte> out) {
    if (!zstd) zstd.reset(ZSTD_createDCtx());
    if (!zstd) throw std::bad_alloc{};
    const std::size_t size = ZSTD_decompressDCtx(zstd.get(), out.data(), out.size(), in.data(), in.size());
    if (ZSTD_isError(size) != 0) return std::nullopt;
    return size;
  }
};

bool can_decode(const Filter& filter) {
  return filter.id == Filter::deflate || filter.id == Filter::fletcher32 || filter.id == Filter::blosc ||
         filter.id == Filter::zstd || (filter.id == Filter::shuffle && filter.element_bytes > 0);
}

std::string filter_name(int id, std::string_view label) {
  switch (id) {
    case Filter::deflate: return "deflate";
    case Filter::shuffle: return "shuffle";
    case Filter::fletcher32: return "fletcher32";
    case Filter::blosc: return "blosc";
    case Filter::zstd: return "zstd";
    default: return label.empty() ? fmt::format("filter {}", id) : std::string{label.substr(0, label.find(';'))};
  }
}

Decoder::Decoder() : contexts_(std::make_unique<Contexts>()) {}
Decoder::~Decoder() = default;

Index Decoder::buffer_bytes(const ChunkCoding& coding) {
  Index widest_cell = size_bytes(coding.stored_type);
  for (const Filter& filter : coding.filters) {
    widest_cell = std::max({widest_cell, size_bytes(filter.encoded.type), size_bytes(filter.decoded.type)});
  }
  // Compressors grow data that they cannot shrink, but by far less than this.
  constexpr Index kGrowthDivisor = 32;
  constexpr Index kCacheLineBytes = 64;
  const Index bytes = saturating_mul(product(coding.chunk), widest_cell);
  return round_up(bytes + bytes / kGrowthDivisor + kKiB, kCacheLineBytes);
}

Index Decoder::undo_bytes(const Filter& filter, Bytes in, std::span<std::byte> out) {
  Undone size;
  switch (filter.id) {
    case Filter::shuffle: size = undo_shuffle(filter.element_bytes, in, out); break;
    case Filter::deflate: size = contexts_->inflate(libdeflate_zlib_decompress, in, out); break;
    case Filter::gzip: size = contexts_->inflate(libdeflate_gzip_decompress, in, out); break;
    case Filter::zstd: size = contexts_->undo_zstd(in, out); break;
    case Filter::blosc: size = undo_blosc(in, out); break;
    case Filter::lz4: size = undo_lz4(in, out); break;
    case Filter::adler32_checksum:
    case Filter::crc32_checksum:
    case Filter::crc32c_checksum:
    case Filter::fletcher32:
      in = without_checksum(filter, in);
      if (in.size() > out.size()) break;
      std::copy(in.begin(), in.end(), out.begin());
      size = in.size();
      break;
    default: size = undo_number_filter(filter, in, out);
  }
  if (!size) throw DamagedBytes{fmt::format("its {} data is corrupt or fails its checksum", filter.name)};
  return static_cast<Index>(*size);
}

void Decoder::undo_all(const ChunkCoding& coding, unsigned skipped, Stages& stages, std::span<std::byte> last) {
  for (Index stage = std::ssize(coding.filters) - 1; stage >= 0; --stage) {
    const Filter& filter = coding.filters[stage];
    if (stage < std::numeric_limits<unsigned>::digits && (skipped >> stage & 1U) != 0) continue;
    if (filter.is_checksum()) {
      stages.bytes = without_checksum(filter, stages.bytes);  // Where they lie, with no copy.
    } else if (stage == 0 && filter.id == Filter::shuffle && filter.element_bytes == size_bytes(coding.stored_type)) {
      stages.shuffled = true;
    } else if (filter.id == Filter::blosc) {
      const BloscHeader header = undo_blosc_frame(stages.bytes, stages.free, stages.other, *this);
      if (stage == 0) {
        stages.blosc = header;
        stages.bytes = stages.free.first(header.decoded_bytes);
      } else {
        unshuffle_blosc_frame(header, stages.free.data(), {0, stages.other.first(header.decoded_bytes)});
        stages.bytes = stages.other.first(header.decoded_bytes);
      }
    } else {
      const std::span out = stage == 0 && !last.empty() ? last : stages.free;
      const Index size = filter.id == Filter::transpose ? untranspose(coding, filter, stages.bytes, out)
                                                        : undo_bytes(filter, stages.bytes, out);
      stages.bytes = out.first(size);
      std::swap(stages.free, stages.other);
    }
  }
  if (std::ssize(stages.bytes) != coding.cells_bytes()) fail_size(stages.bytes.size(), coding.cells_bytes());
}

void Decoder::deliver(const ChunkCoding& coding, const Stages& stages, const Part& part) {
  const Index cell_bytes = size_bytes(coding.stored_type);
  if (stages.shuffled) {
    const std::byte* planes = stages.bytes.data() + part.offset / cell_bytes;
    Index plane_stride = product(coding.chunk);
    if (coding.swapped) {  // Taking the planes from last to first swaps the bytes.
      planes += (cell_bytes - 1) * plane_stride;
      plane_stride = -plane_stride;
    }
    unshuffle(planes, plane_stride, cell_bytes, std::ssize(part.out) / cell_bytes, part.out.data());
    return;
  }
  if (stages.blosc) {
    unshuffle_blosc_frame(*stages.blosc, stages.bytes.data(), part);
  } else if (part.out.data() != stages.bytes.data()) {
    std::memcpy(part.out.data(), stages.bytes.data() + part.offset, part.out.size());
  }
  if (coding.swapped) swap_byte_order(part.out, cell_bytes);
}

void Decoder::decode(const ChunkCoding& coding, unsigned skipped, Bytes stored, std::span<std::byte> buffer,
                     std::span<std::byte> spare, std::span<const Part> parts) {
  const bool whole = parts.size() == 1 && std::ssize(parts[0].out) == coding.cells_bytes();
  Stages stages{stored, spare, buffer};
  undo_all(coding, skipped, stages, whole ? parts[0].out : std::span<std::byte>{});
  for (const Part& part : parts) deliver(coding, stages, part);
}

}  // namespace gridstream
