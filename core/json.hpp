#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace gridstream {

/// Keeps keys in the order written.
using Json = nlohmann::ordered_json;

/// In ASCII, with broken UTF-8 replaced, so that text from any file is valid and cannot drive a terminal.
inline std::string to_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace gridstream
