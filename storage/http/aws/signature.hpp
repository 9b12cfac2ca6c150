#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "storage/http/request.hpp"

namespace gridstream::http {

/// The headers that sign a GET for S3 at the time `now`, by AWS's Signature Version 4. The URL's path and query must
/// be encoded as encode_value() does it.
///
/// libcurl can sign too, but versions 8.14 to 8.18 sign "%2B" in a query as "%20", and S3's tokens for the next page of
/// a listing often hold one. No spelling of the URL avoids that.
std::vector<std::string> signing_headers(const Address& address, std::time_t now);

}  // namespace gridstream::http
