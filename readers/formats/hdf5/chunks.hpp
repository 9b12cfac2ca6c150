#pragma once

#include <vector>

#include "readers/formats/source.hpp"

namespace gridstream::hdf5 {

inline constexpr std::string_view kFormatName = "hdf5";

/// How to read an HDF5 dataset whose cells do not simply lie in one piece.
class Scheme final : public ChunkScheme {
 public:
  Decoding decoding = Decoding::library;
  bool raw_edges = false;  ///< Chunks that overhang the extent skipped the filters.

  static std::shared_ptr<const Scheme> load(const SavedScheme& saved);

  [[nodiscard]] Traits traits() const override { return {.decoding = decoding}; }
  [[nodiscard]] SavedScheme save() const override;
  [[nodiscard]] std::unique_ptr<ArrayReader> open(const ReadContext& context) const override;
};

}  // namespace gridstream::hdf5
