#pragma once

#include <optional>

#include "core/json.hpp"
#include "readers/formats/container.hpp"

namespace gridstream::zarr {

/// It accepts the bare NaN and Infinity that Python writes. Errors name `shown`.
Json parse_document(std::string_view text, const std::string& shown);

/// Empty if there is none.
std::optional<Json> read_document(const Location& location);

/// A number, or one of the words "NaN", "Infinity" and "-Infinity".
std::optional<Number> to_number(const Json& value);

Attribute to_attribute(const Json& value);
Attributes to_attributes(const Json& object);

/// Null if `object` has no such member. Unlike Json::value(), it copies nothing.
const Json& member(const Json& object, const char* key);

}  // namespace gridstream::zarr
