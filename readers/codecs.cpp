#include "readers/codecs.hpp"

#include <blosc.h>
#include <libdeflate.h>
#include <zstd.h>

#include <cstring>

#include "core/fail.hpp"
#include "readers/bytes.hpp"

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

}  // namespace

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
  } else if (filter.id == Filter::deflate) {
    if (!contexts_->deflate) contexts_->deflate.reset(libdeflate_alloc_decompressor());
    if (!contexts_->deflate) throw std::bad_alloc{};
    sound = libdeflate_zlib_decompress(contexts_->deflate.get(), in.data(), in.size(), out.data(), out.size(), &size) ==
            LIBDEFLATE_SUCCESS;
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

void Decoder::decode(const Layout& layout, unsigned skipped, Index stored_bytes, std::span<std::byte> buffer,
                     std::span<std::byte> spare, std::span<const Part> parts) {
  const Index cell_bytes = size_bytes(layout.stored_type);
  const Index cells = product(layout.chunk);
  Index size = stored_bytes;
  bool shuffled = false;
  for (Index stage = std::ssize(layout.filters) - 1; stage >= 0; --stage) {
    const Filter& filter = layout.filters[stage];
    if (stage < 32 && (skipped >> stage & 1U) != 0) continue;
    if (filter.id == Filter::fletcher32) {
      size = verify_checksum(buffer.first(size));
    } else if (stage == 0 && filter.id == Filter::shuffle && filter.element_bytes == cell_bytes) {
      shuffled = true;  // Undone on the way out, and only for the parts that are wanted.
    } else {
      size = undo(filter, buffer.first(size), spare);
      std::swap(buffer, spare);
    }
  }
  if (size != cells * cell_bytes) fail(ErrorCode::bad_data, "it decodes to {} bytes, not {}", size, cells * cell_bytes);
  for (const Part& part : parts) {
    if (shuffled) {
      const std::byte* planes =
          buffer.data() + part.offset / cell_bytes + (layout.swapped ? (cell_bytes - 1) * cells : 0);
      unshuffle(planes, layout.swapped ? -cells : cells, cell_bytes, std::ssize(part.out) / cell_bytes,
                part.out.data());
    } else {
      std::memcpy(part.out.data(), buffer.data() + part.offset, part.out.size());
      if (layout.swapped) swap_byte_order(part.out, cell_bytes);
    }
  }
}

}  // namespace gridstream
