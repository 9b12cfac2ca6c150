#include "readers/formats/grib/maps/map_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/advice.hpp"
#include "readers/formats/grib/eccodes.hpp"
#include "readers/formats/grib/framing/gzip.hpp"
#include "readers/formats/grib/framing/octets.hpp"
#include "readers/formats/grib/metadata/excerpts.hpp"
#include "readers/formats/grib/metadata/geometry.hpp"
#include "readers/formats/grib/packing/unpack.hpp"
#include "storage/ranges.hpp"

namespace gridstream::grib {
namespace {

template <class Cell>
std::span<Cell> cells_in(std::span<std::byte> bytes) {
  return {reinterpret_cast<Cell*>(bytes.data()), bytes.size() / sizeof(Cell)};
}

/// The bytes that hold some cells of a map in simple packing, from its first byte on.
Range bytes_of_cells(const StoredMap& map, Range cells) {
  return {map.data_at + cells.begin * map.bits / 8, map.data_at + ceil_div(cells.end * map.bits, 8)};
}

/// From the order of a message to rows and columns. See CellOrder.
template <class Cell>
void reorder(std::span<const Cell> stored, std::uint8_t order, Index columns, std::span<Cell> cells) {
  const Index rows = std::ssize(cells) / columns;
  const bool by_columns = (order & kColumnsConsecutive) != 0;
  const Index length = by_columns ? rows : columns;
  for (Index line = 0; line * length < std::ssize(stored); ++line) {
    const bool runs_back = (order & kRowsAlternate) != 0 && line % 2 == 1;
    for (Index i = 0; i < length; ++i) {
      const Index along = runs_back ? length - 1 - i : i;
      Index row = by_columns ? along : line;
      Index column = by_columns ? line : along;
      if ((order & kRowsReversed) != 0) row = rows - 1 - row;
      if ((order & kColumnsReversed) != 0) column = columns - 1 - column;
      cells[row * columns + column] = stored[line * length + i];
    }
  }
}

class MapReader final : public FileArrayReader {
 public:
  MapReader(const ReadContext& context, const MapPlan& plan) : FileArrayReader(context), plan_(plan) {}

  std::optional<StoredChunk> locate(const Position& chunk) override {
    const StoredMap& map = map_of(chunk);
    if (map.is_absent()) return std::nullopt;
    if (plan_.is_under_gzip) return StoredChunk{&file(), {0, file().size_bytes()}};
    return StoredChunk{&file(), {map.begin, map.begin + map.size_bytes}};
  }

  [[nodiscard]] Range stored_range(const Position& chunk, const StoredChunk& /*stored*/, Range cells) const override {
    const Index cell_bytes = size_bytes(layout().stored_type);
    return bytes_of_cells(map_of(chunk), {cells.begin / cell_bytes, cells.end / cell_bytes});
  }

  [[nodiscard]] std::optional<Word> absent_cell() const override {
    return is_packed() ? std::optional<Word>{StoredMap::kGapCell} : std::nullopt;
  }

  void decode(const Position& chunk, const StoredChunk& stored, std::span<const Part> parts,
              Scratch* scratch) override {
    const Index read_ns_before = counters().read_ns;
    const Stopwatch clock;
    try {
      if (is_packed()) {
        decode_as<std::uint16_t>(map_of(chunk), stored, parts, scratch->memory.span());
      } else {
        decode_as<float>(map_of(chunk), stored, parts, scratch->memory.span());
      }
    } catch (const DamagedBytes& damage) {
      throw Error{ErrorCode::bad_data, explain(chunk, damage.what())};
    }
    counters().decode_ns += clock.nanoseconds() - (counters().read_ns - read_ns_before);
  }

 private:
  [[nodiscard]] const StoredMap& map_of(const Position& chunk) const {
    return source().maps->maps[layout().chunk_number(chunk)];
  }
  [[nodiscard]] bool is_packed() const { return layout().stored_type == DType::uint16; }
  [[nodiscard]] Index cells() const { return plan_.rows * plan_.columns; }

  [[nodiscard]] std::string explain(const Position& chunk, std::string_view fault) const override {
    const std::string_view array = layout().array;
    return fmt::format("{}: variable '{}': GRIB message {} is damaged: {}; {}", source().file->shown,
                       array.substr(array.rfind('/') + 1), map_of(chunk).message, fault,
                       advice_on_damage(source().file->shown));
  }

  template <class Cell>
  void decode_as(const StoredMap& map, const StoredChunk& stored, std::span<const Part> parts,
                 std::span<std::byte> memory) {
    const std::span room = memory.first(plan_.stored_bytes);
    if (plan_.by_rows) return read_runs<Cell>(map, stored, parts, room);
    const Index map_bytes = layout().cells_bytes();
    // Doubles come first, for their alignment.
    const std::span doubles = memory.subspan(room.size(), plan_.uses_library ? cells() * sizeof(double) : 0);
    const std::span rest = memory.subspan(room.size() + doubles.size());
    const bool is_whole = parts.size() == 1 && std::ssize(parts[0].out) == map_bytes;
    const std::span ordered = is_whole ? parts[0].out : rest.first(map_bytes);
    const std::span unpacked = cells_in<Cell>(map.order == 0 ? ordered : rest.subspan(map_bytes, map_bytes));

    const PackedMap packed = fetch_map(map, stored, room);
    if (Method{map.method} != Method::library) {
      unpack(packed, unpacked);
    } else if constexpr (std::is_same_v<Cell, float>) {
      decode_in_library(packed, cells_in<double>(doubles), unpacked);
    }
    if (map.order != 0) reorder<Cell>(unpacked, map.order, plan_.columns, cells_in<Cell>(ordered));
    counters().decoded_bytes += map_bytes;
    if (is_whole) return;
    for (const Part& part : parts) std::memcpy(part.out.data(), ordered.data() + part.offset, part.out.size());
  }

