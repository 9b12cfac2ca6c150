#include "loader/statistics/passes/reading/statistics_pass.hpp"

#include <cmath>
#include <deque>

#include "gpu/cpu/summary.hpp"
#include "loader/statistics/passes/reading/interpolated_scores.hpp"
#include "loader/statistics/passes/reading/pass_values.hpp"
#include "loader/statistics/passes/tally.hpp"

namespace gridstream {
namespace {

/// Threads wait for each other at the end of a round, so a round gives each this many tiles.
constexpr Index kTilesPerThread = 32;
/// For the moments of one round.
constexpr Index kRoundBytes = 4 * kMiB;

Score score_of(std::span<const float> cells) {
  Score sum;
  for (const float cell : cells) {
    sum.missing += std::isfinite(cell) ? 0.0F : 1.0F;
    sum.intensity += std::isfinite(cell) ? cell : 0.0F;
  }
  return sum;
}

Moments weighted_moments(std::span<const float> cells, std::span<const double> weights) {
  Moments moments;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (!std::isfinite(cells[i]) || weights[i] == 0) continue;
    ++moments.count;
    moments.weight += weights[i];
    moments.sum += weights[i] * cells[i];
    moments.min = std::min(moments.min, cells[i]);
    moments.max = std::max(moments.max, cells[i]);
  }
  const double mean = moments.mean();
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (std::isfinite(cells[i]) && weights[i] > 0)
      moments.squares += weights[i] * (cells[i] - mean) * (cells[i] - mean);
  }
  return moments;
}

Sweep sweep_over(const PassInput& input, const PassPart& part) {
  Extent extent = input.extent;
  extent.steps = part.steps;
  if (steps_are_alike(input, part.variables)) extent.steps.end = part.steps.begin + 1;
  if (input.scores_job_cells) return {extent, part.variables, {extent.rows, extent.columns}};  // Whole maps.
  return {extent, part.variables, input.score_square.value_or(std::array<Index, 2>{1, 1})};
}

/// A part that is under way.
struct OpenPart {
  OpenPart(const PassInput& input, const PassPart& whole)
      : part(whole),
        channels(channels_of(input.series(), part.variables)),
        repeats(steps_are_alike(input, part.variables) ? part.steps_read : 1),
        sweep(sweep_over(input, part)),
        moments(count_moments(input, part)) {}

  [[nodiscard]] bool is_handed_out() const { return next_tile == sweep.tiles(); }

  const PassPart& part;
  Range channels;
  Index repeats;  ///< Above 1, the first step stands for this many.
  Sweep sweep;
  std::vector<Moments> moments;
  Index next_tile = 0;
};

/// Tiles are summarised a round at a time, and merged in their order.
class Rounds {
 public:
  Rounds(Engine& engine, const PassInput& input, std::span<const PassPart> parts, const File* array)
      : engine_(engine), input_(input), parts_(parts), array_(array) {}

  void run(const PartVisitor& visitor) {
    for (Index finished = 0; finished < std::ssize(parts_);) {
      std::vector<Task> tasks = next_round();
      const ThreadLease lease = lease_threads(tasks);
      engine_.run(
          std::ssize(tasks), lease.threads, [&](Index i) { summarise_tile(tasks[i]); },
          [&](Index i, Needs& needs) { ValueReader::announce(engine_.pieces(), input_, tasks[i].tile, needs); },
          [&](Index /*done*/) { visitor.poll(cells_read_ / (input_.extent.rows * input_.extent.columns)); });
      for (const Task& task : tasks) merge(task);
      for (; !open_.empty() && open_.front().is_handed_out(); open_.pop_front())
        visitor.finished(finished++, open_.front().moments);
    }
  }

 private:
  struct Task {
    OpenPart* open;
    Sweep::Tile tile;
    std::vector<Moments> moments;
  };

  std::vector<Task> next_round() {
    std::vector<Task> tasks;
    Index size_bytes = 0;
    while (std::ssize(tasks) < engine_.threads() * kTilesPerThread && size_bytes < kRoundBytes) {
      if (open_.empty() || open_.back().is_handed_out()) {
        if (next_part_ == std::ssize(parts_)) break;
        open_.emplace_back(input_, parts_[next_part_++]);
      }
      OpenPart& open = open_.back();
      tasks.push_back({&open, open.sweep.tile(open.next_tile++), std::vector<Moments>(open.moments.size())});
      size_bytes += std::ssize(open.moments) * Index{sizeof(Moments)};
    }
    return tasks;
  }

