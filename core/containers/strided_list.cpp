#include "core/containers/strided_list.hpp"

namespace gridstream {

StridedList::StridedList(const std::vector<Index>& values) {
  for (const Index value : values) push_back(value);
}

void StridedList::push_back(Index value) {
  if (!empty()) {
    Stretch& last = stretches_.back();
    if (last.count == 1)
      last.stride = static_cast<Index>(static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(last.first));
    if (last[last.count] == value) {
      ++last.count;
      return;
    }
  }
  stretches_.push_back({.position = size(), .count = 1, .first = value});
}

void StridedList::append(const Stretch& values) {
  // After three values, the last stretch has their stride, whatever came before.
  const Index one_by_one = std::min<Index>(values.count, 3);
  for (Index i = 0; i < one_by_one; ++i) push_back(values[i]);
  if (values.count > one_by_one) stretches_.back().count += values.count - one_by_one;
}

Index StridedList::count_below(Index value) const {
  const auto reaching = std::partition_point(stretches_.begin(), stretches_.end(),
                                             [&](const Stretch& stretch) { return stretch.last() < value; });
  if (reaching == stretches_.end()) return size();
  if (value <= reaching->first) return reaching->position;
  return reaching->position + ceil_div(value - reaching->first, reaching->stride);
}

const StridedList::Stretch& StridedList::stretch_at(Index position) const {
  return *std::partition_point(stretches_.begin(), stretches_.end() - 1,
                               [&](const Stretch& stretch) { return stretch.position + stretch.count <= position; });
}

}  // namespace gridstream
