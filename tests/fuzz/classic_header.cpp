#include <cstdlib>

#include "gridstream/error.hpp"
#include "readers/cf/values/packing_rules.hpp"
#include "readers/formats/classic/header.hpp"

/// A header that is accepted places every variable inside the file.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace gridstream;
  const std::string_view bytes{data, size};
  const Index file_bytes = std::ssize(bytes) + 4096;  // As if some values followed.
  try {
    const auto read = [&](Index offset, Index count) { return std::string{bytes.substr(offset, count)}; };
    for (const Array& array : parse_classic_header("fuzz", file_bytes, read).arrays) {
      if (array.cells() > 0 && array.offset + array.cells() * size_bytes(array.layout.type) > file_bytes) std::abort();
      to_packing(read_encoding(array, {.netcdf = true}, {}));
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
