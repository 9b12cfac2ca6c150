#include "writers/cache/shard_writer.hpp"

#include <cmath>
#include <cstring>

#include "core/threads/interruption.hpp"
#include "core/values/random.hpp"
#include "loader/hold/gather.hpp"
#include "loader/memory/piece_shape.hpp"
#include "loader/statistics/passes/reading/statistics_pass.hpp"
#include "readers/formats/zarr/chunks/chunks.hpp"

namespace gridstream::cache {
namespace {

using zarr::kScoreSquare;

constexpr Index kWriteBytes = 256 * kKiB;
/// What blosc and zstd allocate for a tile.
constexpr Index kCompressorBytes = 512 * kKiB;

/// Adds a tile's cells, whose first is at (row, column) of their shard, to the scores of its map.
void add_scores(std::span<const float> cells, Index columns, Index row, Index column, Score* scores, Index across) {
  for (Index x = 0; x < columns;) {
    const Index width = std::min(kScoreSquare - (column + x) % kScoreSquare, columns - x);
    for (Index y = 0; y * columns < std::ssize(cells);) {
      Score& score = scores[(row + y) / kScoreSquare * across + (column + x) / kScoreSquare];
      std::array<float, kScoreSquare> sums{};
      std::array<std::int32_t, kScoreSquare> missing{};
      do {
        for (Index i = 0; i < width; ++i) {
          const auto bits = same_bits<std::uint32_t>(cells[y * columns + x + i]);
          const bool finite = (bits & 0x7f800000U) != 0x7f800000U;
          sums[i] += same_bits<float>(finite ? bits : 0U);
          missing[i] += finite ? 0 : 1;
        }
      } while (++y * columns < std::ssize(cells) && (row + y) % kScoreSquare != 0);
      for (Index i = 0; i < width; ++i)
        score = {score.missing + static_cast<float>(missing[i]), score.intensity + sums[i]};
    }
    x += width;
  }
}

/// Where a walk passes from one chunk to the next; last, its end.
std::vector<Index> chunk_edges(const Walk& walk, const AxisMap& placement, Index chunk_length) {
  const Walk stored = walk.through(placement);
  std::vector<Index> edges{0};
  while (edges.back() < walk.count) edges.push_back(edges.back() + stored.run_length(edges.back(), chunk_length));
  return edges;
}

}  // namespace

class ShardWriter::Work {
 public:
  Work(const ShardWriter& writer, const Task& task)
      : writer_(writer),
        task_(task),
        maps_(writer.plan_.maps),
        layout_(writer.plan_.layout),
        y_(writer.y_),
        shape_(zarr::shard_shape(layout_)),
        slab_(writer.slab_steps_ * writer.channels_ * writer.slab_tiles_ * writer.tile_bytes_),
        tile_(writer.tile_bytes_),
        values_(writer.tile_rows_ * writer.tile_columns_),
        pending_(kWriteBytes + ChunkEncoder::room_for(writer.tile_bytes_)),
        index_(product(zarr::scheme_of(layout_).shard)),
        summaries_(zarr::empty_summaries(layout_)) {}

  Index run() {
    if (task_.previous != nullptr) keep_old_steps();
    writer_.for_each_slab(task_.shard, [&](const Slab& slab) { write_slab(slab); });
    flush();
    return zarr::finish_shard(task_.out, written_, index_, summaries_, task_.run);
  }

 private:
  /// Copies their tiles as they are, to the same places, so that a reader that has the old index reads on.
  void keep_old_steps() {
    const Index steps = writer_.plan_.kept_steps % shape_[0];
    const auto keep = [&](const auto& from, auto& to) {
      std::copy_n(from.begin(), std::ssize(from) / shape_[0] * steps, to.begin());
    };
    const zarr::Summaries old = zarr::read_summaries(*task_.previous, layout_, true).value();
    keep(old.moments, summaries_.moments);
    keep(old.scores, summaries_.scores);
    keep(zarr::read_index(*task_.previous, layout_), index_);
    Index end = 0;
    for (const zarr::IndexEntry& entry : index_) end = std::max(end, entry.offset + entry.size_bytes);
    while (written_ < end) {
      used_ = std::min(kWriteBytes, end - written_);
      task_.previous->read(written_, pending_.span().first(used_));
      flush();
    }
  }

