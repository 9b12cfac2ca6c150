#include "readers/codecs/positions.hpp"

namespace gridstream {

Position strides_of(std::span<const Index> shape) {
  Position strides{};
  Index stride = 1;
  for (Index axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

void for_each_position(std::span<const Index> sizes, FunctionRef<void(const Position&)> visit) {
  Position position{};
  for (Index left = product(sizes); left > 0; --left) {
    visit(position);
    for (Index axis = std::ssize(sizes) - 1; axis >= 0; --axis) {
      if (++position[axis] < sizes[axis]) break;
      position[axis] = 0;
    }
  }
}

}  // namespace gridstream
