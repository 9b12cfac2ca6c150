#pragma once

#include "storage/storage.hpp"

namespace gridstream::http {

/// For http:// and https://. It cannot list.
const Storage& web_storage();
const Storage& s3_storage();
const Storage& gs_storage();

}  // namespace gridstream::http
