#include "loader/hold/disk/disk_pool.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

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

DiskPool::DiskPool(const Settings& settings, PieceCache& pieces, Index buffers)
    : pieces_(pieces),
      folder_(settings.folder, settings.size_bytes),
      rooms_(buffers),
      keys_(kKnownKeys),
      unfillable_(kKnownKeys) {}

DiskPool::~DiskPool() {
  for (const Index key : transient_keys_) folder_.discard(key);
}

Index DiskPool::key_of(const StoredWindow& window, const PoolFile& file) {
  const Source& source = *window.source;
  const Layout& layout = *source.layout;
  Position corner = window_at(window, file.steps().begin, file.rows(), file.columns()).map;
  if (layout.y_axis >= 0) corner[layout.y_axis] = file.rows().begin;
  corner[layout.x_axis] = file.columns().begin;
  const std::tuple place{source.file.get(), &layout, corner};
  if (const auto known = keys_.find(place)) return *known;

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
  // Even in a single file, chunks need not change together: those of a virtual dataset lie in other files.
  for (Index step = file.steps().begin; step < file.steps().end; step += layout.chunk_steps()) {
    Digest editions;
    for_each_chunk_part(window_at(window, step, file.rows(), file.columns()), [&](const ChunkPart& part) {
      editions.add(pieces_.reader().edition(source, part.chunk));
      return true;
    });
    digest.add(editions.value());
  }
  return keys_.insert(place, digest.value());
}

void DiskPool::fill(const StoredWindow& window, const PoolFile& file, Index key, ReadCounters& counters) {
  if (fills_to_skip_ > 0 && --fills_to_skip_ > 0) return;
  if (unfillable_.find(key)) return;
  const auto draft = writing([&] { return folder_.admit(key, file.size_bytes()); });
  if (!draft) return;
  if (is_transient(window.source->file->path)) {
    const MutexLock lock{mutex_};
    transient_keys_.insert(key);
  }
  const auto is_in_file = [&](Range steps) { return steps.overlaps(file.steps()); };
  const Desks<TileRoom>::Seat seat{rooms_, counters};
  const Buffer& buffer = (*seat).buffer;
  draft->file().preallocate(file.size_bytes());
  Range pending;
  const auto flush = [&](Index size_bytes) {
    writing([&] { draft->file().write(pending.begin, buffer.span().first(size_bytes)); });
    counters.disk_written_bytes += size_bytes;
    pending.begin += size_bytes;
    std::memmove(buffer.data(), buffer.data() + size_bytes, pending.size());
  };
  for (Index step = file.steps().begin; step < file.steps().end; ++step) {
    for (Index y = file.rows().begin; y < file.rows().end; y += kTileSide) {
      for (Index x = file.columns().begin; x < file.columns().end; x = file.tile_columns(x).end) {
        const Range bytes = file.tile_bytes(step, y, x);
        if (pending.size() >= kDiskWriteBytes) flush(kDiskWriteBytes);
        const std::span tile = buffer.span().subspan(pending.size(), bytes.size());
        const Range columns = file.tile_columns(x);
        pieces_.gather(window_at(window, step, file.tile_rows(y), columns), {counters, is_in_file},
                       [&](const Rect& rect) { copy_rect(rect, tile.data(), columns.size()); });
        seal_tile(tile, key, bytes.begin);
        pending.end = bytes.end;
      }
    }
  }
  flush(pending.size());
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

/// For a window that lies in one file, and does not wrap. It reads several tiles of a row at a time.
bool DiskPool::read_tiles(const StoredWindow& window, const File& stored, Index key, ReadCounters& counters,
                          TileVisitor visit) {
  const Layout& layout = *window.source->layout;
  const PoolFile file{window, window.rows.cells(0), window.columns.cells(0)};
  const Index step = layout.time_axis < 0 ? 0 : window.map[layout.time_axis];
  const Index last_x = window.columns.cells(window.columns.count - 1);
  const Desks<TileRoom>::Seat seat{rooms_, counters};
  const std::span buffer = (*seat).buffer.span();
  Range held;
  const auto sound_tile_at = [&](Index y, Index x) -> const std::byte* {
    const Range bytes = file.tile_bytes(step, y, x);
    if (bytes.begin < held.begin || bytes.end > held.end) {
      held = {bytes.begin, std::clamp(file.tile_bytes(step, y, last_x).end, bytes.end, bytes.begin + kDiskBufferBytes)};
      try {
        counters.read_ns +=
            pieces_.reader().pace().time(held.size(), [&] { stored.read(held.begin, buffer.first(held.size())); });
      } catch (const Error&) {
        held = {};
        return nullptr;
      }
      counters.disk_read_bytes += held.size();
    }
    const std::span tile = buffer.subspan(bytes.begin - held.begin, bytes.size());
    return is_sealed(tile, key, bytes.begin) ? tile.data() : nullptr;
  };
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
      const std::byte* cells = sound_tile_at(y, x);
      const Index first_cell = (y - tile_rows.begin) * tile_columns.size() + x - tile_columns.begin;
      const Rect rect{.data = cells != nullptr ? cells + first_cell * size_bytes(layout.type) : nullptr,
                      .packing = &window.source->packing,
                      .row_step = window.rows.cells.step * tile_columns.size(),
                      .column_step = window.columns.cells.step,
                      .rows = {part.first_row, part.first_row + rows.size()},
                      .columns = {part.first_column, part.first_column + columns.size()}};
      if (!visit(part, rect)) return false;
    }
  }
  return true;
}

