#include "readers/geometry/cell_tree.hpp"

#include <algorithm>
#include <cstdint>
#include <nanoflann.hpp>

#include "core/threads/interruption.hpp"

namespace gridstream {
namespace {

/// What nanoflann reads the centres from. A cell without one lies far off the globe, at a point of its own.
struct CentreCloud {
  static constexpr double kFarOff = 16;

  std::vector<Vector3> centres;
  bool is_building = true;
  mutable std::uint32_t reads = 0;  ///< While it builds.

  [[nodiscard]] std::size_t kdtree_get_point_count() const { return centres.size(); }

  [[nodiscard]] double kdtree_get_pt(std::size_t cell, std::size_t axis) const {
    constexpr std::uint32_t kReadsBetweenPolls = 1U << 16U;
    if (is_building && ++reads % kReadsBetweenPolls == 0) Interruptible::poll();
    const Vector3& centre = centres[cell];
    return axis == 0 ? centre.x : axis == 1 ? centre.y : centre.z;
  }

  template <class Box>
  bool kdtree_get_bbox(Box& /*box*/) const {
    return false;
  }
};

/// nanoflann's own list breaks ties by the shape of its tree, which differs between its versions.
class NearestCells {
 public:
  using DistanceType = double;
  using IndexType = std::uint32_t;

  NearestCells(std::size_t most, std::vector<CellTree::Neighbour>& cells) : most_(most), cells_(cells) {}

  [[nodiscard]] std::size_t size() const { return cells_.size(); }
  [[nodiscard]] bool full() const { return cells_.size() == most_; }
  [[nodiscard]] double worstDist() const { return worst_; }  // NOLINT(readability-identifier-naming): nanoflann's
  void sort() {}

  bool addPoint(double squared_distance, std::uint32_t cell) {  // NOLINT(readability-identifier-naming): likewise
    const CellTree::Neighbour found{cell, squared_distance};
    const auto is_nearer = [](const CellTree::Neighbour& a, const CellTree::Neighbour& b) {
      return std::pair{a.squared_distance, a.cell} < std::pair{b.squared_distance, b.cell};
    };
    cells_.insert(std::upper_bound(cells_.begin(), cells_.end(), found, is_nearer), found);
    if (cells_.size() > most_) cells_.pop_back();
    if (full()) worst_ = cells_.back().squared_distance * (1 + 1e-12) + 1e-300;
    return true;
  }

 private:
  std::size_t most_;
  std::vector<CellTree::Neighbour>& cells_;
  double worst_ = 5;  ///< Past the other side of the globe.
};

/// Cells that are nearer to each other than 6 mm are one place.
constexpr double kCoincidingSquared = 1e-18;

/// Whether the cells that are nearest to a place leave no half of its horizon empty.
bool is_surrounded(const CellTree& tree, const Vector3& place, std::vector<CellTree::Neighbour>& nearest) {
  constexpr Index kCellsAround = 24;  // So many cells at random lie on one side 3 times in a million.
  tree.find_nearest(place, kCellsAround, nearest);
  const Vector3 first = cross(place, tree.centre(nearest[0].cell));
  const Vector3 second = cross(place, first);
  std::vector<double> angles;
  angles.reserve(nearest.size());
  for (const CellTree::Neighbour& neighbour : nearest) {
    const Vector3 direction = tree.centre(neighbour.cell) - place;
    angles.push_back(std::atan2(dot(direction, first), dot(direction, second)));
  }
  std::sort(angles.begin(), angles.end());
  double widest_gap = angles.front() + 2 * std::numbers::pi - angles.back();
  for (std::size_t i = 1; i < angles.size(); ++i) widest_gap = std::max(widest_gap, angles[i] - angles[i - 1]);
  return widest_gap < std::numbers::pi;
}

}  // namespace

struct CellTree::Tree {
  static constexpr std::size_t kCellsInLeaf = 48;

  Tree(std::vector<Vector3> centres, Index known)
      : cloud{std::move(centres)},
        size(known),
        index(3, cloud, nanoflann::KDTreeSingleIndexAdaptorParams{kCellsInLeaf}) {
    cloud.is_building = false;
  }

  CentreCloud cloud;
  Index size;
  nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, CentreCloud>, CentreCloud, 3> index;
};

CellTree::CellTree(std::vector<Vector3> centres) {
  Index known = 0;
  for (Index cell = 0; cell < std::ssize(centres); ++cell) {
    if (std::isfinite(dot(centres[cell], centres[cell]))) {
      ++known;
    } else {
      centres[cell] = {CentreCloud::kFarOff + ratio(cell, std::ssize(centres)), 0, 0};
    }
  }
  tree_ = std::make_unique<Tree>(std::move(centres), known);
}

CellTree::~CellTree() = default;

Index CellTree::size() const { return tree_->size; }
const Vector3& CellTree::centre(Index cell) const { return tree_->cloud.centres[cell]; }

void CellTree::find_nearest(const Vector3& place, Index count, std::vector<Neighbour>& nearest) const {
  nearest.clear();
  NearestCells found{static_cast<std::size_t>(count), nearest};
  const std::array query{place.x, place.y, place.z};
  tree_->index.findNeighbors(found, query.data(), {});
}

std::optional<Index> CellTree::find_covering(const Vector3& place, std::vector<Neighbour>& scratch) const {
  // Rounding, and the curve of an edge, add a little to half a cell.
  constexpr double kHalfCell = 0.51;
  constexpr double kRoundingSquared = 1e-13;
  constexpr Index kMostNeighbours = 4096;
  find_nearest(place, 1, scratch);
  if (scratch.empty()) return std::nullopt;
  const auto [cell, squared_distance] = scratch[0];
  if (squared_distance < kRoundingSquared) return cell;
  const Vector3& own = centre(cell);
  find_nearest(own, 2, scratch);
  if (squared_distance <= kHalfCell * kHalfCell * scratch.back().squared_distance) return cell;

  const Vector3 outwards = place - own;
  const Vector3 heading = cross(cross(own, outwards), own);
  // Where cells are long and thin, as near a pole, the nearest all lie in one line and tell nothing about the others.
  for (Index count = 16; count <= kMostNeighbours; count *= 4) {
    find_nearest(own, count, scratch);
    bool tells_size = false;
    bool is_within_cell = true;
    for (const Neighbour& neighbour : scratch) {
      if (neighbour.squared_distance < kCoincidingSquared) continue;
      const Vector3 step = centre(neighbour.cell) - own;
      tells_size = tells_size || std::abs(dot(step, heading)) > step.length() * heading.length() / 2;
      // An outermost cell reaches as far outwards as it does inwards.
      is_within_cell = is_within_cell && std::abs(dot(step, outwards)) <= kHalfCell * neighbour.squared_distance;
    }
    const bool is_near = squared_distance <= scratch.back().squared_distance;
    const bool has_all = std::ssize(scratch) < count;
    if (is_near && ((tells_size && is_within_cell) || is_surrounded(*this, place, scratch))) return cell;
    if ((tells_size && !is_within_cell) || has_all) break;
  }
  return std::nullopt;
}

}  // namespace gridstream
