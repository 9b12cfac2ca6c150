#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "core/files/file.hpp"
#include "core/function_ref.hpp"
#include "core/threads/reporter.hpp"
#include "core/values/hash.hpp"

namespace gridstream {

/// Passes some bytes of a file to `visit`, a few hundred KiB at a time.
void read_in_pieces(const File& file, Range bytes, FunctionRef<void(Index offset, std::span<const std::byte>)> visit);

/// A saved array, with a checksum for each block of its bytes. So one that is too large to read at every start can be
/// tested as it is used. Thread-safe.
class CheckedArray {
 public:
  static constexpr Index kBlockBytes = 4 * kMiB;

  enum class Kind {
    remade,  ///< The next run computes it again, so a damaged one is removed.
    kept,    ///< It is the user's frozen job.
  };

  /// Of a file that has just been written.
  static std::vector<std::string> checksums_of(const File& file, Index size_bytes, const Reporter& reporter);

  /// Without checksums, as in format version 1, every block passes.
  CheckedArray(std::string path, Index size_bytes, std::vector<std::string> checksums, Kind kind = Kind::remade);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Index size_bytes() const { return size_bytes_; }
  [[nodiscard]] const std::vector<std::string>& checksums() const { return checksums_; }

  /// Of its contents. Empty without checksums.
  [[nodiscard]] std::string digest() const;

  /// Whether the blocks that hold the first `size_bytes` are sound.
  [[nodiscard]] bool begins_soundly(Index size_bytes, const Reporter& reporter) const;

  /// Throws unless these bytes are sound.
  void require(Range bytes) const;

 private:
  [[nodiscard]] bool is_sound(Index block) const;

  std::string path_;
  Index size_bytes_;
  std::vector<std::string> checksums_;
  Kind kind_;
  mutable std::vector<std::atomic<bool>> has_passed_;  ///< For each block.
};

}  // namespace gridstream
