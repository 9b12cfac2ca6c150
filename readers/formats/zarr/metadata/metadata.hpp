#pragma once

#include "readers/formats/zarr/metadata/documents.hpp"
#include "readers/formats/zarr/store.hpp"

namespace gridstream::zarr {

/// The array whose keys begin with `folder`, from its documents in version 2 or 3. What gridstream cannot decode is
/// said in Array::problem. These throw Json::exception or ErrorCode::bad_data, with the bare cause, for a malformed
/// document.
Array array_from_v2(const std::string& folder, const Json& document, const Json& attributes);
Array array_from_v3(const std::string& folder, const Json& document);

}  // namespace gridstream::zarr
