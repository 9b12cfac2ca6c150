#include "readers/formats/zarr/store.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace gridstream::zarr {
namespace {

namespace fs = std::filesystem;

class FileObject final : public Object {
 public:
  FileObject(std::string path, std::string shown)
      : file_(std::move(path), File::Mode::read, std::move(shown)), stamp_(file_.stamp_when_opened()) {}

  [[nodiscard]] FileStamp stamp() const override { return stamp_; }
  void read(Index offset, std::span<std::byte> out) const override { file_.read(offset, out); }

 private:
  File file_;
  FileStamp stamp_;
};

class FolderStore final : public Store {
 public:
  FolderStore(std::string path, std::string shown) : path_(std::move(path)), shown_(std::move(shown)) {}

  [[nodiscard]] std::unique_ptr<Object> open(const std::string& key) const override {
    try {
      return std::make_unique<FileObject>(path_ + "/" + key, shown(key));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      return nullptr;
    }
  }

  [[nodiscard]] std::vector<std::string> folders(const std::string& prefix) const override {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry{path_ + "/" + prefix, error}, end; !error && entry != end;
         entry.increment(error)) {
      if (std::error_code ignored; entry->is_directory(ignored)) names.push_back(entry->path().filename());
    }
    if (error) fail(ErrorCode::io, "{}: cannot list it: {}; check its permissions", shown(prefix), error.message());
    std::sort(names.begin(), names.end());
    return names;
  }

  [[nodiscard]] std::string shown(const std::string& key) const override {
    return key.empty() || shown_.ends_with('/') ? shown_ + key : shown_ + "/" + key;
  }

 private:
  std::string path_;
  std::string shown_;
};

}  // namespace

std::shared_ptr<const Store> open_folder(const std::string& path, const std::string& shown) {
  return std::make_shared<const FolderStore>(path, shown);
}

std::string root_key(const fs::path& folder) {
  std::error_code ignored;
  if (!is_directory(folder, ignored)) return {};
  for (const char* key : {"zarr.json", ".zgroup", ".zarray"}) {
    if (exists(folder / key, ignored)) return key;
  }
  return {};
}

}  // namespace gridstream::zarr
