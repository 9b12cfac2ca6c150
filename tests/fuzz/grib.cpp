#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "readers/formats/grib/framing/gzip.hpp"
#include "readers/formats/grib/framing/octets.hpp"
#include "readers/formats/grib/framing/sidecar.hpp"
#include "readers/formats/grib/packing/unpack.hpp"

namespace {

using namespace gridstream;
using namespace gridstream::grib;

constexpr Index kMostBytes = 64 * kKiB;

/// Where a map fits 16 bits, it has the same values either way.
void unpack_both_ways(std::string_view file, const Sections& sections) {
  const StoredMap& map = sections.map;
  const Index cells = sections.edition == 2 ? unsigned_at(sections.grid, 7, 4)
                                            : unsigned_at(sections.grid, 7, 2) * unsigned_at(sections.grid, 9, 2);
  if (cells == 0 || cells > kMostBytes || Method{map.method} == Method::library) return;
  check_sizes(sections, cells);
  PackedMap packed{map, file.substr(map.begin, map.size_bytes)};
  if (packed.bytes.size() != map.size_bytes) std::abort();
  if (map.has_gaps) packed.bitmap = file.substr(map.begin + map.bitmap_at, ceil_div(cells, 8));
  std::vector<float> values(cells);
  unpack(packed, values);
  if (!fits_16_bits(map)) return;
  std::vector<std::uint16_t> integers(cells);
  unpack(packed, integers);
  for (Index cell = 0; cell < cells; ++cell) {
    if (values[cell] == values[cell] && values[cell] != physical(map, integers[cell])) std::abort();
  }
}

void walk(std::string_view file) {
  ByteWindow window{[&](Index offset, std::span<std::byte> out) {
    const std::string_view some = file.substr(std::min<std::size_t>(offset, file.size()), out.size());
    std::copy(some.begin(), some.end(), reinterpret_cast<char*>(out.data()));
    return std::ssize(some);
  }};
  window.least_read_bytes = 16;
  for (MessageStart start; find_message(window, start.begin) == Next::message; ++start.number) {
    std::vector<Sections> maps;
    const Index end = read_message(window, start, [&](const Sections& sections) { maps.push_back(sections); });
    if (end <= start.begin || end > std::ssize(file) || maps.empty()) std::abort();
    for (const Sections& sections : maps) unpack_both_ways(file, sections);
    start.begin = end;
  }
}

}  // namespace

/// A message that is accepted lies inside the file, and its maps unpack or are called damaged.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view bytes{data, size};
  parse_sidecar(bytes);
  try {
    if (!is_gzip(bytes)) {
      walk(bytes);
      return 0;
    }
    GzipStream inside{std::ssize(bytes), [&](Index offset, std::span<std::byte> out) {
                        std::memcpy(out.data(), data + offset, out.size());
                      }};
    std::string file(kMostBytes, '\0');
    file.resize(inside.read(0, std::as_writable_bytes(std::span{file})));
    walk(file);
  } catch (const DamagedBytes&) {
    return 0;
  }
  return 0;
}
