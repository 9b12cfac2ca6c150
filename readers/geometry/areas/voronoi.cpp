#include "readers/geometry/areas/voronoi.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/threads/interruption.hpp"
#include "readers/geometry/cell_tree.hpp"

namespace gridstream {
namespace {

/// A cell of a mesh borders on 3 to 7 others, and on up to 12 at its corners.
constexpr Index kNeighbours = 24;

/// Some milliseconds of work.
constexpr Index kSitesBetweenPolls = 1024;

struct OutlinePoint {
  double east, north;
};

/// A convex polygon on the plane that touches the sphere at a site, onto which the sphere's centre casts its surface.
/// Great circles are straight there.
class CellOutline {
 public:
  CellOutline(const Vector3& centre, double reach)
      : corners_{{-reach, -reach}, {reach, -reach}, {reach, reach}, {-reach, reach}} {
    const double longitude = std::atan2(centre.y, centre.x);
    east_ = {-std::sin(longitude), std::cos(longitude), 0};
    north_ = {-centre.z * east_.y, centre.z * east_.x, std::hypot(centre.x, centre.y)};
  }

  /// Cuts off what is nearer to a neighbour; with a `side` of -1, to its mirror image across the centre.
  void cut(const Vector3& neighbour, double squared_distance, double side) {
    const OutlinePoint towards{side * dot(neighbour, east_), side * dot(neighbour, north_)};
    const auto excess = [&](OutlinePoint point) {
      return point.east * towards.east + point.north * towards.north - squared_distance / 2;
    };
    kept_.clear();
    OutlinePoint last = corners_.back();
    for (const OutlinePoint next : corners_) {
      if ((excess(last) > 0) != (excess(next) > 0)) {
        const double share = excess(last) / (excess(last) - excess(next));
        kept_.push_back({std::lerp(last.east, next.east, share), std::lerp(last.north, next.north, share)});
      }
      if (excess(next) <= 0) kept_.push_back(next);
      last = next;
    }
    corners_.swap(kept_);
  }

  [[nodiscard]] double radius() const {
    double most = 0;
    for (const OutlinePoint corner : corners_) most = std::max(most, std::hypot(corner.east, corner.north));
    return most;
  }

  /// On the sphere, as the sum of the solid angles of the triangles round the centre.
  [[nodiscard]] double area() const {
    double sum = 0;
    OutlinePoint a = corners_.back();
    for (const OutlinePoint b : corners_) {
      const double to_a = std::hypot(1.0, a.east, a.north);
      const double to_b = std::hypot(1.0, b.east, b.north);
      sum += 2 * std::atan2(a.east * b.north - a.north * b.east,
                            to_a * to_b + to_a + to_b + 1 + a.east * b.east + a.north * b.north);
      a = b;
    }
    return sum;
  }

 private:
  Vector3 east_, north_;
  std::vector<OutlinePoint> corners_, kept_;
};

/// `nearest` is sorted, and begins with the site itself.
double area_among(const CellTree& tree, const Vector3& site, std::span<const CellTree::Neighbour> nearest) {
  constexpr double kCoinciding = 1e-18;
  const auto first_other = std::find_if(nearest.begin(), nearest.end(), [](const CellTree::Neighbour& one) {
    return one.squared_distance > kCoinciding;
  });
  const std::span others{first_other, nearest.end()};
  if (others.empty()) return std::numeric_limits<double>::quiet_NaN();
  const double reach = std::sqrt(others.back().squared_distance);
  CellOutline outline{site, reach};
  for (const CellTree::Neighbour& neighbour : others)
    outline.cut(tree.centre(neighbour.cell), neighbour.squared_distance, 1);
  if (outline.radius() >= reach) {  // It is open on one side.
    for (const CellTree::Neighbour& neighbour : others)
      outline.cut(tree.centre(neighbour.cell), neighbour.squared_distance, -1);
  }
  return outline.area() / static_cast<double>(first_other - nearest.begin());
}

}  // namespace

std::vector<float> voronoi_areas(std::span<const double> latitudes, std::span<const double> longitudes) {
  const Index count = std::ssize(latitudes);
  std::vector<Vector3> sites;
  sites.reserve(count);
  for (Index i = 0; i < count; ++i) {
    if (i % kSitesBetweenPolls == 0) Interruptible::poll();
    sites.push_back(Vector3::of({latitudes[i], longitudes[i]}));
  }
  const CellTree tree{std::move(sites)};

  std::vector<float> areas(count, std::numeric_limits<float>::quiet_NaN());
  std::vector<CellTree::Neighbour> nearest;
  for (Index i = 0; i < count; ++i) {
    if (i % kSitesBetweenPolls == 0) Interruptible::poll();
    if (!Place{latitudes[i], longitudes[i]}.is_known()) continue;
    tree.find_nearest(tree.centre(i), kNeighbours, nearest);
    areas[i] = static_cast<float>(area_among(tree, tree.centre(i), nearest));
  }
  return areas;
}

}  // namespace gridstream
