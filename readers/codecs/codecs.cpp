#include "readers/codecs/codecs.hpp"

#include <blosc.h>
#include <isa-l/crc.h>
#include <libdeflate.h>
#include <zstd.h>

#include <cstring>

#include "core/fail.hpp"
#include "readers/codecs/bytes.hpp"

namespace gridstream {
namespace {

/// HDF5's variant: big-endian 16-bit words, and sums that are 0 only for data that is all zeros.
std::uint32_t fletcher32(std::span<const std::byte> data) {
  const auto fold = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 0xffff + 1; };
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  while (!data.empty()) {
    const auto block = data.first(std::min<std::size_t>(data.size(), kMiB));
    for (std::size_t i = 0; i < block.size(); i += 2) {
      low += std::to_integer<std::uint64_t>(block[i]) << 8;
      if (i + 1 < block.size()) low += std::to_integer<std::uint64_t>(block[i + 1]);
      high += low;
    }
    low = fold(low);
    high = fold(high);
    data = data.subspan(block.size());
  }
  return static_cast<std::uint32_t>(high << 16 | low);
}

/// Returns the size without the checksum.
Index verify_checksum(std::span<const std::byte> data) {
  if (data.size() < 4) fail(ErrorCode::bad_data, "it is too short for its checksum");
  std::uint32_t stored = 0;
  std::memcpy(&stored, data.last(4).data(), 4);
  const std::uint32_t sum = fletcher32(data.first(data.size() - 4));
  const std::uint32_t before_hdf5_1_6_3 = (sum & 0x00ff00ffU) << 8 | (sum & 0xff00ff00U) >> 8;
  if (stored != sum && stored != before_hdf5_1_6_3) fail(ErrorCode::bad_data, "its checksum does not match");
  return std::ssize(data) - 4;
}

void untranspose(const Layout& layout, const Filter& filter, const std::byte* in, std::byte* out) {
  const Index cell_bytes = size_bytes(layout.stored_type);
  const Position strides = strides_of(layout.chunk);
  std::vector<Index> stored;
  for (const Index axis : filter.order) stored.push_back(layout.chunk[axis]);
  const Index step = strides[filter.order.back()];
  for_each_position(std::span{stored}.first(stored.size() - 1), [&](const Position& at) {
    Index first = 0;
    for (int i = 0; i < layout.rank(); ++i) first += at[i] * strides[filter.order[i]];
    for (Index i = 0; i < stored.back(); ++i, in += cell_bytes)
      std::memcpy(out + (first + i * step) * cell_bytes, in, cell_bytes);
  });
}

}  // namespace

std::uint32_t crc32c(std::span<const std::byte> bytes) {
  std::uint32_t sum = ~0U;
  while (!bytes.empty()) {
    const auto block = bytes.first(std::min<std::size_t>(bytes.size(), kGiB));
    sum = crc32_iscsi(const_cast<unsigned char*>(reinterpret_cast<const unsigned char*>(block.data())),
                      static_cast<int>(block.size()), sum);
    bytes = bytes.subspan(block.size());
  }
  return ~sum;
}

bool ends_in_crc32c(std::span<const std::byte> bytes) {
  std::uint32_t stored = 0;
  if (bytes.size() < sizeof stored) return false;
  std::memcpy(&stored, bytes.last(sizeof stored).data(), sizeof stored);
  return stored == crc32c(bytes.first(bytes.size() - sizeof stored));
}

