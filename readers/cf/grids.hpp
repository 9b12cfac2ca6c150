#pragma once

#include "readers/cf/file_info.hpp"
#include "readers/cf/roles.hpp"

namespace gridstream {

Grid read_grid(const Container& file, const Array& variable, const Roles& roles);

/// Every dimension that is not time, y, x or merged, in stored order.
std::vector<ChannelAxis> read_channel_axes(const Container& file, const Array& variable, const Roles& roles);

}  // namespace gridstream
