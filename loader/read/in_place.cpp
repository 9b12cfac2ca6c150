#include "loader/read/in_place.hpp"

#include <algorithm>

namespace gridstream {

bool is_used_in_place(const Source& source) {
  return source.file->mount && source.layout->is_plain() && source.layout->scheme->cells_in_memory(*source.file);
}

bool is_used_in_place(const Variable& variable) {
  return std::all_of(variable.segments.begin(), variable.segments.end(),
                     [](const Segment& segment) { return is_used_in_place(segment.source); });
}

void visit_in_place(const StoredWindow& window, FunctionRef<void(const Rect&)> visit) {
  const Source& source = *window.source;
  const Layout& layout = *source.layout;
  const CellsInMemory cells = source.layout->scheme->cells_in_memory(*source.file).value();
  // The whole array is one chunk.
  for_each_chunk_part(window, layout.shape, cells.strides, [&](const ChunkPart& part) {
    Rect rect = part.rect;
    rect.data = cells.first + part.first_cell * size_bytes(layout.type);
    visit(rect);
    return true;
  });
}

}  // namespace gridstream
