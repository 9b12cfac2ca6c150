#include "tools/outputs/npy.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::string_view descriptor(DType dtype) {
  switch (dtype) {
    case DType::uint8: return "|b1";  // Only masks.
    case DType::int64: return "<i8";
    case DType::float16: return "<f2";
    case DType::float64: return "<f8";
    default: return "<f4";
  }
}

}  // namespace

bool NpyFile::is_own(const File& file) {
  // NumPy and others end a shape as in "(2, 3)" or "(2,)". We end it as in "(2, 3, )".
  const std::string head = file.read_some(0, kKiB);
  return head.starts_with(kMagic) && head.substr(0, head.find('}', head.find('{'))).ends_with(", ), ");
}

NpyFile::NpyFile(const std::filesystem::path& path, DType dtype, std::span<const Index> shape,
                 const OutputScratch& scratch)
    : out_(path, is_own, scratch), cell_bytes_(size_bytes(dtype)) {
  std::string sizes;
  for (const Index size : shape) sizes += fmt::format("{}, ", size);
  std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", descriptor(dtype), sizes);
  constexpr Index kPreambleBytes = 10;
  header_bytes_ = round_up(kPreambleBytes + std::ssize(header) + 1, 64);
  header.resize(header_bytes_ - kPreambleBytes, ' ');
  header.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                       static_cast<char>(header.size() / 256)};
  out_.file().write(0, std::string{kMagic} + version_and_length + header);

  std::error_code error;
  const auto room = std::filesystem::space(out_.file().path(), error);
  const Index needed = saturating_mul(product(shape), cell_bytes_);
  if (!error && room.capacity > 0 && room.available < static_cast<std::uintmax_t>(needed)) {
    fail(ErrorCode::io, "{}: would take {}, and its disk has {} free; ask for less, or write elsewhere", path.string(),
         format_bytes(needed), format_bytes(static_cast<Index>(room.available)));
  }
}

void NpyFile::write(Index first_cell, std::span<const std::byte> cells) const {
  out_.file().write(header_bytes_ + first_cell * cell_bytes_, cells);
}

}  // namespace gridstream::cli
