#pragma once

#include <stdexcept>
#include <string_view>

#include "gridstream/export.hpp"

namespace gridstream {

/// What kind of thing went wrong. Later versions may add codes.
enum class ErrorCode {
  invalid_job = 1,  ///< The job is wrong in itself, or does not fit the data.
  not_found,        ///< A file, variable, field or split does not exist.
  bad_data,         ///< A file is damaged, changed, or at odds with another.
  unsupported,      ///< A file is sound, but past what gridstream reads.
  io,               ///< The operating system refused a read or a write.
  memory,           ///< A budget, or the machine's memory, is too small.
  device,           ///< The GPU is absent or failed.
  misuse,           ///< The calling program broke a rule of the API.
  interrupted,      ///< Hooks::interrupted asked to stop.
};

/// The one exception type. what() is one line of printable UTF-8: where, the cause, and the way out.
class GRIDSTREAM_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, std::string_view message);

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace gridstream
