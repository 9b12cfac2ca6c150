#pragma once

#include <filesystem>
#include <string_view>

#include "core/files/file.hpp"
#include "writers/output/staging_folder.hpp"

namespace gridstream {

/// Whether gridstream wrote a file. It tells by some mark that no other program would copy into a file of its own.
using IsOwnFile = bool (*)(const File&);

/// Throws for a URL, which would else be taken for a folder called "s3:". Returns `output`.
const std::filesystem::path& on_local_disk(const std::filesystem::path& output);

/// For marks at the end of a file.
bool ends_with(const File& file, std::string_view mark);

/// Throws unless a file can be put at `path` with no loss: there is nothing there, an empty file, or one of our own.
void require_replaceable(const std::filesystem::path& path, IsOwnFile is_own);

/// The hidden folder in which the files of one output lie until they are whole. Making it removes what a killed process
/// left there.
class OutputScratch {
 public:
  /// Throws if another process is writing the same output.
  explicit OutputScratch(const std::filesystem::path& output);

  [[nodiscard]] std::filesystem::path folder() const { return staging_.scratch(); }

 private:
  StagingFolder staging_;
};

/// A file that a user has asked for. It appears whole or not at all, and replaces only one of its own kind.
class OutputFile {
 public:
  /// `scratch` must outlive it.
  OutputFile(const std::filesystem::path& path, IsOwnFile is_own, const OutputScratch& scratch);

  [[nodiscard]] const File& file() const { return pending_.file(); }
  void publish();

 private:
  std::filesystem::path path_;
  IsOwnFile is_own_;
  PendingFile pending_;
};

}  // namespace gridstream
