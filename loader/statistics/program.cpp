#include "loader/statistics/program.hpp"

namespace gridstream {

void apply_program(ChunkPool& pool, const Program& program, const MapWindow& window, std::span<float> cells,
                   std::vector<float>& baseline) {
  if (program.climatology) {
    baseline.resize(cells.size());
    read_window(pool, program.climatology->under(window), baseline.data());
  }
  apply_ops(program.ops[window.channel], cells, baseline.data());
}

}  // namespace gridstream
