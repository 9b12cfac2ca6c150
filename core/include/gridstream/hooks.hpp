#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace gridstream {

/// How the library talks to its host program. Each hook runs only on a thread that is inside a call to the
/// library, never on a worker, and may be left empty.
struct Hooks {
  /// Warnings, and choices made on the user's behalf. Default: a line on stderr.
  std::function<void(std::string_view message)> note;

  /// Work that has taken over half a second; the last call has done == total. Default: a bar on stderr.
  std::function<void(std::string_view task, std::int64_t done, std::int64_t total)> progress;

  /// Polled about 20 times a second during waits. Returning true throws ErrorCode::interrupted.
  std::function<bool()> interrupted;
};

}  // namespace gridstream
