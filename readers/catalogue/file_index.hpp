#pragma once

#include <map>

#include "gridstream/job.hpp"
#include "readers/catalogue/record_pack.hpp"
#include "readers/cf/file_info.hpp"
#include "readers/formats/source.hpp"

namespace gridstream {

/// Descriptions of files, from the user's cache where it is current and from the files where not. Equal grids and
/// descriptions come back as one object, so that ten thousand files cost little more than their times.
class FileIndex {
 public:
  FileInfo describe(const SourceFile& file, const DimensionNames& dimensions, RecordPack& pack);

  /// The cache for the files under `folder`.
  static RecordPack open_pack(const std::filesystem::path& folder);

  /// What the shared objects occupy.
  [[nodiscard]] Index size_bytes() const { return size_bytes_; }

 private:
  class Codec;

  std::map<Index, std::shared_ptr<const Grid>> grids_;
  std::map<Index, std::shared_ptr<const Description>> descriptions_;
  Index size_bytes_ = 0;
};

}  // namespace gridstream