  void write_slab(const std::vector<Range>& box) {
    const Range rows = box[y_];
    const Range columns = box.back();
    const Index cell_bytes = size_bytes(maps_.type);
    const Index stride = writer_.slab_tiles_ * writer_.tile_columns_;

    writer_.for_each_window_of(box, [&](const MapWindow& window, Index cell) {
      Interruptible::poll();
      maps_.read(task_.pieces, window, slab_.data() + cell * cell_bytes, stride);
    });
    writer_.for_each_map_of(box, [&](Position cell, Index number) {
      const std::byte* plane = slab_.data() + number * writer_.slab_tiles_ * writer_.tile_bytes_;
      for (Index x = 0; x < columns.size(); x += writer_.tile_columns_) {
        Interruptible::poll();
        cell[y_] = rows.begin;
        cell[y_ + 1] = columns.begin + x;
        write_tile(cell, {plane + x * cell_bytes,
                          &maps_.packing,
                          stride,
                          1,
                          {0, rows.size()},
                          {0, std::min(writer_.tile_columns_, columns.size() - x)}});
      }
      task_.cell_bytes_done += rows.size() * columns.size() * cell_bytes;
    });
  }

  void write_tile(const Position& first_cell, const Rect& cells) {
    Index number = 0;
    Index map = 0;
    for (int axis = 0; axis < layout_.rank(); ++axis) {
      if (axis == y_) map = number;
      number = number * zarr::scheme_of(layout_).shard[axis] + first_cell[axis] % shape_[axis] / layout_.chunk[axis];
    }
    const std::span values = std::span{values_}.first(cells.rows.size() * cells.columns.size());
    if (values.size() < values_.size()) zarr::fill_absent(layout_, tile_.span());
    copy_rect(cells, tile_.data(), writer_.tile_columns_);
    const Index size = writer_.plan_.encoder(tile_.span(), pending_.span().subspan(used_));
    index_[number] = {written_ + used_, size};
    used_ += size;
    if (used_ >= kWriteBytes) flush();

    convert_rect(cells, {.cells = values.data(), .columns = cells.columns.size()});
    summaries_.moments[map].add(moments_of(values));
    if (summaries_.scores.empty()) return;
    add_scores(values, cells.columns.size(), first_cell[y_] % shape_[y_], first_cell[y_ + 1] % shape_.back(),
               &summaries_.scores[map * (summaries_.scores.size() / summaries_.moments.size())],
               ceil_div(shape_.back(), kScoreSquare));
  }

  void flush() {
    task_.out.write(written_, pending_.span().first(used_));
    written_ += std::exchange(used_, 0);
  }

  const ShardWriter& writer_;
  const Task& task_;
  const OutMaps& maps_;
  const Layout& layout_;
  int y_;
  std::vector<Index> shape_;

