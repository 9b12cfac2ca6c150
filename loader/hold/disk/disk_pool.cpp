#include "loader/hold/disk/disk_pool.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "readers/catalogue/index/rules_digest.hpp"
#include "storage/program/mounts.hpp"

namespace gridstream {
namespace {

/// Raise it when the form of a file changes.
constexpr Index kPoolFileVersion = 1;
constexpr Index kKnownKeys = 4096;
/// After a failed write, so many misses are served without trying again.
constexpr Index kFillsSkippedAfterFailure = 64;

/// A write to the pool failed, as against a read of the source.
struct WriteFailure {
  Error error;
};

template <class Action>
auto writing(Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw WriteFailure{error};
  }
}

Walk walk_over(Range cells, Index length) { return {{cells.begin, 1, length}, cells.size()}; }

/// Some cells of one step of the array that `window` lies in.
StoredWindow window_at(const StoredWindow& window, Index step, Range rows, Range columns) {
  const Layout& layout = *window.source->layout;
  StoredWindow other{window.source, window.map, walk_over(rows, layout.rows()),
                     walk_over(columns, layout.shape[layout.x_axis])};
  if (layout.time_axis >= 0) other.map[layout.time_axis] = step;
  return other;
}

/// Visits the parts of a window that each lie in one file, until `visit` returns false.
bool for_each_file_part(const StoredWindow& window, FunctionRef<bool(const StoredWindow&)> visit) {
  const PoolFileShape shape{*window.source->layout};
  for (Range rows; rows.end < window.rows.count;) {
    rows = {rows.end, rows.end + window.rows.run_length(rows.end, shape.rows)};
    for (Range columns; columns.end < window.columns.count;) {
      columns = {columns.end, columns.end + window.columns.run_length(columns.end, shape.columns)};
      if (!visit(window.part(rows, columns))) return false;
    }
  }
  return true;
}

}  // namespace

Buffer DiskPool::take_buffer(ReadCounters& counters) {
  const MutexLock lock{mutex_};
  if (buffers_.empty()) {
    const Stopwatch stalled;
    while (buffers_.empty()) buffer_freed_.wait(mutex_);
    counters.stalled_ns += stalled.nanoseconds();
  }
  Buffer buffer = buffers_.back().data() != nullptr ? std::move(buffers_.back()) : Buffer{kDiskBufferBytes};
  buffers_.pop_back();
  return buffer;
}

void DiskPool::return_buffer(Buffer buffer) {
  const MutexLock lock{mutex_};
  buffers_.push_back(std::move(buffer));
  buffer_freed_.notify_one();
}

class DiskPool::BufferLease {
 public:
  BufferLease(DiskPool& pool, ReadCounters& counters) : pool_(pool), buffer_(pool.take_buffer(counters)) {}
  BufferLease(const BufferLease&) = delete;
  BufferLease& operator=(const BufferLease&) = delete;
  ~BufferLease() { pool_.return_buffer(std::move(buffer_)); }

  [[nodiscard]] std::span<std::byte> span() const { return buffer_.span(); }

 private:
  DiskPool& pool_;
  Buffer buffer_;
};

/// Reads the tiles of one file, several of a row at a time.
class DiskPool::TileRun {
 public:
  TileRun(DiskPool& pool, const File& file, Index key, ReadPace& pace, ReadCounters& counters)
      : file_(file), key_(key), pace_(pace), counters_(counters), buffer_(pool, counters) {}

  /// The cells of the tile at `bytes`, or null if it is damaged. The tiles up to `wanted_end` will be asked for next.
  const std::byte* read(Range bytes, Index wanted_end) {
    if (bytes.begin < held_.begin || bytes.end > held_.end) {
      held_ = {bytes.begin, std::clamp(wanted_end, bytes.end, bytes.begin + kDiskBufferBytes)};
      if (!fetch()) return nullptr;
    }
    const std::span tile = buffer_.span().subspan(bytes.begin - held_.begin, bytes.size());
    return is_sealed(tile, key_, bytes.begin) ? tile.data() : nullptr;
  }

  /// Reads bytes only so that the page cache has them.
  void warm(Range bytes) {
    for (Index at = bytes.begin; at < bytes.end; at += kDiskBufferBytes) {
      held_ = {at, std::min(at + kDiskBufferBytes, bytes.end)};
      fetch();
    }
  }

 private:
  bool fetch() {
    try {
      counters_.read_ns +=
          pace_.time(held_.size(), [&] { file_.read(held_.begin, buffer_.span().first(held_.size())); });
    } catch (const Error&) {
      held_ = {};
      return false;
    }
    counters_.disk_read_bytes += held_.size();
    return true;
  }

  const File& file_;
  Index key_;
  ReadPace& pace_;
  ReadCounters& counters_;
  BufferLease buffer_;
  Range held_;
};

DiskPool::DiskPool(const Settings& settings, Index buffers)
    : folder_(settings.folder, settings.size_bytes), buffers_(buffers), keys_(kKnownKeys), unfillable_(kKnownKeys) {}

