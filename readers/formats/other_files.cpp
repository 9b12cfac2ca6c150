#include "readers/formats/other_files.hpp"

#include <array>
#include <string>

#include "core/text.hpp"

namespace gridstream {
namespace {

using namespace std::string_view_literals;

struct KnownStart {
  std::string_view bytes;
  std::string_view verdict;
};

constexpr std::string_view kZip = "is a zip archive, not a NetCDF file; unzip it and name the files inside";
constexpr std::string_view kTiff = "is a TIFF image; convert it with gdal_translate -of netCDF";
constexpr std::string_view kCutShort = "is truncated or damaged in its first bytes; download it again, in binary mode";

constexpr std::array kKnownStarts{
    KnownStart{"PK\x03\x04", kZip},
    KnownStart{"PK\x05\x06", kZip},
    KnownStart{"\x1f\x8b", "is compressed with gzip; unpack it with gunzip first"},
    KnownStart{"BZh", "is compressed with bzip2; unpack it with bunzip2 first"},
    KnownStart{"\xfd\x37zXZ", "is compressed with xz; unpack it with unxz first"},
    KnownStart{"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it with unzstd first"},
    KnownStart{"\x0e\x03\x13\x01", "is HDF4, which gridstream does not read; convert it with h4toh5"},
    KnownStart{"II*\0"sv, kTiff},
    KnownStart{"MM\0*"sv, kTiff},
    KnownStart{"version https://git-lfs", "is a Git LFS pointer, not the data; fetch it with git lfs pull"},
    KnownStart{"\x89HDF", kCutShort},
    KnownStart{"netcdf ", "is CDL text; turn it into NetCDF with ncgen"},
};

}  // namespace

bool is_tar_archive(std::string_view head) {
  constexpr std::size_t kMagicOffset = 257;
  return head.size() > kMagicOffset && head.substr(kMagicOffset).starts_with("ustar");
}

std::string_view describe_other_file(std::string_view head) {
  if (head.empty()) return "is empty (0 bytes); download it again";
  for (const KnownStart& known : kKnownStarts) {
    if (head.starts_with(known.bytes)) return known.verdict;
  }
  if (is_tar_archive(head)) return "is a tar archive; unpack it and name the files inside";
  if ("\x89HDF"sv.starts_with(head) || "CDF"sv.starts_with(head) || "GRIB"sv.starts_with(head)) return kCutShort;
  const std::string text = lower(head);
  if (text.find("<html") != std::string::npos || text.find("<!doctype html") != std::string::npos) {
    return "is an HTML page, probably a login or error page from the server; sign in and download it again";
  }
  if (const auto first = trim(head); first.starts_with('<') || first.starts_with('{')) {
    return "is XML or JSON text, probably an error from the server; read it, then download the file again";
  }
  if (head.find_first_not_of('\0') == std::string_view::npos) {
    return "begins with nothing but zeros, as an unfinished download does; download it again";
  }
  return "is neither NetCDF nor HDF5 nor GRIB; check what it is with the file command";
}

}  // namespace gridstream
