#pragma once

#include "core/json.hpp"
#include "readers/formats/container.hpp"
#include "readers/formats/zarr/store.hpp"

// The JSON documents of Zarr versions 2 and 3.

namespace gridstream::zarr {

/// Empty if there is none. It accepts the bare NaN and Infinity that Python writes.
std::optional<Json> read_document(const Location& location);

Attributes to_attributes(const Json& object);

/// The array whose keys begin with `folder`. What gridstream cannot decode is said in Array::problem.
/// These throw Json::exception or ErrorCode::bad_data, with the bare cause, for a malformed document.
Array array_from_v2(const std::string& folder, const Json& document, const Json& attributes);
Array array_from_v3(const std::string& folder, const Json& document);

}  // namespace gridstream::zarr
