#include <algorithm>
#include <array>
#include <cstdlib>

#include "readers/codecs/blosc_blocks.hpp"
#include "readers/codecs/codecs.hpp"

/// Six bytes choose a type, a size and a pipeline; the rest is the stored chunk. It is also read as a blosc frame,
/// block by block.
extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, std::size_t size) {
  using namespace gridstream;
  constexpr std::size_t kPrefix = 6;
  constexpr int kStoredTypes = static_cast<int>(DType::float64) + 1;
  constexpr std::array kFilters{Filter::deflate, Filter::shuffle, Filter::fletcher32,
                                Filter::blosc,   Filter::zstd,    Filter::lz4,
                                Filter::cast,    Filter::delta,   Filter::fixed_scale_offset};
  if (size < kPrefix) return 0;
  ChunkCoding coding{static_cast<DType>(data[0] % kStoredTypes), data[0] > 127, {1 + data[1]}};
  for (const int choice : std::span{data + 2, 3}) {
    coding.filters.push_back({.id = kFilters[choice % kFilters.size()],
                              .element_bytes = 1 + choice / 24,
                              .encoded = {static_cast<DType>(choice / 24)},
                              .decoded = {coding.stored_type}});
  }
  std::vector<std::byte> buffer(Decoder::buffer_bytes(coding));
  std::vector<std::byte> spare(buffer.size());
  std::vector<std::byte> cells(coding.cells_bytes());
  const auto stored = std::as_bytes(std::span{data + kPrefix, std::min(size - kPrefix, buffer.size())});
  const auto read = [&](Index offset, std::span<std::byte> out) {
    if (offset < 0 || offset + std::ssize(out) > std::ssize(stored)) std::abort();
    std::copy_n(stored.begin() + offset, out.size(), out.begin());
  };
  const Part whole{0, cells};
  Decoder decoder;
  try {
    if (data[5] > 127) {
      decode_blosc_blocks(coding, std::ssize(stored), read, buffer, spare, {&whole, 1}, decoder);
    } else {
      decoder.decode(coding, data[5], stored, buffer, spare, {&whole, 1});
    }
  } catch (const DamagedBytes&) {
    return 0;
  }
  return 0;
}
