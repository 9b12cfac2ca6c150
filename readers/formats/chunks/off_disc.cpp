#include "readers/formats/chunks/off_disc.hpp"

#include <algorithm>

#include "core/values/types.hpp"
#include "readers/formats/layout.hpp"

namespace gridstream {

void blank_off_disc(const Source& source, const Position& chunk, std::span<std::byte> cells) {
  const Layout& layout = *source.layout;
  if (layout.columns_on_disc.empty()) return;
  const Position strides = strides_of(layout.chunk);
  const Index width = layout.chunk[layout.x_axis];
  const Index step = strides[layout.x_axis];
  const Index first_row = chunk[layout.y_axis] * layout.chunk[layout.y_axis];
  const Index first_column = chunk[layout.x_axis] * width;
  visit_stored(layout.type, [&]<class T>(T /*tag*/) {
    const T missing = from_word<T>(missing_word(source.packing).value());
    T* values = reinterpret_cast<T*>(cells.data());
    for (Index line = 0; line < product(layout.chunk) / width; ++line) {
      const Index start = line / step * step * width + line % step;
      const Index row = first_row + start / strides[layout.y_axis] % layout.chunk[layout.y_axis];
      if (row >= layout.rows()) continue;
      const Range kept = layout.columns_on_disc[row];
      for (Index x = 0; x < std::min(kept.begin - first_column, width); ++x) values[start + x * step] = missing;
      for (Index x = std::max<Index>(kept.end - first_column, 0); x < width; ++x) values[start + x * step] = missing;
    }
  });
}

}  // namespace gridstream
