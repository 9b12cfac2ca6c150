#include "loader/sampling/planner/cost_model.hpp"

#include <algorithm>

#include "core/values/types.hpp"
#include "readers/formats/chunk_scheme.hpp"

namespace gridstream::cost {

double of_decoding(const Layout& layout) {
  if (const auto own = layout.scheme->traits().own_decoding)
    return own->seconds_per_cell / static_cast<double>(size_bytes(layout.type));
  if (layout.decoding() == Decoding::library) return kSlowCodec;
  double seconds = kCopying;
  for (const Filter& filter : layout.filters) {
    if (filter.id == Filter::blosc || filter.id == Filter::lz4) seconds = std::max(seconds, kQuickCodec);
    if (filter.id == Filter::deflate || filter.id == Filter::gzip || filter.id == Filter::zstd) seconds = kSlowCodec;
  }
  return seconds;
}

}  // namespace gridstream::cost
