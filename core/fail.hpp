#pragma once

#include <fmt/core.h>

#include "gridstream/error.hpp"

namespace gridstream {

/// Throws an Error. Messages read "where: cause; way out".
template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> text, const Args&... args) {
  throw Error(code, fmt::vformat(text, fmt::make_format_args(args...)));
}

}  // namespace gridstream
