#pragma once

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/function_ref.hpp"
#include "storage/storage.hpp"

namespace gridstream::hdf5 {

/// Ends an attempt. It is no Error, so that it passes the code that turns an error into the problem of one variable.
struct PutOff : std::exception {};

/// Keeps requests to remote files from being waited for under the library's Lock, so that many files open at once.
///
/// A read of bytes that are not in memory is put off, and fails. The attempt then ends and lets go of the Lock, the
/// bytes are fetched, and the work starts again. All that earlier attempts have read is kept, so each gets further.
/// Whatever an attempt gives or throws after a read was put off is dropped, since the library hides some failures.
///
/// The kept bytes are outside the budget, and each attempt repeats the one before. So work that takes too many of
/// either does the rest of its waiting under the Lock.
class Attempts {
 public:
  /// Calls `work` until it has run with no read put off. `work` takes the Lock, and lets go of it before it ends.
  static void run(FunctionRef<void()> work);

  /// As file->read() for a remote file, but false if it was put off. `name` is the file's URL.
  static bool read(const std::string& name, const std::shared_ptr<const Object>& file, Index offset,
                   std::span<std::byte> out, bool may_put_off = true);

  /// The same, but it returns the bytes, which are fewer at the end of the file.
  static std::optional<std::string> read_some(const std::string& name, const std::shared_ptr<const Object>& file,
                                              Range bytes);

  /// Opens a file that a link names. Null if there is none. It ends the attempt if it must be put off.
  static std::shared_ptr<const Object> open(const Location& location);

  /// Ends the attempt, if something was put off in it.
  static void end_if_lacking();

  Attempts(const Attempts&) = delete;
  Attempts& operator=(const Attempts&) = delete;

 private:
  struct File {
    std::shared_ptr<const Object> object;
    std::map<Index, std::string> pieces;  ///< By their offsets. None lies within another.
    std::vector<Range> lacking;

    /// For bytes that no piece has whole.
    void keep(Index offset, std::string bytes);
  };

  Attempts();
  ~Attempts();

  [[nodiscard]] bool is_lacking() const { return lacks_bytes_ || !unopened_.empty(); }
  /// False, and it stops putting reads off, if there is no room for them.
  bool make_room(Index size_bytes);
  void fetch_lacking();
  void fetch(File& file);

  Attempts* outer_;
  std::map<std::string, File> files_;
  std::map<std::string, std::shared_ptr<const Object>> opened_;  ///< Through links.
  std::vector<Location> unopened_;
  Index kept_bytes_ = 0;
  bool lacks_bytes_ = false;
  bool puts_off_ = true;
};

}  // namespace gridstream::hdf5
