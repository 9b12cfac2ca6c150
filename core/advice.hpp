#pragma once

#include <string>
#include <string_view>

#include "gridstream/error.hpp"

// The ways out that many messages share. `where` begins with the path or URL of a file, as the user wrote it.

namespace gridstream {

/// For data that is damaged or cut short. Nothing tells whether a file on disk was downloaded, copied or written there.
std::string_view advice_on_damage(std::string_view where);

/// Throws "where: cause; way out", with advice_on_damage().
[[noreturn]] void fail_as_damaged(std::string_view where, std::string_view cause);

/// What has happened to a file or a store since the dataset opened it.
enum class Change { grown, truncated, rewritten, replaced, deleted, unknown };

[[noreturn]] void fail_as_changed(std::string_view where, Change change, ErrorCode code = ErrorCode::bad_data);

}  // namespace gridstream
