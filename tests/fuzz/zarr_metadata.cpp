#include <cstdlib>

#include "readers/formats/chunks/array_reader.hpp"
#include "readers/formats/zarr/chunks/shard.hpp"
#include "readers/formats/zarr/metadata/metadata.hpp"

/// An array's document, of either version. One that is accepted has a shape that can be cut into its chunks, and a
/// scheme that survives the index cache.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace gridstream;
  Array array;
  try {
    const Json document = zarr::parse_document({data, size}, "fuzz");
    array = document.contains("chunk_grid") ? zarr::array_from_v3("v/", document)
                                            : zarr::array_from_v2("v/", document, zarr::member(document, "attributes"));
  } catch (const Error&) {
    return 0;
  } catch (const Json::exception&) {
    return 0;
  }
  const Layout& layout = array.layout;
  if (layout.chunk.size() != layout.shape.size() || product(layout.chunk) < 1) std::abort();
  if (!array.problem.empty() || array.rank() > kMaxRank || layout.chunk_bytes() > kMaxChunkBytes) return 0;
  Layout loaded = layout;
  loaded.scheme = zarr::Scheme::load(layout.scheme->save());
  if (zarr::key_at(loaded, {}) != zarr::key_at(layout, {}) || zarr::shard_shape(loaded) != zarr::shard_shape(layout))
    std::abort();
  if (decoding_bytes(layout) <= 0) std::abort();
  return 0;
}
