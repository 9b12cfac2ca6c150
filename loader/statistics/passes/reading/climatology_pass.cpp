#include "loader/statistics/passes/reading/climatology_pass.hpp"

#include <cmath>
#include <map>
#include <numeric>

#include "core/files/file.hpp"
#include "core/threads/interruption.hpp"
#include "loader/statistics/passes/reading/pass_values.hpp"

namespace gridstream {
namespace {

struct CellSum {
  double sum = 0;
  Index count = 0;
};

constexpr Index kCellSumBytes = sizeof(CellSum);
constexpr Index kSumsAtOnce = 16 * kKiB;
constexpr Index kSumBufferBytes = kSumsAtOnce * (kCellSumBytes + Index{sizeof(float)});

/// The running sums of many cells, in memory or in a file.
class CellSums {
 public:
  /// In memory if `folder` is empty.
  CellSums(Index cells, const std::filesystem::path& folder) {
    if (folder.empty()) {
      memory_ = Buffer{cells * kCellSumBytes};
      std::uninitialized_value_construct_n(reinterpret_cast<CellSum*>(memory_.data()), cells);
    } else {
      scratch_.emplace(folder, cells * kCellSumBytes);
    }
  }

  void add(Index first, std::span<const float> cells) {
    for (Index done = 0; done < std::ssize(cells); done += kSumsAtOnce) {
      const auto sums = load(first + done, std::min(kSumsAtOnce, std::ssize(cells) - done));
      for (Index i = 0; i < std::ssize(sums); ++i) {
        const bool is_valid = std::isfinite(cells[done + i]);
        sums[i].sum += is_valid ? cells[done + i] : 0.0F;
        sums[i].count += is_valid ? 1 : 0;
      }
      if (scratch_) scratch_->file().write((first + done) * kCellSumBytes, as_bytes(sums));
    }
  }

  /// Writes the means of some cells to `out`, from its float number `target` on.
  void write_means(Range cells, const File& out, Index target) {
    std::vector<float> means;
    for (Index done = 0; done < cells.size(); done += kSumsAtOnce) {
      means.clear();
      for (const CellSum& cell : load(cells.begin + done, std::min(kSumsAtOnce, cells.size() - done)))
        means.push_back(mean_of(cell.sum, static_cast<double>(cell.count)));
      out.write((target + done) * Index{sizeof(float)}, std::as_bytes(std::span{means}));
    }
  }

 private:
  std::span<CellSum> load(Index first, Index count) {
    if (!scratch_) return {reinterpret_cast<CellSum*>(memory_.data()) + first, static_cast<std::size_t>(count)};
    loaded_.resize(count);
    scratch_->file().read(first * kCellSumBytes, std::as_writable_bytes(std::span{loaded_}));
    return loaded_;
  }

  Buffer memory_;
  std::optional<ScratchFile> scratch_;
  std::vector<CellSum> loaded_;
};

}  // namespace

/// One thread's share. Its sums are [periods][channels][rows][columns].
struct ClimatologyPass::Item {
  const LinkedPeriods& periods;
  const std::vector<Index>& channels;
  Sweep::Tile window;

  [[nodiscard]] Index map_cells() const { return window.rows.size() * window.columns.size(); }
  [[nodiscard]] Index cells() const { return std::ssize(periods.places) * std::ssize(channels) * map_cells(); }

  void for_each_tile(FunctionRef<void(const Sweep::Tile&)> visit) const {
    for (const Range steps : periods.chunks) {
      for (const Index channel : channels) visit({steps, window.rows, window.columns, {channel, channel + 1}});
    }
  }

