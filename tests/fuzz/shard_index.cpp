#include <cstdlib>

#include "readers/formats/zarr/chunks/shard.hpp"
#include "tests/fuzz/bytes_in_memory.hpp"

using namespace gridstream;

/// Two bytes choose the shard's form; the rest is the shard. Nothing outside it is read, or pointed at.
extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, std::size_t size) {
  constexpr std::size_t kPrefix = 2;
  if (size < kPrefix) return 0;
  const auto scheme = std::make_shared<zarr::Scheme>();
  scheme->shard = {1 + data[0] % 3, 1, 1 + data[0] / 3 % 3};
  scheme->index_first = (data[1] & 1U) != 0;
  scheme->index_checksum = (data[1] & 2U) != 0;
  Layout layout;
  layout.shape = {9, 16, 48};
  layout.chunk = {1, 16, 16};
  layout.scheme = scheme;
  const BytesInMemory shard{{data + kPrefix, size - kPrefix}};
  zarr::read_summaries(shard, layout, (data[1] & 4U) != 0);
  try {
    for (const zarr::IndexEntry& entry : zarr::read_index(shard, layout)) {
      if (!entry.is_empty() && (entry.offset < 0 || entry.offset + entry.size_bytes > shard.size_bytes())) std::abort();
    }
  } catch (const DamagedBytes&) {
    return 0;
  }
  return 0;
}
