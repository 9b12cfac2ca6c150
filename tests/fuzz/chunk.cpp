#include "gridstream/error.hpp"
#include "readers/codecs/codecs.hpp"

/// Six bytes choose a type, a size and a pipeline; the rest is the stored chunk.
extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, std::size_t size) {
  using namespace gridstream;
  constexpr std::size_t kPrefix = 6;
  constexpr std::array kFilters{Filter::deflate, Filter::shuffle, Filter::fletcher32, Filter::blosc, Filter::zstd};
  if (size < kPrefix) return 0;
  Layout layout;
  layout.type = layout.stored_type = static_cast<DType>(data[0] % 10);
  layout.swapped = data[0] > 127;
  layout.chunk = {1 + data[1]};
  for (int i = 2; i < 5; ++i) layout.filters.push_back({kFilters[data[i] % kFilters.size()], 1 + data[i] / 24});
  std::vector<std::byte> buffer(Decoder::buffer_bytes(layout));
  std::vector<std::byte> spare(buffer.size());
  std::vector<std::byte> cells(layout.chunk_bytes());
  const auto stored = std::as_bytes(std::span{data + kPrefix, std::min(size - kPrefix, buffer.size())});
  std::copy(stored.begin(), stored.end(), buffer.begin());
  const Part whole{0, cells};
  try {
    Decoder{}.decode(layout, data[5], std::ssize(stored), buffer, spare, {&whole, 1});
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
