#include "loader/engine/extent.hpp"

namespace gridstream {

Extent Extent::whole(const Series& series) {
  const Index rows = series.grid->y.size();
  const Index columns = series.grid->x.size();
  return {&series, {0, series.timeline.steps()}, {{0, 1, rows}, {0, 1, columns}}, rows, columns};
}

Digest Extent::digest_of_times() const {
  std::vector<Time> times;
  for (Index step = steps.begin; step < steps.end; ++step) {
    if (has(step)) times.push_back(series->timeline.times[step]);
  }
  return Digest{}.add(std::as_bytes(std::span{times}));
}

}  // namespace gridstream
