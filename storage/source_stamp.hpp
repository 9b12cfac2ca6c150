#pragma once

#include <limits>
#include <string>
#include <vector>

#include "core/values/hash.hpp"
#include "storage/storage.hpp"

namespace gridstream {

/// All that storage tells about the files or objects that something was made from, in a size that does not grow with
/// their number. It is taken before they are read, and saved with what was made.
struct SourceStamp {
  Index contents = 0;   ///< A digest of sizes, dates and ETags. A copy that keeps its dates has the same.
  Index files = 0;      ///< A digest of which files on disk they are. A copy has another.
  Index changes = 0;    ///< A digest of those files' change times.
  Index newest_ns = 0;  ///< The latest of those times.

  /// Four numbers in hexadecimal, joined by "-".
  [[nodiscard]] std::string text() const;
  /// Any other text gives a stamp that no source has.
  static SourceStamp parse(std::string_view text);

  /// Changes with any write, and also with a copy. That suits what is cheap to make again.
  [[nodiscard]] Index strict_digest() const { return Digest{}.add(contents).add(changes).value(); }

  friend bool operator==(const SourceStamp&, const SourceStamp&) = default;
};

/// Adds up a SourceStamp. It also tells whether any of the files has changed since a given time.
class StampTaker {
 public:
  StampTaker() = default;

  /// `other_times_ns` count for found_edit() alone.
  StampTaker(Index since_ns, std::vector<Index> other_times_ns)
      : since_ns_(since_ns), times_ns_(std::move(other_times_ns)) {
    times_ns_.push_back(since_ns);
  }

  void add(const FileStamp& file);

  /// For an object that is absent, with the time at which it may last have been deleted.
  void add_absent(Index deleted_ns);

  /// Anything else that the values depend on, and that a copy keeps.
  void add_contents(Index digest) { contents_.add(digest); }

  [[nodiscard]] SourceStamp stamp() const { return {contents_.value(), files_.value(), changes_.value(), newest_ns_}; }

  /// Whether some file is known to have been there at one of the times, and has been changed in place since.
  [[nodiscard]] bool found_edit() const { return found_edit_; }

  /// Some file systems, such as NFS, do not tell when a file was made. They never show an edit.
  [[nodiscard]] bool knows_births() const { return knows_births_; }

  /// Whether some file may have changed since `since_ns`. A later copy that kept its date does not count.
  [[nodiscard]] bool found_change() const { return found_change_; }

 private:
  Index since_ns_ = std::numeric_limits<Index>::max();
  std::vector<Index> times_ns_;
  Digest contents_, files_, changes_;
  Index newest_ns_ = 0;
  bool knows_births_ = true;
  bool found_edit_ = false;
  bool found_change_ = false;
};

/// Of one file.
SourceStamp source_stamp_of(const FileStamp& file);

/// Now, as files are dated.
Index file_clock_ns();

/// Files are dated by a clock that ticks every few milliseconds. After this, a change is dated later than `time_ns`.
void wait_for_file_clock(Index time_ns);

}  // namespace gridstream
