#pragma once

#include <filesystem>
#include <optional>

#include "core/files/file.hpp"

namespace gridstream {

/// Zeros to work in, on the disk of `folder`. Not even a kill leaves them behind.
class ScratchFile {
 public:
  ScratchFile(const std::filesystem::path& folder, Index size_bytes);

  [[nodiscard]] const File& file() const { return *file_; }

 private:
  std::optional<File> file_;
};

/// A large output, at first all zeros, that has no name until it is published. So a kill leaves nothing behind.
///
/// NFS and Lustre have no unnamed files. There it is "TARGET.*.partial" meanwhile, and whoever makes the same target
/// next removes what a kill has left.
class UnnamedOutput {
 public:
  UnnamedOutput(std::filesystem::path target, Index size_bytes, Permissions most);
  UnnamedOutput(const UnnamedOutput&) = delete;
  UnnamedOutput& operator=(const UnnamedOutput&) = delete;
  ~UnnamedOutput();

  [[nodiscard]] const File& file() const { return *file_; }
  void publish();

 private:
  void remove_leftovers() const;

  std::filesystem::path target_;
  std::filesystem::path partial_;  ///< Empty while the file has no name.
  std::optional<File> file_;
};

}  // namespace gridstream
