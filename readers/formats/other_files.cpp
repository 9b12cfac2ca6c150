#include "readers/formats/other_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "core/advice.hpp"
#include "core/text.hpp"
#include "core/values/url_parts.hpp"

namespace gridstream {
namespace {

using namespace std::string_view_literals;

struct KnownStart {
  std::string_view bytes;
  std::string_view verdict;
};

constexpr std::string_view kZip = "is a zip archive, not a NetCDF file; unzip it and name the files inside";
constexpr std::string_view kTiff = "is a TIFF image; convert it with gdal_translate -of netCDF";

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
    KnownStart{"PAR1",
               "is a Parquet table; arrange it by time and place with pandas or xarray, and save that as NetCDF"},
    KnownStart{"netcdf ", "is CDL text; turn it into NetCDF with ncgen"},
};

/// Empty unless the file is of a format that gridstream reads, but for some damage at its start.
std::string_view damage_at_start(std::string_view head) {
  if (head.empty()) return "is empty (0 bytes)";
  if (head.starts_with("\x89HDF") && head.size() >= 8)
    return "is damaged in its first bytes, as by a transfer in text mode";
  if (head.starts_with("\x89HDF") || "\x89HDF"sv.starts_with(head) || "CDF"sv.starts_with(head) ||
      "GRIB"sv.starts_with(head))
    return "is truncated within its first bytes";
  if (head.find_first_not_of('\0') == std::string_view::npos)
    return "begins with nothing but zeros, as a file does that was never finished";
  return {};
}

/// For HTML, XML and JSON. Empty for any other text.
std::string_view describe_markup(std::string_view head, bool is_on_server) {
  const std::string text = lower(trim(head));
  const auto has_any = [&](std::initializer_list<std::string_view> words) {
    return std::any_of(words.begin(), words.end(),
                       [&](std::string_view word) { return text.find(word) != std::string::npos; });
  };
  if (has_any({"<html", "<!doctype html"})) {
    return is_on_server
               ? "is an HTML page; name the URL of the file itself, and give the login that the server asks for"
               : "is an HTML page, probably a login or error page from the server; sign in and download it again";
  }
  if (!text.starts_with('<') && !text.starts_with('{')) return {};
  // kerchunk's first version has no "refs": a store's keys stand at the top, each with its text or with its place.
  const bool has_keys_of_store = has_any({R"(.zgroup")", R"(.zarray")", R"("base64:)", R"(.0": [")", R"(.0":[")"});
  if (has_any({R"("refs")", R"("templates")"}) || (has_keys_of_store && !has_any({R"("metadata")"})))
    return kKerchunkVerdict;
  if (has_any({R"("zarr_format")", R"(.zgroup")", R"(.zattrs")"}))
    return "is the metadata of a Zarr store; name the folder that holds it";
  if (has_any({R"("_offset")"})) return "is the index of a GRIB file; name that file";
  if (has_any({"<netcdf"})) return "is NcML, which gridstream does not read; name the files that it lists";
  if (has_any({"error", "exception", R"("message")", R"("detail")"}))
    return "is XML or JSON text, probably an error from a server; read what it says, and ask the server again";
  return "is XML or JSON text, and no file of arrays; name NetCDF, HDF5, GRIB or Zarr";
}

}  // namespace

bool is_tar_archive(std::string_view head) {
  constexpr std::size_t kMagicOffset = 257;
  return head.size() > kMagicOffset && head.substr(kMagicOffset).starts_with("ustar");
}

std::string describe_other_file(std::string_view head, std::string_view shown) {
  for (const KnownStart& known : kKnownStarts) {
    if (head.starts_with(known.bytes)) return std::string{known.verdict};
  }
  if (is_tar_archive(head)) return "is a tar archive; unpack it and name the files inside";
  if (const auto damage = damage_at_start(head); !damage.empty())
    return fmt::format("{}; {}", damage, advice_on_damage(shown));
  if (const auto markup = describe_markup(head, is_url(shown)); !markup.empty()) return std::string{markup};
  return "is neither NetCDF nor HDF5 nor GRIB; check what it is with the file command";
}

}  // namespace gridstream
