#include "gridstream/error.hpp"

#include "core/text.hpp"

namespace gridstream {

Error::Error(ErrorCode code, std::string_view message) : std::runtime_error(printable(message)), code_(code) {}

}  // namespace gridstream
