#pragma once

#include <map>

#include "core/threads/mutex.hpp"
#include "readers/catalogue/index/record_pack.hpp"
#include "readers/cf/describe.hpp"

namespace gridstream {

/// Descriptions of files, from the user's cache where it is current and from the files where not. Equal grids and
/// descriptions come back as one object, so that ten thousand files cost little more than their times. Thread-safe.
class FileIndex {
 public:
  explicit FileIndex(GridMemory& memory) : memory_(memory) {}

  /// As describe_file(), but it may describe more than is wanted.
  FileInfo describe(const SourceFile& file, const Field& field, const WantedArrays& wanted, RecordPack& pack,
                    Reporter& reporter);

  /// The cache for the files under `folder`.
  static RecordPack open_pack(const std::filesystem::path& folder);

  /// What a description and its grid occupy, without long lists. Each object is counted the first time that it is asked
  /// about.
  Index claim_bytes(const Description& description);

 private:
  class Codec;

  template <class Part>
  using Parts = std::map<Index, std::shared_ptr<const Part>>;  ///< By the digests of their bytes.

  GridMemory& memory_;
  /// A digest has one object, whose bytes are claimed once.
  Mutex mutex_;
  Parts<Grid> grids_ GUARDED_BY(mutex_);
  Parts<Layout> layouts_ GUARDED_BY(mutex_);  ///< Of the arrays that several variables are slices of.
  Parts<Description> descriptions_ GUARDED_BY(mutex_);
  Parts<std::vector<ArrayName>> name_lists_ GUARDED_BY(mutex_);
  std::map<const void*, Index> unclaimed_bytes_ GUARDED_BY(mutex_);
};

}  // namespace gridstream
