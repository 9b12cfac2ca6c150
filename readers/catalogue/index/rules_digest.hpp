#pragma once

#include <string_view>

namespace gridstream {

/// Of every source that can change what is concluded about a file. The build defines it.
extern const std::string_view kRulesDigest;

}  // namespace gridstream
