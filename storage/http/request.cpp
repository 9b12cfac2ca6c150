#include "storage/http/request.hpp"

#include "core/fail.hpp"
#include "core/values/hash.hpp"

namespace gridstream::http {

Index version_of(std::string_view etag) {
  std::string bare{etag};
  std::erase(bare, '"');
  return floor_mod(Digest{}.add(bare).value(), kHuge);
}

void fail_as_changed(const std::string& shown) {
  fail(ErrorCode::bad_data, "{}: was changed or deleted while it was being read; open the dataset again", shown);
}

}  // namespace gridstream::http
