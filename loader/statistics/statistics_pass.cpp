#include "loader/statistics/statistics_pass.hpp"

#include <cmath>

#include "loader/engine/sweep.hpp"

namespace gridstream {
namespace {

void add_strip(Moments& moments, const Sweep::Strip& strip, std::span<const double> row_weights) {
  if (row_weights.empty()) return moments.add(moments_of(strip.cells));
  for (Index row = 0; row < strip.rows.size(); ++row) {
    moments.add(moments_of(strip.cells.subspan(row * strip.columns.size(), strip.columns.size()),
                           row_weights[strip.rows.begin + row]));
  }
}

/// Adds a strip to the scores in the file. Tiles begin on the edges of squares, so no two threads share one.
void add_scores(const Sweep::Strip& strip, const Extent& extent, const ScoreOutput& out) {
  const auto squares = squares_of(extent, out.square);
  const Index width = strip.columns.size();
  std::vector<Score> scores(ceil_div(width, out.square[1]));
  for (Index row = strip.rows.begin; row < strip.rows.end;) {
    const Index y = row / out.square[0];
    const Index first =
        ((strip.step - extent.steps.begin) * squares[0] + y) * squares[1] + strip.columns.begin / out.square[1];
    const Index offset = first * static_cast<Index>(sizeof(Score));
    out.file.read(offset, std::as_writable_bytes(std::span{scores}));
    for (; row < std::min((y + 1) * out.square[0], strip.rows.end); ++row) {
      const auto cells = strip.cells.subspan((row - strip.rows.begin) * width, width);
      for (Index x = 0; x < std::ssize(scores); ++x) {
        Score sum;
        for (const float cell : cells.subspan(x * out.square[1], std::min(out.square[1], width - x * out.square[1]))) {
          sum.missing += std::isfinite(cell) ? 0.0F : 1.0F;
          sum.intensity += std::isfinite(cell) ? cell : 0.0F;
        }
        scores[x] = {scores[x].missing + sum.missing, scores[x].intensity + sum.intensity};
      }
    }
    out.file.write(offset, std::as_bytes(std::span{scores}));
  }
}

}  // namespace

Moments moments_of(std::span<const float> cells, double weight) {
  const Summary part = summarise(cells);
  if (part.count == 0) return {};
  return {part.count, weight * static_cast<double>(part.count), weight * part.sum, 0, weight * part.squares, part.min,
          part.max};
}

std::vector<ChannelStatistics> to_statistics(const Series& series, std::span<const Moments> channels) {
  constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
  std::vector<ChannelStatistics> result;
  for (const Moments& m : channels) {
    const std::string& name = series.channels[result.size()].name;
    const bool constant = m.min == m.max;
    result.push_back(m.count == 0 ? ChannelStatistics{name, 0, kNone, kNone, kNone, kNone}
                                  : ChannelStatistics{name, m.count, constant ? m.min : m.mean(),
                                                      constant ? 0 : std::sqrt(m.squares / m.weight), m.min, m.max});
  }
  return result;
}

std::vector<ChannelStatistics> compute_statistics(Engine& engine, const Extent& extent, const Program& program,
                                                  std::span<const double> row_weights, const ScoreOutput* scores,
                                                  std::string_view task) {
  const Sweep sweep{extent,
                    {0, std::ssize(extent.series->variables)},
                    scores != nullptr ? scores->square : std::array<Index, 2>{1, 1}};
  const Index channels = std::ssize(extent.series->channels);
  if (scores != nullptr) {
    const Score none;
    const Index count = extent.steps.size() * product(squares_of(extent, scores->square));
    scores->file.write((count - 1) * static_cast<Index>(sizeof none), std::as_bytes(std::span{&none, 1}));
  }
  // Tiles are summarised a round at a time, and merged in their order.
  const ThreadLease lease = sweep.lease_threads(engine);
  const Index round = std::max(lease.threads, kMiB / (channels * static_cast<Index>(sizeof(Moments))));
  std::vector<Moments> totals(channels);
  Progress progress{engine.reporter(), task, sweep.tiles()};
  for (Index first = 0; first < sweep.tiles(); first += round) {
    const Index count = std::min(round, sweep.tiles() - first);
    std::vector<Moments> parts(count * channels);
    const auto summarise_tile = [&](Index i, const Workers::Stop& stop) {
      std::vector<float> baseline;
      sweep.read(engine.pool(), sweep.tile(first + i), stop, [&](const Sweep::Strip& strip) {
        apply_program(engine.pool(), program, strip.window, strip.cells, baseline);
        add_strip(parts[i * channels + strip.channel], strip, row_weights);
        if (scores != nullptr) add_scores(strip, extent, *scores);
      });
    };
    engine.workers().run(count, lease.threads, summarise_tile, [&](Index done) { progress.update(first + done); });
    for (Index i = 0; i < count * channels; ++i) totals[i % channels].add(parts[i]);
  }
  return to_statistics(*extent.series, totals);
}

}  // namespace gridstream
