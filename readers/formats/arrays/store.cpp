#include "readers/formats/arrays/store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "core/values/hash.hpp"
#include "readers/formats/chunks/array_reader.hpp"
#include "storage/background.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream::arrays {
namespace {

/// Copies a box of cells between two arrays, whose strides are in cells.
void copy_box(DType type, std::span<const Index> count, const std::byte* from, std::span<const Index> from_strides,
              std::byte* to, const Position& to_strides) {
  const std::size_t outer = count.empty() ? 0 : count.size() - 1;
  const Index length = count.empty() ? 1 : count.back();
  const Index step = count.empty() ? 1 : from_strides[outer];
  visit_stored(type, [&]<class T>(T /*tag*/) {
    for_each_position(count.first(outer), [&](const Position& at) {
      const T* source = reinterpret_cast<const T*>(from);
      T* target = reinterpret_cast<T*>(to);
      for (std::size_t axis = 0; axis < outer; ++axis) {
        source += at[axis] * from_strides[axis];
        target += at[axis] * to_strides[axis];
      }
      if (step == 1) return static_cast<void>(std::memcpy(target, source, length * sizeof(T)));
      for (Index i = 0; i < length; ++i) target[i] = source[i * step];
    });
  });
}

const std::byte* cell_in_memory(const SourceArray& array, const Position& cell) {
  Index offset = 0;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) offset += cell[axis] * array.strides[axis];
  return static_cast<const std::byte*>(array.cells) + offset * size_bytes(array.type);
}

class WindowReader final : public ArrayReader {
 public:
  explicit WindowReader(const ReadContext& context)
      : ArrayReader(context),
        store_(array_store_of(*source().file)),
        array_(store_.contents().arrays[number_of(layout())]) {}

  /// The program's reads can only block, so each takes one of the threads for that.
  bool start_opening(std::span<const Position> chunks, SetAside set_aside, const std::stop_token& stop,
                     const WhenDone& done) override {
    if (array_.cells != nullptr) return false;
    set_aside(std::ssize(chunks) * layout().cells_bytes());
    const auto start = [&](Index number, const WhenDone& ended) {
      const Window window = window_of(chunks[number]);
      const std::span cells = early_.try_emplace(chunks[number], bytes_of(window)).first->second.span();
      const auto work = [this, window, cells, stop] {
        const Interruptible stoppable = interruptible_by(stop);
        read(window, cells);
      };
      start_on_io_thread(work, stop, ended);
    };
    start_each(std::ssize(chunks), start, done);
    return true;
  }

  std::optional<StoredChunk> locate(const Position& /*chunk*/) override { return StoredChunk{}; }

  void decode(const Position& chunk, const StoredChunk& /*stored*/, std::span<const Part> parts,
              Scratch* scratch) override {
    const Layout& own = layout();
    const Window window = window_of(chunk);
    const std::span count = std::span{window.count}.first(own.rank());
    const Index window_bytes = bytes_of(window);
    const std::span out = parts[0].out;
    counters().decoded_bytes += window_bytes;
    if (array_.cells != nullptr) {
      return copy_box(array_.type, count, cell_in_memory(array_, window.start), array_.strides, out.data(),
                      strides_of(own.chunk));
    }
    counters().read_bytes += window_bytes;
    if (const auto early = early_.find(chunk); early != early_.end())
      return copy_box(array_.type, count, early->second.data(), strides_of(count), out.data(), strides_of(own.chunk));
    // At the array's edge the window is smaller than the chunk, so its rows must be spread out.
    const bool is_whole = window_bytes == own.cells_bytes();
    const std::span cells = (is_whole ? out : scratch->memory.span()).first(window_bytes);
    counters().read_ns += read(window, cells);
    if (!is_whole) copy_box(array_.type, count, cells.data(), strides_of(count), out.data(), strides_of(own.chunk));
  }

  Index edition(const Position& /*chunk*/) override { return store_.edition(); }
  void vouch_for_reads() const override {}

 protected:
  [[nodiscard]] std::string explain(const Position& /*chunk*/, std::string_view fault) const override {
    return fmt::format("{}: {}", subject_of(source()), fault);
  }

