#pragma once

#include <string_view>

namespace gridstream {

/// Whether a file that begins with `head` is a tar archive.
bool is_tar_archive(std::string_view head);

/// For a file that no format knows: what it is instead, and the way out. Such as "is empty (0 bytes); download it
/// again".
std::string_view describe_other_file(std::string_view head);

}  // namespace gridstream
