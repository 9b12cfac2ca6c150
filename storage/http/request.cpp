#include "storage/http/request.hpp"

#include "core/values/hash.hpp"

namespace gridstream::http {

Index version_of(std::string_view etag) {
  std::string bare{etag};
  std::erase(bare, '"');
  return floor_mod(Digest{}.add(bare).value(), kHuge);
}

}  // namespace gridstream::http