 private:
  [[nodiscard]] Window window_of(const Position& chunk) const {
    Window window{.count = layout().stored_cells(chunk)};
    for (int axis = 0; axis < layout().rank(); ++axis) window.start[axis] = chunk[axis] * layout().chunk[axis];
    return window;
  }

  [[nodiscard]] Index bytes_of(const Window& window) const {
    return product(std::span{window.count}.first(layout().rank())) * size_bytes(array_.type);
  }

  /// Returns the nanoseconds that it took.
  Index read(const Window& window, std::span<std::byte> cells) {
    return context().caches.pace().time(std::ssize(cells), [&] { store_.read(array_, window, cells); });
  }

  const ArrayStore& store_;
  const SourceArray& array_;
  std::map<Position, Buffer> early_;  ///< The windows that start_opening() has read.
};

class WindowScheme final : public ChunkScheme {
 public:
  WindowScheme(Index number, bool is_in_memory) : number_(number), is_in_memory_(is_in_memory) {}

  [[nodiscard]] Index number() const { return number_; }

  [[nodiscard]] Traits traits() const override {
    return {.decoding = is_in_memory_ ? Decoding::direct : Decoding::library};
  }

  [[nodiscard]] SavedScheme save() const override {
    return {.format = std::string{kFormatName}, .numbers = {number_, is_in_memory_ ? 1 : 0}};
  }

  [[nodiscard]] std::unique_ptr<ArrayReader> open(const ReadContext& context) const override {
    return std::make_unique<WindowReader>(context);
  }

  [[nodiscard]] std::optional<CellsInMemory> cells_in_memory(const SourceFile& file) const override {
    if (!is_in_memory_) return std::nullopt;
    const SourceArray& array = array_store_of(file).contents().arrays[number_];
    return CellsInMemory{static_cast<const std::byte*>(array.cells), array.strides};
  }

 private:
  Index number_;
  bool is_in_memory_;
};

}  // namespace

void ArrayStore::read(const SourceArray& array, const Window& window, std::span<std::byte> out) const {
  const std::span count = std::span{window.count}.first(array.shape.size());
  if (array.cells != nullptr)
    return copy_box(array.type, count, cell_in_memory(array, window.start), array.strides, out.data(),
                    strides_of(count));
  try {
    mounted_->arrays->read(array.name, std::span{window.start}.first(count.size()), count, out);
  } catch (...) {
    std::rethrow_exception(
        failure_of_source(fmt::format("{}: variable '{}'", mounted_->url, array.name), std::current_exception()));
  }
}

void ArrayStore::add_stamps(const Layout& /*layout*/, const ArrayCells& /*cells*/, StampTaker& taker) const {
  taker.add_contents(edition());
}

/// Of a square in the middle of the first map, within one chunk. The edges of a map are too often the same in all data.
Index ArrayStore::sample_contents(const Layout& layout, const ArrayCells& cells) const {
  constexpr Index kSide = 128;
  const SourceArray& array = contents().arrays[number_of(layout)];
  Window window;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    window.start[axis] = cells.ranges[axis][0].begin;
    window.count[axis] = 1;
    if (axis != layout.y_axis && axis != layout.x_axis) continue;
    const Index middle = layout.shape[axis] / 2;
    const Index length = array.cells != nullptr ? layout.shape[axis] : layout.chunk[axis];
    const Index chunk_begin = middle / length * length;
    window.start[axis] = std::max(middle - kSide / 2, chunk_begin);
    window.count[axis] = std::min({middle + kSide / 2, chunk_begin + length, layout.shape[axis]}) - window.start[axis];
  }
  const Buffer sample{product(std::span{window.count}.first(layout.rank())) * size_bytes(array.type)};
  read(array, window, sample.span());
  return Digest{}.add(sample.span()).value();
}

Location ArrayStore::first_object(const Layout& /*layout*/, const ArrayCells& /*cells*/) const {
  return {mounted_->url, mounted_->url};
}

std::shared_ptr<const ChunkScheme> array_scheme(Index number, bool is_in_memory) {
  return std::make_shared<const WindowScheme>(number, is_in_memory);
}

Index number_of(const Layout& layout) { return static_cast<const WindowScheme&>(*layout.scheme).number(); }

}  // namespace gridstream::arrays
