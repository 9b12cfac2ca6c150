#pragma once

#include "gridstream/dtype.hpp"
#include "writers/output/output_file.hpp"

namespace gridstream::cli {

/// A NumPy array file, written in any order, that appears only when it is published.
class NpyFile {
 public:
  NpyFile(const std::filesystem::path& path, DType dtype, std::span<const Index> shape, const OutputScratch& scratch);

  /// Whether this class wrote the file.
  static bool is_own(const File& file);

  /// Thread-safe.
  void write(Index first_cell, std::span<const std::byte> cells) const;
  void publish() { out_.publish(); }

 private:
  OutputFile out_;
  Index header_bytes_ = 0;
  Index cell_bytes_;
};

}  // namespace gridstream::cli
