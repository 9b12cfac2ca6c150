#pragma once

#include "core/function_ref.hpp"
#include "readers/formats/container.hpp"

namespace gridstream {

struct ClassicHeader {
  int version = 0;  ///< 1, 2 or 5.
  Attributes attributes;
  std::vector<Array> arrays;
};

/// Returns up to `size` bytes of the file from `offset` on.
using ReadBytes = FunctionRef<std::string(Index offset, Index size)>;

/// Parses a CDF-1, CDF-2 or CDF-5 header, and checks that the file is as long as it says. netCDF-C cannot serve
/// here: it does not tell where a variable's bytes lie, and it reads a truncated file as zeros.
ClassicHeader parse_classic_header(const std::string& path, Index file_bytes, ReadBytes read);

/// Big-endian values of `type`.
std::vector<Number> big_endian_numbers(std::string_view bytes, DType type);

}  // namespace gridstream
