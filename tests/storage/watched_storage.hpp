#pragma once

#include <atomic>
#include <functional>

#include "storage/kinds.hpp"
#include "storage/local.hpp"

namespace gridstream::test {

/// Serves "watched:///folder/file" from the disk while it lives. It counts reads, and lets a test make them fail.
class WatchedStorage final : public gridstream::Storage {
 public:
  static constexpr std::string_view kPrefix = "watched://";

  /// Of a path in the current folder.
  static std::string url(const std::string& path) { return std::string{kPrefix} + Location::of(path).path; }

  /// Called before each read, on any thread. It may throw.
  std::function<void(const Location& location, Range bytes)> before_read;
  bool counts_as_remote = false;
  mutable std::atomic<Index> statuses = 0;
  mutable std::atomic<Index> reads = 0;
  mutable std::atomic<Index> read_bytes = 0;

  [[nodiscard]] bool is_remote() const override { return counts_as_remote; }

  [[nodiscard]] Status status(const Location& location) const override {
    ++statuses;
    return local_storage().status(on_disk(location));
  }
  [[nodiscard]] std::vector<FolderEntry> list(const Location& folder) const override {
    return local_storage().list(on_disk(folder));
  }

  [[nodiscard]] std::unique_ptr<Object> open(const Location& location) const override {
    auto file = local_storage().open(on_disk(location));
    return file ? std::make_unique<WatchedObject>(*this, location, std::move(file)) : nullptr;
  }

 private:
  class WatchedObject final : public Object {
   public:
    WatchedObject(const WatchedStorage& storage, Location location, std::unique_ptr<Object> file)
        : storage_(storage), location_(std::move(location)), file_(std::move(file)) {}

    [[nodiscard]] FileStamp stamp() const override { return file_->stamp(); }
    [[nodiscard]] std::optional<FileStamp> current_stamp() const override { return file_->current_stamp(); }

    void read(Index offset, std::span<std::byte> out) const override {
      if (storage_.before_read) storage_.before_read(location_, {offset, offset + std::ssize(out)});
      ++storage_.reads;
      storage_.read_bytes += std::ssize(out);
      file_->read(offset, out);
    }

   private:
    const WatchedStorage& storage_;
    Location location_;
    std::unique_ptr<Object> file_;
  };

  static Location on_disk(const Location& location) { return {location.path.substr(kPrefix.size()), location.shown}; }

  ExtraStorage registration_{"watched", *this};
};

}  // namespace gridstream::test
