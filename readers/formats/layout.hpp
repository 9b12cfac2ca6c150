#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/function_ref.hpp"
#include "core/numbers.hpp"
#include "gridstream/dtype.hpp"

namespace gridstream {

// Limits, far above real use. A file past them is refused before anything is allocated for it.
inline constexpr int kMaxRank = 8;
inline constexpr Index kMaxAxisLength = Index{1} << 24;
inline constexpr Index kMaxChannels = Index{1} << 16;
inline constexpr Index kMaxChunkBytes = 4 * kGiB;
inline constexpr Index kMaxHeaderBytes = 32 * kMiB;

/// A place in an array, or in its grid of chunks. Entries past the rank are 0.
using Position = std::array<Index, kMaxRank>;

enum class ReadPath : std::uint8_t {
  bands,    ///< Contiguous bytes, cut into chunks of our choosing and read with pread.
  chunks,   ///< HDF5 chunks that we decode ourselves, in parallel.
  library,  ///< Whatever HDF5 must decode for us, one chunk at a time.
  zarr,     ///< Chunks of a Zarr store, which we decode in parallel.
};

/// One stage of an HDF5 filter pipeline, or of a Zarr codec chain.
struct Filter {
  /// HDF5's numbers; negative for what only Zarr has.
  enum Id : int {
    deflate = 1,
    shuffle = 2,
    fletcher32 = 3,
    blosc = 32001,
    zstd = 32015,
    gzip = -1,
    crc32c = -2,
    transpose = -3
  };

  int id = 0;
  Index element_bytes = 0;  ///< For shuffle.
  std::string name;
  std::vector<Index> order;  ///< For transpose: the axes, as they are stored.
};

/// Where a Zarr array keeps its chunks.
struct ZarrLayout {
  std::string prefix;  ///< Of their keys.
  char separator = '/';
  std::vector<Index> shard;  ///< In chunks. Empty without shards.
  bool index_first = false;
  bool index_checksum = false;
  std::uint64_t fill = 0;  ///< The bytes of each cell of an absent chunk.
};

/// How an array lies in its file. Files that agree in it share one object.
struct Layout {
  std::string array;
  ReadPath path = ReadPath::bands;
  DType stored_type = DType::float32;
  DType type = DType::float32;  ///< Of decoded chunks: wider where the stored type has no value left for "missing".
  bool swapped = false;         ///< The stored byte order is not the host's.
  std::vector<Index> shape;
  std::vector<Index> extent;  ///< The stored part of `shape`: less for an array that lags its unlimited dimension.
  std::vector<Index> chunk;
  std::vector<Filter> filters;  ///< In the order of writing.
  Index record_bytes = 0;       ///< Classic record variables: the distance between steps of axis 0.
  bool raw_edges = false;       ///< Chunks that overhang the extent skipped the filters.
  bool addressable = false;     ///< HDF5 gives the chunks' addresses quickly and rightly, so pread can fetch them.

  int time_axis = -1;
  int y_axis = -1;
  int x_axis = -1;
  int merge_axis = -1;  ///< ERA5's expver: its slices are each other's gaps, and are read as one.
  ZarrLayout zarr;

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] Index steps() const { return time_axis < 0 ? 1 : shape[time_axis]; }
  [[nodiscard]] Index chunk_steps() const { return time_axis < 0 ? 1 : chunk[time_axis]; }
  [[nodiscard]] Index chunk_bytes() const { return saturating_mul(product(chunk), size_bytes(type)); }
  [[nodiscard]] Index chunk_count() const;

  /// The chunk's place in row-major order.
  [[nodiscard]] Index chunk_number(const Position& chunk_position) const;

  /// The stored cells of a chunk along each axis; 0 past the extent.
  [[nodiscard]] Position stored_cells(const Position& chunk_position) const;

  /// Whether a decoded chunk is final, with no widening, padding or merging to follow.
  [[nodiscard]] bool is_plain() const { return type == stored_type && shape == extent && merge_axis < 0; }
};

/// Row-major strides, in cells.
Position strides_of(std::span<const Index> shape);

/// Calls `visit` for each position in a box of the given sizes, in row-major order.
void for_each_position(std::span<const Index> sizes, FunctionRef<void(const Position&)> visit);

/// Sets the chunk shape of an array that its file stores in one piece. Needs y_axis and x_axis.
void cut_into_bands(Layout& layout);

std::string_view name(ReadPath path);

}  // namespace gridstream
