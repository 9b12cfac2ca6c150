#include "loader/sampling/planner/resident_sites.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "loader/fields/sites.hpp"

namespace gridstream {
namespace {

/// Decoding this much for each block costs little beside a map of the weather.
constexpr Index kCheapBlockBytes = 512 * kKiB;

/// The chunks of one array that hold the same steps.
using ChunksOfSteps = std::tuple<const SourceFile*, const Layout*, Index>;

struct SizeOfSites {
  Index all_bytes = 0;
  Index block_bytes = 0;  ///< Of the largest such set of chunks.
};

/// Decoded, with all sites and channels. It passes over the chunks that are in `seen`.
SizeOfSites size_of_sites(const Footprint& footprint, std::set<ChunksOfSteps>& seen) {
  SizeOfSites size;
  const Range steps = footprint.extent().steps;
  for (const Variable& variable : footprint.field().series.variables) {
    if (variable.is_derived) continue;
    for (Index step = steps.begin; step < steps.end;) {
      const Variable::Location at = variable.locate(step);
      const Layout& layout = *at.segment->source.layout;
      const Index chunk_steps = layout.chunk_steps();
      const Index bytes =
          saturating_mul(layout.chunk_count() / ceil_div(layout.steps(), chunk_steps), layout.chunk_bytes());
      if (seen.emplace(at.segment->source.file.get(), &layout, at.index / chunk_steps).second)
        size.all_bytes = saturating_add(size.all_bytes, bytes);
      if (variable.is_static) break;
      size.block_bytes = std::max(size.block_bytes, bytes);
      step += std::min(at.remaining, chunk_steps - at.index % chunk_steps);
    }
  }
  return size;
}

}  // namespace

void make_sites_resident(const OpenedJob& opened, std::span<Footprint> footprints, Index pool_bytes) {
  const auto is_weather = [](const Footprint& one) {
    return one.overlay() != nullptr && !one.field().is_static && !one.field().is_gridless();
  };
  if (!has_sites(opened) || std::none_of(footprints.begin(), footprints.end(), is_weather)) return;
  std::set<ChunksOfSteps> seen;
  Index room_bytes = pool_bytes / 2;
  for (Footprint& footprint : footprints) {
    if (footprint.overlay() != nullptr || footprint.field().is_static || footprint.field().follows_anchors) continue;
    std::set<ChunksOfSteps> with_these = seen;
    const SizeOfSites size = size_of_sites(footprint, with_these);
    if (size.block_bytes <= kCheapBlockBytes || size.all_bytes > room_bytes) continue;
    footprint.make_resident(size.all_bytes);
    room_bytes -= size.all_bytes;
    seen = std::move(with_these);
  }
}

}  // namespace gridstream
