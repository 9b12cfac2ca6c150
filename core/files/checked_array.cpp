#include "core/files/checked_array.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace gridstream {
namespace {

std::string checksum_of_block(const File& file, Index block, Index size_bytes) {
  const Index begin = block * CheckedArray::kBlockBytes;
  Digest digest;
  read_in_pieces(file, {begin, std::min(begin + CheckedArray::kBlockBytes, size_bytes)},
                 [&](Index /*offset*/, std::span<const std::byte> piece) { digest.add(piece); });
  return digest.hex();
}

}  // namespace

void read_in_pieces(const File& file, Range bytes, FunctionRef<void(Index, std::span<const std::byte>)> visit) {
  // Checksums are chained from piece to piece, so this size is a part of the saved format.
  constexpr Index kPieceBytes = 256 * kKiB;
  std::vector<std::byte> buffer(std::min(bytes.size(), kPieceBytes));
  for (Index offset = bytes.begin; offset < bytes.end; offset += kPieceBytes) {
    const auto piece = std::span{buffer}.first(std::min(kPieceBytes, bytes.end - offset));
    file.read(offset, piece);
    visit(offset, piece);
  }
}

std::vector<std::string> CheckedArray::checksums_of(const File& file, Index size_bytes, const Reporter& reporter) {
  std::vector<std::string> checksums(ceil_div(size_bytes, kBlockBytes));
  Progress progress{reporter, "saving", std::ssize(checksums)};
  for (Index block = 0; block < std::ssize(checksums); ++block) {
    checksums[block] = checksum_of_block(file, block, size_bytes);
    progress.update(block + 1);
  }
  return checksums;
}

CheckedArray::CheckedArray(std::string path, Index size_bytes, std::vector<std::string> checksums, Kind kind)
    : path_(std::move(path)),
      size_bytes_(size_bytes),
      checksums_(std::move(checksums)),
      kind_(kind),
      has_passed_(checksums_.size()) {}

bool CheckedArray::is_sound(Index block) const {
  if (checksums_.empty() || has_passed_[block]) return true;
  if (checksum_of_block(File{path_}, block, size_bytes_) != checksums_[block]) return false;
  has_passed_[block] = true;
  return true;
}

std::string CheckedArray::digest() const {
  Digest all;
  for (const std::string& checksum : checksums_) all.add(checksum);
  return checksums_.empty() ? "" : all.hex();
}

bool CheckedArray::begins_soundly(Index size_bytes, const Reporter& reporter) const {
  const Index blocks = ceil_div(std::min(size_bytes, size_bytes_), kBlockBytes);
  Progress progress{reporter, "testing saved statistics", blocks};
  for (Index block = 0; block < blocks; ++block) {
    if (!is_sound(block)) return false;
    progress.update(block + 1);
  }
  return true;
}

void CheckedArray::require(Range bytes) const {
  for (Index block = bytes.begin / kBlockBytes; block < ceil_div(bytes.end, kBlockBytes); ++block) {
    if (is_sound(block)) continue;
    if (kind_ == Kind::kept) {
      fail(ErrorCode::bad_data,
           "{}: is damaged near byte {}, or was replaced while it was open; open it again, and if that fails, copy it "
           "again or freeze the job again",
           path_, block * kBlockBytes);
    }
    std::error_code error;
    std::filesystem::remove(path_, error);
    fail(ErrorCode::bad_data, "{}: is damaged near byte {}; {}open the dataset again, and it is computed afresh", path_,
         block * kBlockBytes, error ? "delete it, " : "");
  }
}

}  // namespace gridstream
