#pragma once

#include <vector>

#include "core/files/file.hpp"
#include "core/threads/reporter.hpp"

namespace gridstream {

/// The hidden folder beside an output in which it is built, and the agreement between the processes that work there.
///
///   .NAME.partial/lock            held exclusively by a whole conversion, shared by parts
///   .NAME.partial/RUN/store/      finished shards
///   .NAME.partial/RUN/scratch/I/  files that part I is writing
///   .NAME.partial/RUN/I-of-N      part I has finished
///
/// Whoever renames RUN publishes, so that holds even where locks do not work.
class StagingFolder {
 public:
  /// Throws if another conversion is at work on the same target.
  StagingFolder(std::filesystem::path target, Index part, Index parts, const Reporter& reporter);
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  /// Removes the folder if the work is finished, or if there is none in it.
  ~StagingFolder();

  /// Takes up what an earlier try of this run left, and drops what other runs did.
  void enter(Index run);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path store() const { return own_ / "store"; }
  [[nodiscard]] std::filesystem::path scratch() const { return own_ / "scratch" / std::to_string(part_); }

  /// Says that this part has finished. True for the one process that must now publish.
  bool check_in();
  /// The parts that had not finished then.
  [[nodiscard]] const std::vector<Index>& missing_parts() const { return missing_parts_; }
  /// Undoes that, for all parts.
  void reopen();
  /// Puts the store in the target's place. What is there is replaced only if `may_replace`.
  void publish(bool may_replace);
  void finish() { finished_ = true; }

 private:
  void take_lock(const Reporter& reporter);
  void complete_swap() const;

  std::filesystem::path target_, folder_, own_;
  Index part_, parts_;
  std::vector<Index> missing_parts_;
  std::optional<File> lock_;
  bool alone_ = false;  ///< The lock is exclusive.
  bool finished_ = false;
};

/// Throws if one of our stores holds anything but its own arrays, since replacing the store would delete that.
void require_only_arrays(const std::filesystem::path& store);

}  // namespace gridstream
