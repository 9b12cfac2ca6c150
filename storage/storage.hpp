#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/file.hpp"

namespace gridstream {

// All that reading asks of storage. No format knows which kind it reads from.

/// The bytes at one location, as they were when it was opened. Thread-safe.
class Object {
 public:
  virtual ~Object() = default;

  /// As it was when it was opened.
  [[nodiscard]] virtual FileStamp stamp() const = 0;

  /// Empty once it has been deleted or replaced. It is asked after most reads, so it must be cheap.
  [[nodiscard]] virtual std::optional<FileStamp> current_stamp() const = 0;

  /// Fills `out`, or throws.
  virtual void read(Index offset, std::span<std::byte> out) const = 0;

  [[nodiscard]] Index size_bytes() const { return stamp().size_bytes; }

  /// Up to `most_bytes`; fewer at the end.
  [[nodiscard]] std::string read_some(Index offset, Index most_bytes) const;
};

/// What lies at a location.
struct Status {
  enum class Kind {
    absent,
    object,
    folder,
    other,  ///< Such as a pipe, or a link that leads nowhere.
  };

  Kind kind = Kind::absent;
  FileStamp stamp;  ///< Of an object.
};

struct FolderEntry {
  std::string name;
  bool is_folder = false;
  bool is_link = false;
};

/// A path or a URL. Its functions ask the kind of storage that it names.
struct Location {
  std::string path;   ///< Absolute: the program may change folder later.
  std::string shown;  ///< For messages: as the user wrote it.

  /// A relative path starts at the current folder.
  static Location of(const std::string& written);

  /// What lies at `key`, such as "t2m/c/0/0/0", in this folder.
  [[nodiscard]] Location child(std::string_view key) const;
  [[nodiscard]] Location parent() const;

  [[nodiscard]] Status status() const;
  [[nodiscard]] bool exists() const { return status().kind != Status::Kind::absent; }
  [[nodiscard]] bool is_folder() const { return status().kind == Status::Kind::folder; }

  /// These two throw unless there is an object.
  [[nodiscard]] FileStamp object_stamp() const;
  [[nodiscard]] std::unique_ptr<Object> open() const;

  /// Null if nothing is there.
  [[nodiscard]] std::unique_ptr<Object> open_if_present() const;

  /// Sorted by name.
  [[nodiscard]] std::vector<FolderEntry> list() const;
};

/// One kind of storage. Its errors name Location::shown. Thread-safe.
class Storage {
 public:
  virtual ~Storage() = default;

  [[nodiscard]] virtual Status status(const Location& location) const = 0;

  /// Null only if it is certain that nothing is there, since Zarr reads an absent chunk as fill. Whatever else goes
  /// wrong throws.
  [[nodiscard]] virtual std::unique_ptr<Object> open(const Location& location) const = 0;

  /// In any order.
  [[nodiscard]] virtual std::vector<FolderEntry> list(const Location& folder) const = 0;
};

/// Whether `written` begins with a scheme, such as "s3://".
bool is_url(std::string_view written);

/// `name` in `folder`, with one slash between them. Either may be empty.
std::string join_path(std::string_view folder, std::string_view name);

}  // namespace gridstream
