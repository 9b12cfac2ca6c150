#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "core/files/file.hpp"
#include "core/function_ref.hpp"
#include "core/values/url_parts.hpp"

namespace gridstream {

// All that reading asks of storage. No format knows which kind it reads from.

/// Called once when work that was started has ended, with its error if it had one. It may run on any thread, even
/// inside the call that started the work, and must neither wait nor throw. If that call throws, it never runs.
/// Move the error in, and call it outside of any `catch`: ThreadSanitizer cannot see the count of references to an
/// exception, and reports a race if the thread that reads it is not the last to hold it.
using WhenDone = std::function<void(std::exception_ptr)>;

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

  /// As read(), but returns at once. This object and `out` must last until `done`. `stop` may end it early.
  virtual void start_read(Index offset, std::span<std::byte> out, const std::stop_token& stop, WhenDone done) const;

  /// Whether these bytes are in memory already.
  [[nodiscard]] virtual bool holds(Range /*bytes*/) const { return false; }

  [[nodiscard]] Index size_bytes() const { return stamp().size_bytes; }

  /// Up to `most_bytes`; fewer at the end.
  [[nodiscard]] std::string read_some(Index offset, Index most_bytes) const;
};

/// What will be read first from an object. Remote storage fetches it with the request that opens the object, and holds
/// it while that stays open.
struct FirstRead {
  enum class From { start, end };

  Index size_bytes = 16 * kKiB;
  From from = From::start;
  bool is_all = false;  ///< The rest of the object will be read at once too.

  friend bool operator==(const FirstRead&, const FirstRead&) = default;
};

/// As WhenDone. The object is null if nothing is there.
using WhenOpen = std::function<void(std::unique_ptr<Object>, std::exception_ptr)>;

/// What lies at a location.
struct Status {
  enum class Kind {
    absent,
    object,
    folder,
    other,    ///< Such as a pipe, or a link that leads nowhere.
    refused,  ///< The service does not say. Some answer so for whatever is absent.
  };

  Kind kind = Kind::absent;
  FileStamp stamp;  ///< Of an object, or of a folder on disk.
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

  /// A relative path starts at the current folder. A URL loses its secrets, which its storage keeps.
  static Location of(const std::string& written);

  /// What lies at `key`, such as "t2m/c/0/0/0", in this folder.
  [[nodiscard]] Location child(std::string_view key) const;
  [[nodiscard]] Location parent() const;
  /// The file whose name has `ending` in place of `own_ending`, which may be empty. It is asked for with this one's
  /// secrets. Empty if this one's name does not end so.
  [[nodiscard]] std::optional<Location> beside(std::string_view own_ending, std::string_view ending) const;

  [[nodiscard]] Status status() const;
  [[nodiscard]] bool exists() const;
  [[nodiscard]] bool is_folder() const { return status().kind == Status::Kind::folder; }

  /// Whether each access is a request over a network.
  [[nodiscard]] bool is_remote() const;

  /// These throw unless there is an object.
  [[nodiscard]] FileStamp object_stamp() const;
  [[nodiscard]] std::unique_ptr<Object> open(const FirstRead& first = {}) const;
  /// For an object that had `stamp` before. If it has another now, either current_stamp() or its reads say so.
  [[nodiscard]] std::unique_ptr<Object> reopen(const FileStamp& stamp) const;

  /// Null if nothing is there.
  [[nodiscard]] std::unique_ptr<Object> open_if_present(const FirstRead& first = {}) const;
  void start_open(const FirstRead& first, const std::stop_token& stop, WhenOpen done) const;
  /// The most memory that the object holds once it has been opened so.
  [[nodiscard]] Index most_bytes_held(const FirstRead& first) const;

  /// The entries whose names begin with `prefix`, sorted by name.
  [[nodiscard]] std::vector<FolderEntry> list(std::string_view prefix = {}) const;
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

  // The rest only saves time. Each has a default that uses the above.

  [[nodiscard]] virtual bool is_remote() const { return false; }
  [[nodiscard]] virtual std::unique_ptr<Object> open_for(const Location& location, const FirstRead& first) const;
  [[nodiscard]] virtual std::unique_ptr<Object> reopen(const Location& location, const FileStamp& stamp) const;
  virtual void start_open(const Location& location, const FirstRead& first, const std::stop_token& stop,
                          WhenOpen done) const;
  [[nodiscard]] virtual Index most_bytes_held(const FirstRead& /*first*/) const { return 0; }

  /// It may leave out the entries whose names do not begin with `prefix`.
  [[nodiscard]] virtual std::vector<FolderEntry> list_some(const Location& folder, std::string_view prefix) const;

  using KeyVisitor = FunctionRef<void(std::string_view key, const FileStamp&)>;

  /// Visits the objects at any depth under `folder` whose keys begin with `prefix`, such as "t2m/c/12". False if this
  /// storage, or this user, has no quicker way to their stamps than to ask for each.
  [[nodiscard]] virtual bool list_stamps(const Location& /*folder*/, const std::string& /*prefix*/,
                                         KeyVisitor /*visit*/) const {
    return false;
  }
};

/// Throws that an object is truncated, unless it has these bytes.
void require_within_object(const Location& location, const FileStamp& stamp, Index offset, Index size_bytes);

/// `name` in `folder`, with one slash between them. Either may be empty.
std::string join_path(std::string_view folder, std::string_view name);

}  // namespace gridstream