  /// Parts that lie close together share one read.
  template <class Cell>
  void read_runs(const StoredMap& map, const StoredChunk& stored, std::span<const Part> parts,
                 std::span<std::byte> room) {
    constexpr Index kCellBytes = sizeof(Cell);
    const Index most_cells = (std::ssize(room) - 2) * 8 / std::max<Index>(map.bits, 1);
    std::vector<Part> runs;  // Each fits the room.
    for (const Part& part : parts) {
      for (Index at = 0; at < std::ssize(part.out); at += most_cells * kCellBytes)
        runs.push_back(
            {part.offset + at, part.out.subspan(at, std::min(most_cells * kCellBytes, std::ssize(part.out) - at))});
      counters().decoded_bytes += std::ssize(part.out);
    }
    const auto bytes_of = [&](Index i) {
      return bytes_of_cells(map, {runs[i].offset / kCellBytes, runs[i].bytes().end / kCellBytes});
    };
    join_ranges(std::ssize(runs), bytes_of, {.longest_bytes = std::ssize(room)}, [&](Range held, Range numbers) {
      if (held.size() > 0) fetch(stored, held.begin, room.first(held.size()));
      for (Index i = numbers.begin; i < numbers.end; ++i) {
        const std::span bytes = room.first(held.size()).subspan(bytes_of(i).begin - held.begin);
        unpack_run(map, as_text(bytes), runs[i].offset / kCellBytes * map.bits % 8, cells_in<Cell>(runs[i].out));
      }
    });
  }

  PackedMap fetch_map(const StoredMap& map, const StoredChunk& stored, std::span<std::byte> room) {
    std::optional<GzipStream> gzip;
    if (plan_.is_under_gzip)
      gzip.emplace(stored.bytes.size(), [&](Index offset, std::span<std::byte> out) { fetch(stored, offset, out); });
    const auto take = [&](Index offset, std::span<std::byte> out) {
      if (!gzip) {
        fetch(stored, offset, out);
      } else if (gzip->read(map.begin + offset, out) < std::ssize(out)) {
        throw DamagedBytes{"the file is truncated within it"};
      }
      return as_text(out);
    };
    const Index bitmap_bytes = map.has_gaps ? ceil_div(cells(), 8) : 0;
    PackedMap packed{map};
    if (map.bitmap_at < 0) packed.bitmap = take(map.bitmap_at, room.subspan(map.size_bytes, bitmap_bytes));
    packed.bytes = take(0, room.first(map.size_bytes));
    if (map.bitmap_at > 0) packed.bitmap = packed.bytes.substr(map.bitmap_at, bitmap_bytes);
    return packed;
  }

  void decode_in_library(const PackedMap& packed, std::span<double> doubles, std::span<float> out) const {
    const bool is_edition_1 = packed.bytes.starts_with("GRIB");
    if (!is_edition_1) check_counts(packed, cells());
    const std::string excerpt = is_edition_1 ? "" : values_excerpt(plan_.grid_section, packed);
    Handle{is_edition_1 ? packed.bytes : excerpt}.decode(doubles);
    std::transform(doubles.begin(), doubles.end(), out.begin(), [](double value) { return static_cast<float>(value); });
  }

  const MapPlan& plan_;
};

}  // namespace

ChunkScheme::OwnDecoding MapPlan::needs() const {
  constexpr Index kRunBytes = 32 * kKiB;
  // The doubles that it gives us, and what it allocates: as many again for the packed values, for the bitmap, and for
  // the codec's integers. We leave that much of ours untouched in their place.
  constexpr Index kLibraryBytesPerCell = 4 * sizeof(double);
  ChunkScheme::OwnDecoding needs{.working_bytes = stored_bytes,
                                 .seconds_per_cell = 1e-12 * static_cast<double>(cell_picoseconds),
                                 .uses_library = uses_library};
  if (by_rows) {
    needs.block_bytes = rows * columns >= 2 * kRunBytes ? kRunBytes : 0;
    return needs;
  }
  needs.working_chunks = reorders ? 2 : 1;
  if (is_under_gzip) needs.working_bytes += GzipStream::kMemoryBytes;
  if (uses_library) needs.working_bytes += stored_bytes + rows * columns * kLibraryBytesPerCell;
  return needs;
}

std::unique_ptr<ArrayReader> open_maps(const ReadContext& context, const MapPlan& plan) {
  return std::make_unique<MapReader>(context, plan);
}

}  // namespace gridstream::grib
