#pragma once

#include "core/file.hpp"
#include "gridstream/dtype.hpp"

namespace gridstream::cli {

/// A NumPy array file, written in any order, that appears only when it is published.
class NpyFile {
 public:
  NpyFile(const std::filesystem::path& path, DType dtype, std::span<const Index> shape);

  /// Thread-safe.
  void write(Index first_cell, std::span<const std::byte> cells) const;
  void publish() { out_.publish(); }

 private:
  PendingFile out_;
  Index header_bytes_ = 0;
  Index cell_bytes_;
};

}  // namespace gridstream::cli