bool DiskPool::gather_in_file(const StoredWindow& window, const PieceCache::Gathering& gathering,
                              FunctionRef<void(const Rect&)> visit) {
  const PoolFile file{window, window.rows.cells(0), window.columns.cells(0)};
  Index key = 0;
  std::unique_ptr<File> stored;
  try {
    key = key_of(window, file);
    stored = folder_.open(key);
    if (!stored) fill(window, file, key, gathering.counters);
  } catch (const WriteFailure& failure) {
    note_failure(failure.error);
  } catch (const Error& error) {
    // A file takes in more chunks than the window. If the fault is in the window's own, the source gives it again.
    if (error.code() == ErrorCode::interrupted) throw;
    if (error.code() == ErrorCode::bad_data) unfillable_.insert(key, true);
  }
  if (!stored) return pieces_.gather(window, gathering, visit);
  return read_tiles(window, *stored, key, gathering.counters, [&](const StoredWindow& part, const Rect& cells) {
    if (cells.data == nullptr) {
      folder_.discard(key);
      return pieces_.gather(part, gathering, visit);
    }
    visit(cells);
    return true;
  });
}

bool DiskPool::gather(const StoredWindow& window, const PieceCache::Gathering& gathering,
                      FunctionRef<void(const Rect&)> visit) {
  return for_each_file_part(window, [&](const StoredWindow& part) { return gather_in_file(part, gathering, visit); });
}

void DiskPool::announce(const StoredWindow& window, Needs& needs) {
  if (!needs.covers(*window.source)) return;
  for_each_file_part(window, [&](const StoredWindow& part) {
    const PoolFile file{part, part.rows.cells(0), part.columns.cells(0)};
    const Index key = key_of(part, file);
    const std::unique_ptr<File> stored = folder_.open(key);
    if (stored && pieces_.reader().pace().is_slow()) {
      ReadCounters unused;
      read_tiles(part, *stored, key, unused, [](const StoredWindow& /*part*/, const Rect& /*cells*/) { return true; });
    } else if (!stored && fills_to_skip_ > 0) {
      pieces_.announce(part, needs);
    } else if (!stored) {
      for (Index step = file.steps().begin; step < file.steps().end; ++step)
        pieces_.announce(window_at(part, step, file.rows(), file.columns()), needs);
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
