#pragma once

#include <cstring>
#include <filesystem>
#include <span>
#include <vector>

#include "core/files/file.hpp"

namespace gridstream {

/// A file of records, each added at its end. A kill tears at most the last, and those before it still count.
///
/// A record begins with the bytes of a `Head`. Its `record_bytes()` is the size of the whole record, or 0 if these
/// bytes are no head. Checksums are the head's and the record's own business.
template <class Head>
class RecordLog {
 public:
  struct Record {
    Head head;
    Range bytes;  ///< In the file, with its head.
  };

  /// `mode` is `read` or `append`.
  RecordLog(const std::filesystem::path& path, File::Mode mode, Permissions most = kForAnyone)
      : file_(path, mode, "", most) {}

  [[nodiscard]] const File& file() const { return file_; }

  /// Passes each Record to `visit`, in the file's order. False if something torn or damaged follows the last.
  template <class Visit>
  bool scan(Visit visit) const {
    const Index file_bytes = file_.size_bytes();
    for (Index offset = 0; offset < file_bytes;) {
      const std::string bytes = file_.read_some(offset, sizeof(Head));
      Head head{};
      std::memcpy(static_cast<void*>(&head), bytes.data(), bytes.size());
      const Index record_bytes = head.record_bytes();
      if (record_bytes <= 0 || record_bytes > file_bytes - offset) return false;
      visit(Record{head, {offset, offset + record_bytes}});
      offset += record_bytes;
    }
    return true;
  }

  /// The bytes of one call stay together, whoever else appends. So a record takes several calls only under a lock.
  void append(std::span<const std::byte> bytes) const { file_.write(0, bytes); }

  /// Drops all from `end` on, which is where a record ends, or 0.
  void cut_at(Index end) const {
    if (end < file_.size_bytes()) file_.resize(end);
  }

 private:
  File file_;
};

}  // namespace gridstream
