#pragma once

#include "core/threads/reporter.hpp"
#include "writers/output/schema.hpp"

namespace gridstream {

/// An output being written in bands: some whole rows of one map. Dropped unpublished, it leaves nothing.
class BandOutput {
 public:
  virtual ~BandOutput() = default;
  /// Whether several threads may call put().
  [[nodiscard]] virtual bool is_parallel() const = 0;
  /// `cells` has room for a whole band, even the last.
  virtual void put(Index array, const Position& first_cell, std::span<const std::byte> cells) = 0;
  virtual void publish() = 0;
};

/// Throws unless an output may be put at `path`: a Zarr store replaces only one that a BandOutput wrote.
void check_output(const std::filesystem::path& path);

/// Zarr or NetCDF-4, by the path's ending. `schema` must outlive it.
std::unique_ptr<BandOutput> make_band_output(const std::filesystem::path& path, const Schema& schema, Index band_rows,
                                             const Reporter& reporter);

}  // namespace gridstream