DiskPool::~DiskPool() {
  for (const Index key : transient_keys_) folder_.discard(key);
}

/// Even in a single file, chunks need not change together: those of a virtual dataset lie in other files.
Index DiskPool::edition_of(const StoredWindow& cells, ChunkPool& pool) {
  const Source& source = *cells.source;
  Digest digest;
  for_each_chunk_part(cells, [&](const ChunkPart& part) {
    digest.add(pool.reader().edition(source, part.chunk));
    return true;
  });
  return digest.value();
}

Index DiskPool::key_of(const StoredWindow& window, const PoolFile& file, ChunkPool& pool) {
  const Source& source = *window.source;
  const Layout& layout = *source.layout;
  Position corner = window_at(window, file.steps().begin, file.rows(), file.columns()).map;
  if (layout.y_axis >= 0) corner[layout.y_axis] = file.rows().begin;
  corner[layout.x_axis] = file.columns().begin;
  const std::tuple place{source.file.get(), &layout, corner};
  if (const MutexLock lock{mutex_}; const Index* known = keys_.find(place)) return *known;

  const std::array<Index, 11> form{kPoolFileVersion,
                                   file.steps().size(),
                                   file.rows().size(),
                                   file.columns().size(),
                                   static_cast<Index>(layout.type),
                                   layout.time_axis,
                                   layout.y_axis,
                                   layout.x_axis,
                                   layout.merge_axis,
                                   static_cast<Index>(missing_word(source.packing).value_or(0)),
                                   ::geteuid()};  // Each user has files of their own.
  Digest digest;
  digest.add(kRulesDigest).add(source.file->path).add(layout.array);
  digest.add(std::as_bytes(std::span{form})).add(std::as_bytes(std::span{corner}));
  if (layout.merge_axis >= 0) {  // Merging looks at which values are valid.
    digest.add(static_cast<Index>(source.packing.low)).add(static_cast<Index>(source.packing.high));
    digest.add(std::as_bytes(std::span{source.packing.missing}));
  }
  for (Index step = file.steps().begin; step < file.steps().end; step += layout.chunk_steps()) {
    digest.add(edition_of(window_at(window, step, file.rows(), file.columns()), pool));
  }
  const MutexLock lock{mutex_};
  return keys_.insert(place, digest.value());
}

void DiskPool::fill(const StoredWindow& window, const PoolFile& file, Index key, const PoolGather& from_pool) {
  if (fills_to_skip_ > 0 && --fills_to_skip_ > 0) return;
  if (const MutexLock lock{mutex_}; unfillable_.find(key) != nullptr) return;
  const auto draft = writing([&] { return folder_.admit(key, file.size_bytes()); });
  if (!draft) return;
  if (is_transient(window.source->file->path)) {
    const MutexLock lock{mutex_};
    transient_keys_.insert(key);
  }
  const auto is_in_file = [&](Range steps) { return steps.overlaps(file.steps()); };
  const PoolGather whole_chunks{.pool = from_pool.pool, .counters = from_pool.counters, .is_worth_keeping = is_in_file};
  const BufferLease buffer{*this, from_pool.counters};
  Range pending;
  const auto flush = [&] {
    writing([&] { draft->file().write(pending.begin, buffer.span().first(pending.size())); });
    from_pool.counters.disk_written_bytes += pending.size();
    pending.begin = pending.end;
  };
  for (Index step = file.steps().begin; step < file.steps().end; ++step) {
    for (Index y = file.rows().begin; y < file.rows().end; y += kTileSide) {
      for (Index x = file.columns().begin; x < file.columns().end; x = file.tile_columns(x).end) {
        const Range bytes = file.tile_bytes(step, y, x);
        if (pending.size() + bytes.size() > kDiskBufferBytes) flush();
        const std::span tile = buffer.span().subspan(pending.size(), bytes.size());
        const Range columns = file.tile_columns(x);
        whole_chunks(window_at(window, step, file.tile_rows(y), columns),
                     [&](const Rect& rect) { copy_rect(rect, tile.data(), columns.size()); });
        seal_tile(tile, key, bytes.begin);
        pending.end = bytes.end;
      }
    }
  }
  flush();
  writing([&] { draft->publish(); });
}

void DiskPool::note_failure(const Error& error) {
  fills_to_skip_ = kFillsSkippedAfterFailure;
  const MutexLock lock{mutex_};
  if (!trouble_.empty()) return;
  trouble_ = error.what();
  has_trouble_ = true;
}

std::string DiskPool::take_trouble() {
  if (!has_trouble_.exchange(false)) return {};
  const MutexLock lock{mutex_};
  return trouble_;
}

