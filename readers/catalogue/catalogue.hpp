#pragma once

#include <map>

#include "core/reporter.hpp"
#include "gridstream/job.hpp"
#include "readers/catalogue/file_index.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

/// Turns the files of each field into a Series. It reads metadata only, and holds one file open at a time. Fields that
/// name the same file get the same SourceFile and Layout objects, which lets them share decoded chunks.
class Catalogue {
 public:
  Catalogue(const JobOrigin& origin, Reporter& reporter) : origin_(origin), reporter_(reporter) {}

  Series open(const Field& field);

  /// What the objects that the series share occupy.
  [[nodiscard]] Index size_bytes() const { return index_.size_bytes() + file_bytes_; }

 private:
  struct Contents;

  Contents scan(const Field& field);
  std::shared_ptr<SourceFile> source_file(const std::string& shown, const std::filesystem::path& here);

  const JobOrigin& origin_;
  Reporter& reporter_;
  FileIndex index_;
  std::map<std::string, std::shared_ptr<SourceFile>> files_;
  Index file_bytes_ = 0;
};

}  // namespace gridstream
