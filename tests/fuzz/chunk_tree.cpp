#include "readers/formats/hdf5/chunks/chunk_tree.hpp"

#include "readers/formats/hdf5/object_header.hpp"
#include "tests/fuzz/bytes_in_memory.hpp"

using namespace gridstream;

/// The bytes begin with a dataset's header, or else with the root of its tree. Nothing outside them is read.
extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, std::size_t size) {
  const BytesInMemory file{{data, size}};
  const auto read = [&](Range bytes) { return std::optional{file.read_some(bytes.begin, bytes.size())}; };
  Layout layout;
  layout.shape = {9, 40};
  layout.extent = {7, 40};
  layout.chunk = {1, 16};
  const hdf5::ChunkTree tree{.file = file, .root = hdf5::find_chunk_tree(0, 0, read).value_or(0)};
  try {
    for (const hdf5::ChunkAddress& address : tree.addresses(layout, {2, 25})) {
      if (address.bytes.begin < 0 || address.bytes.size() < 0) std::abort();
    }
  } catch (const DamagedBytes&) {
    return 0;
  }
  return 0;
}