  /// Where the sums of one row begin.
  [[nodiscard]] Index row_start(Index place, Index channel, Index row) const {
    const Index period = std::lower_bound(periods.places.begin(), periods.places.end(), place) - periods.places.begin();
    const Index layer = std::lower_bound(channels.begin(), channels.end(), channel) - channels.begin();
    return (period * std::ssize(channels) + layer) * map_cells() + (row - window.rows.begin) * window.columns.size();
  }
};

ClimatologyPass::ClimatologyPass(Engine& engine, const PassInput& input, const Periods& periods)
    : engine_(engine),
      input_(input),
      periods_(periods),
      variable_(input.series().variables[input.variables[0]]),
      sweep_(input.extent, {input.variables[0], input.variables[0] + 1}) {
  link_periods();
  group_channels();
  Index cells = 0;
  for (Index i = 0; i < sweep_.windows(); ++i) {
    const Sweep::Tile window = sweep_.tile(i);
    cells = std::max(cells, window.rows.size() * window.columns.size());
    buffer_bytes_ = std::max(buffer_bytes_, kSumBufferBytes + ValueReader::size_bytes(input, window));
  }
  Index places = 0;
  for (const LinkedPeriods& linked : linked_) places = std::max(places, std::ssize(linked.places));
  Index channels = 0;
  for (const auto& group : channel_groups_) channels = std::max(channels, std::ssize(group));
  sums_bytes_ = product({cells, places, channels, kCellSumBytes});

  // Sums on disk take about as long as decoding does. So memory is the better place while it feeds half the threads.
  const Index threads = std::min(count_items(), sweep_.threads_with(engine, buffer_bytes_));
  sums_fit_ = 2 * sweep_.threads_with(engine, buffer_bytes_ + sums_bytes_) >= threads;
}

void ClimatologyPass::link_periods() {
  const Extent& extent = input_.extent;
  const auto place_at = [&](Index step) { return periods_.place_of(extent.series->timeline.times[step]); };
  // Linked periods have the same label.
  std::vector<Index> labels(periods_.count());
  std::iota(labels.begin(), labels.end(), 0);
  std::vector<Range> chunks;
  for (Index step = extent.steps.begin; step < extent.steps.end;) {
    if (!extent.has(step)) {
      ++step;
      continue;
    }
    const Variable::Location at = variable_.locate(step);
    const Index length = at.segment->source.layout->chunk_steps();
    chunks.push_back({step, std::min(extent.steps.end, step + std::min(at.remaining, length - at.index % length))});
    const Index label = labels[place_at(step)];
    for (++step; step < chunks.back().end; ++step) {
      const Index other = extent.has(step) ? labels[place_at(step)] : label;
      if (other != label) std::replace(labels.begin(), labels.end(), other, label);
    }
  }
  std::map<Index, LinkedPeriods> by_label;
  for (Index place = 0; place < periods_.count(); ++place) by_label[labels[place]].places.push_back(place);
  for (const Range chunk : chunks) by_label[labels[place_at(chunk.begin)]].chunks.push_back(chunk);
  for (auto& [label, linked] : by_label) linked_.push_back(std::move(linked));
}

void ClimatologyPass::group_channels() {
  const Segment& segment = *variable_.locate(input_.extent.steps.begin).segment;
  const Layout& layout = *segment.source.layout;
  std::map<Position, std::vector<Index>> by_chunk;
  for (Index i = 0; i < variable_.channels.size(); ++i) {
    Position chunk = segment.placement->channels[i];
    for (int axis = 0; axis < layout.rank(); ++axis) chunk[axis] /= layout.chunk[axis];
    by_chunk[chunk].push_back(variable_.channels.begin + i);
  }
  for (auto& [chunk, channels] : by_chunk) channel_groups_.push_back(std::move(channels));
}

Index ClimatologyPass::count_items() const {
  return std::ssize(linked_) * std::ssize(channel_groups_) * sweep_.windows();
}

Index ClimatologyPass::scratch_bytes() const {
  return sums_fit_ ? 0 : sums_bytes_ * std::min(count_items(), sweep_.threads_with(engine_, buffer_bytes_));
}

ClimatologyPass::Item ClimatologyPass::item_at(Index number) const {
  const Index groups = std::ssize(channel_groups_);
  return {linked_[number / sweep_.windows() / groups], channel_groups_[number / sweep_.windows() % groups],
          sweep_.tile(number % sweep_.windows())};
}

void ClimatologyPass::average(Index number, const File& out, const std::filesystem::path& scratch_folder,
                              std::atomic<Index>& cells_read) const {
  const Extent& extent = input_.extent;
  const Item item = item_at(number);
  const Range rows = item.window.rows;
  const Range columns = item.window.columns;
  CellSums sums{item.cells(), sums_fit_ ? std::filesystem::path{} : scratch_folder};
  ValueReader reader{engine_.pieces(), input_, cells_read};
  const auto add_to_sums = [&](const Sweep::Strip& strip) {
    const Index place = periods_.place_of(extent.series->timeline.times[strip.step]);
    sums.add(item.row_start(place, strip.channel, strip.rows.begin), strip.cells);
  };
  item.for_each_tile([&](const Sweep::Tile& tile) { reader.read(tile, add_to_sums); });

  const Index rows_at_once = columns.size() == extent.columns ? rows.size() : 1;
  for (const Index place : item.periods.places) {
    for (const Index channel : item.channels) {
      const Index map = place * variable_.channels.size() + channel - variable_.channels.begin;
      for (Index row = rows.begin; row < rows.end; row += rows_at_once) {
        Interruptible::poll();
        const Index first = item.row_start(place, channel, row);
        sums.write_means({first, first + rows_at_once * columns.size()}, out,
                         (map * extent.rows + row) * extent.columns + columns.begin);
      }
    }
  }
}

void ClimatologyPass::run(const File& out, const std::filesystem::path& scratch_folder) const {
  const ThreadLease lease = sweep_.lease_threads(engine_, buffer_bytes_ + (sums_fit_ ? sums_bytes_ : 0));
  const Index maps = input_.steps_read() * input_.channels_read();
  const Index map_cells = input_.extent.rows * input_.extent.columns;
  Progress progress{engine_.reporter(), input_.task, maps};
  std::atomic<Index> cells_read = 0;
  engine_.run(
      count_items(), lease.threads, [&](Index number) { average(number, out, scratch_folder, cells_read); },
      [&](Index number, Needs& needs) {
        item_at(number).for_each_tile(
            [&](const Sweep::Tile& tile) { ValueReader::announce(engine_.pieces(), input_, tile, needs); });
      },
      [&](Index /*done*/) { progress.update(std::min(cells_read / map_cells, maps - 1)); });
  progress.update(maps);
}

}  // namespace gridstream
