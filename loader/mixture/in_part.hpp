#pragma once

#include <string>
#include <string_view>

#include "core/fail.hpp"

namespace gridstream {

/// A note or a refusal of one part of a mixture, as the mixture tells it.
inline std::string about_part(std::string_view name, std::string_view message) {
  return fmt::format("part '{}': {}", name, message);
}

/// Says which part an error is about.
template <class Action>
auto in_part(std::string_view name, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error{error.code(), about_part(name, error.what())};
  }
}

}  // namespace gridstream
