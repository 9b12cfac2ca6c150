#include "loader/statistics/passes/reuse/cache_summaries.hpp"

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "readers/formats/zarr/chunks/shard.hpp"

namespace gridstream {
namespace {

using zarr::kScoreSquare;

/// The summaries of one map's part of a shard.
struct MapSummary {
  Index step, channel;
  const Moments& moments;
  std::span<const Score> scores;
  std::array<Index, 2> first_square;
  Index squares_across;
};

class SummaryReader {
 public:
  SummaryReader(const Reporter& reporter, const Extent& extent) : reporter_(reporter), extent_(extent) {}

  /// False as soon as a shard has no summaries to give.
  [[nodiscard]] bool visit_all(bool with_scores, FunctionRef<void(const MapSummary&)> visit) const {
    for (const Variable& variable : extent_.series->variables) {
      for (Index step = extent_.steps.begin; step < extent_.steps.end;) {
        const Variable::Location at = variable.locate(step);
        const Layout& layout = *at.segment->source.layout;
        const Index length = layout.time_axis == 0 ? zarr::shard_shape(layout)[0] : kHuge;
        const Range steps{step, std::min(extent_.steps.end, step + std::min(at.remaining, length - at.index % length))};
        if (!visit_steps(variable, steps, with_scores, visit)) return false;
        step = steps.end;
      }
    }
    return true;
  }

 private:
  /// `steps` lie in one shard's length of time.
  [[nodiscard]] bool visit_steps(const Variable& variable, Range steps, bool with_scores,
                                 FunctionRef<void(const MapSummary&)> visit) const {
    const Variable::Location at = variable.locate(steps.begin);
    const Layout& layout = *at.segment->source.layout;
    const std::vector<Index> shape = zarr::shard_shape(layout);
    const Position strides = strides_of(std::span{shape}.first(layout.y_axis));
    std::map<Position, std::vector<std::pair<Index, Index>>> shards;  // Their channels, and the first map of each.
    for (Index i = 0; i < variable.channels.size(); ++i) {
      Position cell = at.segment->placement->channels[i];
      if (layout.time_axis == 0) cell[0] = at.index;
      Index map = 0;
      for (int axis = 0; axis < layout.y_axis; ++axis)
        map += std::exchange(cell[axis], cell[axis] / shape[axis]) % shape[axis] * strides[axis];
      shards[cell].emplace_back(variable.channels.begin + i, map);
    }
    const Index across = ceil_div(extent_.columns, shape.back());
    for (const auto& [first, channels] : shards) {
      for (Index part = 0; part < ceil_div(extent_.rows, shape[layout.y_axis]) * across; ++part) {
        reporter_.poll();
        Position position = first;
        position[layout.y_axis] = part / across;
        position[layout.x_axis] = part % across;
        const auto shard = at.segment->source.file->child(zarr::key_at(layout, position)).open_if_present();
        const auto found = shard ? zarr::read_summaries(*shard, layout, with_scores) : std::nullopt;
        if (!found || (with_scores && found->scores.empty())) return false;
        const std::size_t each = found->scores.size() / found->moments.size();
        for (Index step = steps.begin; step < steps.end; ++step) {
          for (const auto& [channel, first_map] : channels) {
            const Index map = first_map + (layout.time_axis == 0 ? (step - steps.begin) * strides[0] : 0);
            if (!extent_.has(step)) continue;
            visit({step,
                   channel,
                   found->moments[map],
                   std::span{found->scores}.subspan(map * each, each),
                   {part / across * shape[layout.y_axis] / kScoreSquare, part % across * shape.back() / kScoreSquare},
                   ceil_div(shape.back(), kScoreSquare)});
          }
        }
      }
    }
    return true;
  }

  const Reporter& reporter_;
  const Extent& extent_;
};

}  // namespace

bool has_summaries(const Extent& extent, const std::optional<std::array<Index, 2>>& square) {
  const Series& series = *extent.series;
  if (!series.timeline.tracks.empty()) return false;
  if (extent.rows != series.grid->y.size() || extent.columns != series.grid->x.size()) return false;
  if (square && ((*square)[0] % kScoreSquare != 0 || (*square)[1] % kScoreSquare != 0)) return false;
  const auto as_stored = [](const AxisMap& map) { return map.first == 0 && map.step == 1; };
  for (const Variable& variable : series.variables) {
    for (Index step = extent.steps.begin; step < extent.steps.end; step += variable.locate(step).remaining) {
      const Segment& segment = *variable.locate(step).segment;
      if (!zarr::is_cache(*segment.source.file) || variable.description->is_gridless() ||
          zarr::scheme_of(*segment.source.layout).shard.empty())
        return false;
      const GridMap& cells = segment.placement->cells;
      if (square && !(as_stored(cells.y.after(extent.cells.y)) && as_stored(cells.x.after(extent.cells.x))))
        return false;
    }
  }
  return true;
}

std::optional<std::vector<ChannelStatistics>> statistics_from_summaries(const Reporter& reporter, const Extent& extent,
                                                                        const ScoreOutput* scores) {
  const Series& series = *extent.series;
  const SummaryReader summaries{reporter, extent};
  std::vector<Moments> totals(series.channels.size());
  if (!summaries.visit_all(scores != nullptr, [&](const MapSummary& map) { totals[map.channel].add(map.moments); }))
    return std::nullopt;
  if (scores == nullptr) return to_statistics(series, totals);

  const Index across = ceil_div(extent.columns, scores->square[1]);
  std::vector<Score> sums(ceil_div(extent.rows, scores->square[0]) * across);
  const auto bytes = std::as_writable_bytes(std::span{sums});
  scores->file.write((extent.steps.size() - 1) * std::ssize(bytes), bytes);
  const bool whole = summaries.visit_all(true, [&](const MapSummary& map) {
    const Index offset = (map.step - extent.steps.begin) * std::ssize(bytes);
    scores->file.read(offset, bytes);
    for (Index i = 0; i < std::ssize(map.scores); ++i) {
      const Index row = (map.first_square[0] + i / map.squares_across) * kScoreSquare;
      const Index column = (map.first_square[1] + i % map.squares_across) * kScoreSquare;
      if (row >= extent.rows || column >= extent.columns) continue;
      Score& sum = sums[row / scores->square[0] * across + column / scores->square[1]];
      sum = {sum.missing + map.scores[i].missing, sum.intensity + map.scores[i].intensity};
    }
    scores->file.write(offset, bytes);
  });
  if (!whole) fail_as_changed(series.files[0]->shown, Change::rewritten);
  return to_statistics(series, totals);
}

}  // namespace gridstream