  Buffer slab_, tile_;
  std::vector<float> values_;
  Buffer pending_;
  Index used_ = 0;  ///< Of what is pending.
  Index written_ = 0;
  zarr::ShardIndex index_;
  zarr::Summaries summaries_;
};

ShardWriter::ShardWriter(const FolderPlan& folder, const ArrayPlan& plan, Index slab_bytes)
    : folder_(folder),
      plan_(plan),
      y_(plan.layout.rank() - 2),
      tile_rows_(plan.layout.chunk[y_]),
      tile_columns_(plan.layout.chunk.back()),
      tile_bytes_(plan.layout.chunk_bytes()) {
  const std::vector<Index>& shard = zarr::scheme_of(plan.layout).shard;
  for (int axis = plan.maps.has_steps ? 1 : 0; axis < y_; ++axis) channels_ *= shard[axis];
  const Index tiles = std::max<Index>(slab_bytes / (channels_ * tile_bytes_), 1);
  if (plan.maps.has_steps)
    slab_steps_ = std::min({plan.maps.source().description->layout.chunk_steps(), shard[0], tiles});
  slab_tiles_ = std::min(shard.back(), tiles / slab_steps_);
}

Index ShardWriter::useful_slab_bytes(const ArrayPlan& plan) {
  constexpr Index kUsualBytes = 8 * kMiB;
  const Layout& stored = plan.maps.source().description->layout;
  const std::vector<Index>& shard = zarr::scheme_of(plan.layout).shard;
  Index maps = product(std::span{shard}.first(shard.size() - 2));
  if (plan.maps.has_steps) maps = maps / shard[0] * std::min(shard[0], stored.chunk_steps());
  const Index tiles_in_chunk = ceil_div(stored.chunk[stored.x_axis], plan.layout.chunk.back());
  return std::max(kUsualBytes, product({maps, tiles_in_chunk, plan.layout.chunk_bytes()}));
}

Index ShardWriter::own_bytes() const {
  const Index tiles = product(zarr::scheme_of(plan_.layout).shard);
  const Index squares = ceil_div(tile_rows_, kScoreSquare) * ceil_div(tile_columns_, kScoreSquare);
  const auto tables =
      static_cast<Index>(tiles * (sizeof(zarr::IndexEntry) + sizeof(Moments) + squares * sizeof(Score)));
  return (slab_steps_ * channels_ * slab_tiles_ + 8) * tile_bytes_ + (plan_.kept_steps > 0 ? 2 : 1) * tables +
         kWriteBytes + kCompressorBytes;
}

Index ShardWriter::pool_bytes() const {
  const Layout& stored = plan_.maps.source().description->layout;
  const auto chunks = [&](int axis, Index cells) -> Index {
    if (axis < 0) return 1;
    return std::min(ceil_div(cells - 1, stored.chunk[axis]) + 1, ceil_div(stored.shape[axis], stored.chunk[axis]));
  };
  const PieceShape piece{stored};
  return product({chunks(stored.y_axis, tile_rows_), chunks(stored.x_axis, zarr::shard_shape(plan_.layout).back()),
                  ceil_div(slab_steps_, piece.steps), piece.cost_bytes()});
}

MapWindow ShardWriter::window(const Position& map, Range rows, Range columns) const {
  const OutMaps& maps = plan_.maps;
  Index channel = 0;
  for (int axis = maps.has_steps ? 1 : 0; axis < y_; ++axis) channel = channel * maps.shape[axis] + map[axis];
  return {maps.series, maps.has_steps ? folder_.steps[map[0] - plan_.kept_steps] : 0,
          maps.source().channels.begin + channel, Walk::over(maps.cells.y, rows), Walk::over(maps.cells.x, columns)};
}

Index ShardWriter::steps_at_once(Index step) const {
  const auto at = plan_.maps.source().locate(folder_.steps[step - plan_.kept_steps]);
  const Index length = at.segment->source.layout->chunk_steps();
  return std::min({slab_steps_, length - at.index % length, at.remaining});
}

void ShardWriter::for_each_slab(const Position& shard, FunctionRef<void(const Slab&)> visit) const {
  const Slab all = plan_.cells_of(shard);
  Slab box = all;
  const bool has_steps = plan_.maps.has_steps;
  const Range steps = has_steps ? all[0] : Range{0, 1};
  for (Index step = steps.begin, end = 0; step < steps.end; step = end) {
    end = has_steps ? std::min(step + steps_at_once(step), steps.end) : 1;
    if (has_steps) box[0] = {step, end};
    for (Index row = all[y_].begin; row < all[y_].end; row += tile_rows_) {
      box[y_] = {row, std::min(row + tile_rows_, all[y_].end)};
      for (Index column = all.back().begin; column < all.back().end; column = box.back().end) {
        box.back() = {column, std::min(column + slab_tiles_ * tile_columns_, all.back().end)};
        visit(box);
      }
    }
  }
}

void ShardWriter::for_each_map_of(const Slab& slab, FunctionRef<void(const Position&, Index)> visit) const {
  std::vector<Index> sizes(y_);
  for (int axis = 0; axis < y_; ++axis) sizes[axis] = slab[axis].size();
  Index number = 0;
  for_each_position(sizes, [&](Position map) {
    for (int axis = 0; axis < y_; ++axis) map[axis] += slab[axis].begin;
    visit(map, number++);
  });
}

void ShardWriter::for_each_window_of(const Slab& slab, FunctionRef<void(const MapWindow&, Index)> visit) const {
  const Range rows = slab[y_];
  const Range columns = slab.back();
  const Range slab_steps = plan_.maps.has_steps ? slab[0] : Range{0, 1};
  const MapWindow first = window({slab_steps.begin}, rows, columns);
  const Range steps{first.step, window({slab_steps.end - 1}, rows, columns).step + 1};
  const Segment& segment = *plan_.maps.source().locate(first.step).segment;
  const Layout& stored = *segment.source.layout;
  const auto down = chunk_edges(first.rows, segment.placement->cells.y, stored.chunk_rows());
  const auto across = chunk_edges(first.columns, segment.placement->cells.x, stored.chunk[stored.x_axis]);
  for (std::size_t i = 1; i < down.size(); ++i) {
    for (std::size_t j = 1; j < across.size(); ++j) {
      for_each_map_of(slab, [&](const Position& map, Index number) {
        MapWindow part = window(map, {rows.begin + down[i - 1], rows.begin + down[i]},
                                {columns.begin + across[j - 1], columns.begin + across[j]});
        part.steps_to_keep = {&steps, 1};
        visit(part, (number * tile_rows_ + down[i - 1]) * slab_tiles_ * tile_columns_ + across[j - 1]);
      });
    }
  }
}

void ShardWriter::announce(PieceCache& pieces, const Position& shard, Needs& needs) const {
  for_each_slab(shard, [&](const Slab& slab) {
    for_each_window_of(slab, [&](const MapWindow& part, Index /*cell*/) { gridstream::announce(pieces, part, needs); });
  });
}

Index ShardWriter::write(const Task& task) const { return Work{*this, task}.run(); }

double ShardWriter::sample_ratio(Engine& engine) const {
  constexpr Index kSamples = 16;
  const Buffer tile{tile_bytes_};
  const Buffer encoded{ChunkEncoder::room_for(tile_bytes_)};
  const auto window_of = [&](Index sample) {
    const Seed seed = Seed{0} / sample;
    Position cell{};
    for (int axis = 0; axis < plan_.layout.rank(); ++axis) {
      const Index first = axis == 0 ? plan_.kept_steps : 0;
      cell[axis] = first + (seed / axis).below(plan_.layout.shape[axis] - plan_.layout.chunk[axis] + 1 - first);
    }
    return window(cell, {cell[y_], cell[y_] + tile_rows_}, {cell[y_ + 1], cell[y_ + 1] + tile_columns_});
  };
  Index stored = 0;
  const auto encode = [&](Index sample) {
    plan_.maps.read(engine.pieces(), window_of(sample), tile.data(), tile_columns_);
    stored += plan_.encoder(tile.span(), encoded.span());
  };
  engine.run(kSamples, 1, encode,
             [&](Index sample, Needs& needs) { gridstream::announce(engine.pieces(), window_of(sample), needs); });
  return ratio(stored, kSamples * tile_bytes_);
}

}  // namespace gridstream::cache
