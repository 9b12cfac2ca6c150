// Tells a file's format from its first bytes, whatever its name says.

#include "core/fail.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"
#include "readers/formats/container.hpp"

namespace gridstream {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kHdf5Signature = "\x89HDF\r\n\x1a\n";

/// The signature stands at the start, or after a user block whose size is a power of two.
bool is_hdf5(const File& file) {
  for (Index offset = 0; offset < file.size_bytes(); offset = std::max<Index>(512, offset * 2)) {
    if (file.read_some(offset, 8) == kHdf5Signature) return true;
  }
  return false;
}

std::string_view what_it_is(std::string_view head) {
  if (head.empty()) return "is empty (0 bytes); download it again";
  if (head.starts_with("PK\x03\x04") || head.starts_with("PK\x05\x06")) {
    return "is a zip archive, not a NetCDF file; unzip it and name the files inside";
  }
  if (head.starts_with("\x1f\x8b")) return "is compressed with gzip; unpack it with gunzip first";
  if (head.starts_with("BZh")) return "is compressed with bzip2; unpack it with bunzip2 first";
  if (head.starts_with("\xfd\x37zXZ")) return "is compressed with xz; unpack it with unxz first";
  if (head.starts_with("\x28\xb5\x2f\xfd")) return "is compressed with zstd; unpack it with unzstd first";
  if (head.size() > 262 && head.substr(257, 5) == "ustar")
    return "is a tar archive; unpack it and name the files inside";
  if (head.starts_with("\x0e\x03\x13\x01")) return "is HDF4, which gridstream does not read; convert it with h4toh5";
  if (head.starts_with("II*\0"sv) || head.starts_with("MM\0*"sv)) {
    return "is a TIFF image; convert it with gdal_translate -of netCDF";
  }
  if (head.starts_with("version https://git-lfs"))
    return "is a Git LFS pointer, not the data; fetch it with git lfs pull";
  if (head.starts_with("\x89HDF") || kHdf5Signature.starts_with(head) || "CDF"sv.starts_with(head)) {
    return "is truncated or damaged in its first bytes; download it again, in binary mode";
  }
  const std::string text = lower(head);
  if (text.find("<html") != std::string::npos || text.find("<!doctype html") != std::string::npos) {
    return "is an HTML page, probably a login or error page from the server; sign in and download it again";
  }
  if (const auto first = trim(head); first.starts_with('<') || first.starts_with('{')) {
    return "is XML or JSON text, probably an error from the server; read it, then download the file again";
  }
  if (head.substr(0, 128).find("GRIB") != std::string_view::npos) {
    return "is GRIB, which gridstream does not read; download it as NetCDF, or convert it with grib_to_netcdf or cdo";
  }
  if (head.starts_with("netcdf ")) return "is CDL text; turn it into NetCDF with ncgen";
  if (head.find_first_not_of('\0') == std::string_view::npos) {
    return "begins with nothing but zeros, as an unfinished download does; download it again";
  }
  return "is neither NetCDF nor HDF5; check what it is with the file command";
}

Index fingerprint_of(const File& file) {
  constexpr Index kBlocks = 4;
  constexpr Index kBlockBytes = 4 * kKiB;
  const Index size = file.size_bytes();
  Digest digest;
  digest.add(size);
  for (Index block = 0; block < kBlocks; ++block) {
    digest.add(file.read_some(mul_add_div(std::max<Index>(size - kBlockBytes, 0), block, 0, kBlocks - 1), kBlockBytes));
  }
  return digest.value();
}

std::unique_ptr<Container> open_container(const File& file) {
  const std::string head = file.read_some(0, 1024);
  if (head.starts_with("CDF") && head.size() > 3) return open_classic(file);
  // A tar archive of an HDF5 file would pass for one with a user block.
  const bool tar = head.size() > 262 && head.substr(257, 5) == "ustar" && !head.starts_with(kHdf5Signature);
  if (!tar && is_hdf5(file)) return open_hdf5(file.path());
  fail(ErrorCode::bad_data, "{}: {}", file.path(), what_it_is(head));
}

}  // namespace

OpenedSource open_source(const SourceFile& source) {
  if (source.store) return open_zarr(source);
  // The shown path is relative to the folder that the program was in at first.
  std::error_code ignored;
  auto file = std::make_unique<File>(std::filesystem::absolute(source.shown, ignored) == source.path ? source.shown
                                                                                                     : source.path);
  auto container = open_container(*file);
  const Index fingerprint = fingerprint_of(*file);
  return {std::move(file), std::move(container), fingerprint};
}

}  // namespace gridstream