struct Decoder::Contexts {
  std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> deflate{
      nullptr, libdeflate_free_decompressor};
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd{nullptr, ZSTD_freeDCtx};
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

Index Decoder::buffer_bytes(const Layout& layout) {
  // Compressors grow data that they cannot shrink, but by far less than this.
  return round_up(layout.chunk_bytes() + layout.chunk_bytes() / 32 + kKiB, 64);
}

Index Decoder::undo(const Filter& filter, std::span<const std::byte> in, std::span<std::byte> out) {
  std::size_t size = 0;
  bool sound = true;
  if (filter.id == Filter::shuffle) {
    const Index count = std::ssize(in) / filter.element_bytes;
    const Index shuffled = count * filter.element_bytes;
    unshuffle(in.data(), count, filter.element_bytes, count, out.data());
    std::memcpy(out.data() + shuffled, in.data() + shuffled, in.size() - shuffled);
    size = in.size();
  } else if (filter.id == Filter::deflate || filter.id == Filter::gzip) {
    if (!contexts_->deflate) contexts_->deflate.reset(libdeflate_alloc_decompressor());
    if (!contexts_->deflate) throw std::bad_alloc{};
    const auto inflate = filter.id == Filter::gzip ? libdeflate_gzip_decompress : libdeflate_zlib_decompress;
    sound =
        inflate(contexts_->deflate.get(), in.data(), in.size(), out.data(), out.size(), &size) == LIBDEFLATE_SUCCESS;
  } else if (filter.id == Filter::zstd) {
    if (!contexts_->zstd) contexts_->zstd.reset(ZSTD_createDCtx());
    if (!contexts_->zstd) throw std::bad_alloc{};
    size = ZSTD_decompressDCtx(contexts_->zstd.get(), out.data(), out.size(), in.data(), in.size());
    sound = ZSTD_isError(size) == 0;
  } else {
    sound = blosc_cbuffer_validate(in.data(), in.size(), &size) == 0 && size <= out.size() &&
            blosc_decompress_ctx(in.data(), out.data(), size, 1) == static_cast<int>(size);
  }
  if (!sound) fail(ErrorCode::bad_data, "its {} data is corrupt or fails its checksum", filter.name);
  return static_cast<Index>(size);
}

void Decoder::undo_all(const Layout& layout, unsigned skipped, Stages& stages, std::span<std::byte> last) {
  const Index cell_bytes = size_bytes(layout.stored_type);
  const Index expected = product(layout.chunk) * cell_bytes;
  auto& [bytes, free, other, shuffled] = stages;
  for (Index stage = std::ssize(layout.filters) - 1; stage >= 0; --stage) {
    const Filter& filter = layout.filters[stage];
    if (stage < 32 && (skipped >> stage & 1U) != 0) continue;
    if (filter.id == Filter::fletcher32) {
      bytes = bytes.first(verify_checksum(bytes));
    } else if (filter.id == Filter::crc32c) {
      if (!ends_in_crc32c(bytes)) fail(ErrorCode::bad_data, "its checksum does not match");
      bytes = bytes.first(bytes.size() - 4);
    } else if (stage == 0 && filter.id == Filter::shuffle && filter.element_bytes == cell_bytes) {
      shuffled = true;
    } else {
      const auto out = stage == 0 && !last.empty() ? last : free;
      const bool moves_bytes = filter.id == Filter::transpose || filter.id == Filter::shuffle;
      if (moves_bytes && (bytes.size() > out.size() || (stage == 0 && std::ssize(bytes) != expected))) break;
      if (filter.id == Filter::transpose) untranspose(layout, filter, bytes.data(), out.data());
      bytes = out.first(filter.id == Filter::transpose ? expected : undo(filter, bytes, out));
      std::swap(free, other);
    }
  }
  if (std::ssize(bytes) != expected)
    fail(ErrorCode::bad_data, "it decodes to {} bytes, not {}", bytes.size(), expected);
}

void Decoder::deliver(const Layout& layout, const Stages& stages, const Part& part) {
  const Index cell_bytes = size_bytes(layout.stored_type);
  const Index cells = product(layout.chunk);
  if (stages.shuffled) {
    const std::byte* planes =
        stages.bytes.data() + part.offset / cell_bytes + (layout.swapped ? (cell_bytes - 1) * cells : 0);
    return unshuffle(planes, layout.swapped ? -cells : cells, cell_bytes, std::ssize(part.out) / cell_bytes,
                     part.out.data());
  }
  if (part.out.data() != stages.bytes.data())
    std::memcpy(part.out.data(), stages.bytes.data() + part.offset, part.out.size());
  if (layout.swapped) swap_byte_order(part.out, cell_bytes);
}

void Decoder::decode(const Layout& layout, unsigned skipped, Index stored_bytes, std::span<std::byte> buffer,
                     std::span<std::byte> spare, std::span<const Part> parts) {
  const bool whole =
      parts.size() == 1 && std::ssize(parts[0].out) == product(layout.chunk) * size_bytes(layout.stored_type);
  Stages stages{buffer.first(stored_bytes), spare, buffer};
  undo_all(layout, skipped, stages, whole ? parts[0].out : std::span<std::byte>{});
  for (const Part& part : parts) deliver(layout, stages, part);
}

const std::byte* Decoder::decode_in_passing(const Layout& layout, std::span<const std::byte> stored,
                                            std::span<std::byte> buffer, std::span<std::byte> spare) {
  Stages stages{stored, buffer, spare};
  undo_all(layout, 0, stages, {});
  const bool aligned = reinterpret_cast<std::uintptr_t>(stages.bytes.data()) % size_bytes(layout.stored_type) == 0;
  if (aligned && !stages.shuffled && !layout.swapped) return stages.bytes.data();
  deliver(layout, stages, {0, stages.free.first(stages.bytes.size())});
  return stages.free.data();
}

}  // namespace gridstream
