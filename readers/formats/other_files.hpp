#pragma once

#include <string>
#include <string_view>

namespace gridstream {

/// What kerchunk's references are, in JSON or in Parquet, and the way out.
inline constexpr std::string_view kKerchunkVerdict =
    "holds kerchunk's references to other files; name those files, or in Python give a Zarr store of the references";

/// Whether a file that begins with `head` is a tar archive.
bool is_tar_archive(std::string_view head);

/// For a file that no format knows: what it is instead, and the way out. Such as "is CDL text; turn it into NetCDF with
/// ncgen". `shown` is its path or URL.
std::string describe_other_file(std::string_view head, std::string_view shown);

}  // namespace gridstream
