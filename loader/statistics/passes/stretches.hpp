#pragma once

#include "loader/statistics/passes/reuse/pass_names.hpp"

namespace gridstream {

/// The unit of a pass that is computed and saved as one: a few steps of one variable in one file. Scores add up all
/// variables, so with them a part has all.
struct PassPart {
  Range variables;
  Range steps;
  Index steps_read = 0;  ///< Fewer than `steps` where the extent leaves some out.
  PartKey key;
  SourceStamp stamp;  ///< Taken before its values are read.
};

/// The unit that a process claims: the parts of one variable in one span of time. They share a PartLog.
struct Stretch {
  std::filesystem::path stem;   ///< Of its log, within the statistics folder.
  std::vector<PassPart> parts;  ///< At least one, in order of time.
};

/// Divides a pass into stretches, and gives them in order of time, so that a file's variables come together.
///
/// Parts begin at fixed steps of their files, and stretches at fixed dates. So a part stays the same when the split's
/// ends move or other files come and go, and sums that are merged part by part come out the same whoever made them.
class Stretches {
 public:
  explicit Stretches(const PassInput& input);

  /// Empty after the last.
  std::optional<Stretch> next();

  /// The variables that go together, with the folder of their logs.
  struct Group {
    Range variables;
    std::filesystem::path folder;
    Index step_bytes = 0;  ///< As float32.
    Index next_step = 0;
  };

  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }

  /// Leaves out the groups for which `is_unwanted` holds.
  void skip(FunctionRef<bool(const Group&)> is_unwanted) { std::erase_if(groups_, is_unwanted); }

 private:
  [[nodiscard]] Index first_step_from(Index step) const;
  [[nodiscard]] Index part_end(const Group& group, Index step) const;
  [[nodiscard]] Index stretch_number(const Group& group, Index step) const;

  const PassInput& input_;
  std::vector<Group> groups_;
};

}  // namespace gridstream