/// For a window that lies in one file, and does not wrap.
bool DiskPool::gather_in_file(const StoredWindow& window, const PoolGather& from_pool,
                              FunctionRef<void(const Rect&)> visit) {
  const Layout& layout = *window.source->layout;
  const PoolFile file{window, window.rows.cells(0), window.columns.cells(0)};
  Index key = 0;
  std::unique_ptr<File> stored;
  try {
    key = key_of(window, file, from_pool.pool);
    stored = folder_.open(key);
    if (!stored) fill(window, file, key, from_pool);
  } catch (const WriteFailure& failure) {
    note_failure(failure.error);
  } catch (const Error& error) {
    // A file takes in more chunks than the window. If the fault is in the window's own, the source gives it again.
    if (error.code() == ErrorCode::interrupted) throw;
    const MutexLock lock{mutex_};
    if (error.code() == ErrorCode::bad_data) unfillable_.insert(key, true);
  }
  if (!stored) return from_pool(window, visit);

  const Index step = layout.time_axis < 0 ? 0 : window.map[layout.time_axis];
  const Index last_x = window.columns.cells(window.columns.count - 1);
  TileRun tiles{*this, *stored, key, from_pool.pool.reader().pace(), from_pool.counters};
  for (Range rows; rows.end < window.rows.count;) {
    const Index y = window.rows.cells(rows.end);
    const Range tile_rows = file.tile_rows(y);
    rows = {rows.end, rows.end + window.rows.run_within(rows.end, tile_rows)};
    for (Range columns; columns.end < window.columns.count;) {
      const Index x = window.columns.cells(columns.end);
      const Range tile_columns = file.tile_columns(x);
      const Index in_tile = window.columns.run_within(columns.end, tile_columns);
      columns = {columns.end, columns.end + window.columns.evenly_spaced(columns.end, in_tile)};
      const StoredWindow part = window.part(rows, columns);
      const std::byte* cells = tiles.read(file.tile_bytes(step, y, x), file.tile_bytes(step, y, last_x).end);
      if (cells == nullptr) {
        folder_.discard(key);
        if (!from_pool(part, visit)) return false;
        continue;
      }
      const Index first_cell = (y - tile_rows.begin) * tile_columns.size() + x - tile_columns.begin;
      visit({.data = cells + first_cell * size_bytes(layout.type),
             .packing = &window.source->packing,
             .row_step = window.rows.cells.step * tile_columns.size(),
             .column_step = window.columns.cells.step,
             .rows = {part.first_row, part.first_row + rows.size()},
             .columns = {part.first_column, part.first_column + columns.size()}});
    }
  }
  return true;
}

bool DiskPool::gather(const StoredWindow& window, const PoolGather& from_pool, FunctionRef<void(const Rect&)> visit) {
  return for_each_file_part(window, [&](const StoredWindow& part) { return gather_in_file(part, from_pool, visit); });
}

void DiskPool::announce(const StoredWindow& window, ChunkPool& pool, Needs& needs) {
  if (!needs.covers(*window.source)) return;
  for_each_file_part(window, [&](const StoredWindow& part) {
    const PoolFile file{part, part.rows.cells(0), part.columns.cells(0)};
    const std::unique_ptr<File> stored = folder_.open(key_of(part, file, pool));
    if (stored && pool.reader().pace().is_slow()) {
      const Index step = part.source->layout->time_axis < 0 ? 0 : part.map[part.source->layout->time_axis];
      const auto [left, right] = std::minmax({part.columns.cells(0), part.columns.cells(part.columns.count - 1)});
      ReadCounters unused;
      TileRun tiles{*this, *stored, 0, pool.reader().pace(), unused};
      for (Index row = 0; row < part.rows.count;
           row += part.rows.run_within(row, file.tile_rows(part.rows.cells(row)))) {
        const Index y = part.rows.cells(row);
        tiles.warm({file.tile_bytes(step, y, left).begin, file.tile_bytes(step, y, right).end});
      }
    } else if (!stored && fills_to_skip_ > 0) {
      announce_pieces(pool, part, needs);
    } else if (!stored) {
      for (Index step = file.steps().begin; step < file.steps().end; ++step)
        announce_pieces(pool, window_at(part, step, file.rows(), file.columns()), needs);
    }
    return true;
  });
}

std::string disk_pool_obstacle(const DiskPool::Settings& settings, Index wanted_bytes) {
  std::error_code ignored;
  std::filesystem::path existing = settings.folder;
  while (!exists(existing, ignored) && existing.has_relative_path()) existing = existing.parent_path();
  struct statfs status {};
  if (::statfs(existing.c_str(), &status) != 0) return {};
  if (status.f_type == TMPFS_MAGIC || status.f_type == RAMFS_MAGIC) {
    return fmt::format(
        "{}: is in memory (tmpfs), so the disk pool may take {} of RAM outside the budget; name a folder on "
        "a local disk in disk.folder",
        settings.folder.string(), format_bytes(wanted_bytes));
  }
  // A pool that is there already may hold much of what is wanted.
  const auto free_bytes = static_cast<Index>(std::filesystem::space(existing, ignored).available);
  if (existing == settings.folder || free_bytes < 0 || free_bytes >= wanted_bytes) return {};
  return fmt::format(
      "{}: the disk pool wants {}, and only {} is free, so chunks will be decoded repeatedly; lower "
      "disk.size, or name another folder",
      settings.folder.string(), format_bytes(wanted_bytes), format_bytes(free_bytes));
}

}  // namespace gridstream