  [[nodiscard]] ThreadLease lease_threads(std::span<const Task> tasks) const {
    const Sweep* largest = &tasks[0].open->sweep;
    Index reader_bytes = 0;
    bool reaches_further = false;
    for (const Task& task : tasks) {
      if (task.open->sweep.tile_bytes() > largest->tile_bytes()) largest = &task.open->sweep;
      reader_bytes = std::max(reader_bytes, ValueReader::size_bytes(input_, task.tile));
      reaches_further = reaches_further || reads_other_chunks(input_, task.tile.channels);
    }
    ThreadLease lease = largest->lease_threads(engine_, reader_bytes + InterpolatedScores::size_bytes(input_));
    // Where the budget is the limit, leave room for the chunks of the other steps.
    if (reaches_further && lease.threads < engine_.threads()) lease.threads = ceil_div(lease.threads, 2);
    return lease;
  }

  static void merge(const Task& task) {
    for (Index repeat = 0; repeat < task.open->repeats; ++repeat) {
      for (std::size_t i = 0; i < task.moments.size(); ++i) task.open->moments[i].add(task.moments[i]);
    }
  }

  /// Where a strip's moments go among those of its part.
  [[nodiscard]] Index place_in(const OpenPart& open, const Sweep::Strip& strip) const {
    const auto rank = [&](Index step) { return std::lower_bound(input_.sample.begin(), input_.sample.end(), step); };
    const Index earlier_steps = rank(strip.step) - rank(open.part.steps.begin);  // 0 without a sample.
    return earlier_steps * open.channels.size() + strip.channel - open.channels.begin;
  }

  void summarise_tile(Task& task) {
    std::optional<InterpolatedScores> interpolated;
    if (input_.scores_job_cells) interpolated.emplace(input_, *array_);
    ValueReader{engine_.pieces(), input_, cells_read_}.read(task.tile, [&](const Sweep::Strip& strip) {
      add_strip(task.moments[place_in(*task.open, strip)], strip, input_);
      if (interpolated) return interpolated->add(strip);
      if (array_ != nullptr) add_scores(strip, input_.extent, {*array_, *input_.score_square});
    });
  }

  Engine& engine_;
  const PassInput& input_;
  std::span<const PassPart> parts_;
  const File* array_;
  std::deque<OpenPart> open_;
  Index next_part_ = 0;
  std::atomic<Index> cells_read_ = 0;
};

}  // namespace

Moments moments_of(std::span<const float> cells, double weight) {
  const Summary part = summarise(cells);
  if (part.count == 0) return {};
  return {part.count, weight * static_cast<double>(part.count), weight * part.sum, 0, weight * part.squares, part.min,
          part.max};
}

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
        const Score sum =
            score_of(cells.subspan(x * out.square[1], std::min(out.square[1], width - x * out.square[1])));
        scores[x] = {scores[x].missing + sum.missing, scores[x].intensity + sum.intensity};
      }
    }
    out.file.write(offset, std::as_bytes(std::span{scores}));
  }
}

void add_strip(Moments& moments, const Sweep::Strip& strip, const PassInput& input) {
  const std::span<const double> weights = input.weights;
  if (weights.empty()) return moments.add(moments_of(strip.cells));
  const bool is_by_row = std::ssize(weights) == input.extent.rows;
  for (Index row = strip.rows.begin; row < strip.rows.end; ++row) {
    const auto cells = strip.cells.subspan((row - strip.rows.begin) * strip.columns.size(), strip.columns.size());
    if (!is_by_row) {
      moments.add(weighted_moments(cells, weights.subspan(row * input.extent.columns + strip.columns.begin)));
    } else if (weights[row] > 0) {
      moments.add(moments_of(cells, weights[row]));
    }
  }
}

std::vector<ChannelStatistics> to_statistics(const Series& series, std::span<const Moments> channels) {
  std::vector<ChannelStatistics> all(channels.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = to_statistics(series.channels[i].name, channels[i]);
  return all;
}

Index count_moments(const PassInput& input, const PassPart& part) {
  return channels_of(input.series(), part.variables).size() * (input.sample.empty() ? 1 : part.steps_read);
}

ScoreBytes scores_of(const PassInput& input, const PassPart& part, const File* array) {
  if (!input.score_square) return {};
  const Index step_bytes = product(squares_of(input.scored_extent(), *input.score_square)) * Index{sizeof(Score)};
  const Index first = input.extent.steps.begin;
  return {array, {(part.steps.begin - first) * step_bytes, (part.steps.end - first) * step_bytes}};
}

void measure_parts(Engine& engine, const PassInput& input, std::span<const PassPart> parts, const File* array,
                   const PartVisitor& visitor) {
  Rounds{engine, input, parts, array}.run(visitor);
}

}  // namespace gridstream
