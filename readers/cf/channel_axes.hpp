#pragma once

#include "readers/cf/file_info.hpp"
#include "readers/cf/roles.hpp"

namespace gridstream {

/// On labels that we wrote: where each stood in the source, so that a selection by position means the same in both.
inline constexpr const char* kSourcePositions = "source_positions";

/// Reads the coordinates that say what each map of a variable is. It reads each array of the file once.
class ChannelAxes {
 public:
  explicit ChannelAxes(const CoordinateIndex& index) : index_(index) {}

  /// Every dimension that is not time, y, x or merged, in stored order.
  std::vector<ChannelAxis> dimensions_of(const Array& variable, const Roles& roles);

  /// The coordinates of one value that have no dimension of their own: a level, a band, a member.
  std::vector<ChannelAxis> scalars_of(const Array& variable, const Roles& roles);

 private:
  ChannelAxis dimension(const Array& variable, const Roles& roles, int axis);

  /// Without values if the array's cannot tell positions apart.
  const ChannelAxis& read(const Array& coordinate);

  const CoordinateIndex& index_;
  std::map<const Array*, ChannelAxis> known_;
};

}  // namespace gridstream
