#include "loader/sampling/weighting/score_maps.hpp"

namespace gridstream {

std::array<Index, 2> squares_of(const Extent& extent, std::array<Index, 2> square) {
  return {ceil_div(extent.rows, square[0]), ceil_div(extent.columns, square[1])};
}

ScoreMaps::ScoreMaps(const std::string& path, const Extent& extent, std::array<Index, 2> square)
    : file(path), first_step(extent.steps.begin), squares(squares_of(extent, square)) {}

void ScoreMaps::add_to(std::vector<Score>& map, Index step) const {
  std::vector<Score> stored(map.size());
  const auto bytes = std::as_writable_bytes(std::span{stored});
  file.read((step - first_step) * std::ssize(bytes), bytes);
  for (std::size_t i = 0; i < map.size(); ++i)
    map[i] = {map[i].missing + stored[i].missing, map[i].intensity + stored[i].intensity};
}

}  // namespace gridstream
