// Highway compiles this file once for each instruction set and picks one at run time. The loops are plain, so that
// they can share cell.hpp with the GPU; the compiler vectorises them.

#include "gpu/cpu/convert.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/simd_targets.hpp"
#include "gpu/resample.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gpu/cpu/convert.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridstream::HWY_NAMESPACE {
namespace {

/// Cells that go through all stages together, while they are in the first-level cache.
constexpr Index kBlock = 512;

template <class T>
using Block = std::array<T, kBlock>;

template <class T>
void copy_cells(const T* HWY_RESTRICT in, Index step, Index count, T* HWY_RESTRICT out) {
  if (step == 1) {
    std::memcpy(out, in, count * sizeof(T));
  } else if (step == -1) {  // With a known step it vectorises.
    for (Index i = 0; i < count; ++i) out[i] = in[-i];
  } else {
    for (Index i = 0; i < count; ++i) out[i] = in[i * step];
  }
}

void copy_row(const std::byte* in, Index cell_bytes, Index step, Index count, std::byte* out) {
  if (cell_bytes == 1) copy_cells(in, step, count, out);
  if (cell_bytes == 2)
    copy_cells(reinterpret_cast<const std::uint16_t*>(in), step, count, reinterpret_cast<std::uint16_t*>(out));
  if (cell_bytes == 4)
    copy_cells(reinterpret_cast<const std::uint32_t*>(in), step, count, reinterpret_cast<std::uint32_t*>(out));
  if (cell_bytes == 8)
    copy_cells(reinterpret_cast<const std::uint64_t*>(in), step, count, reinterpret_cast<std::uint64_t*>(out));
}

/// The rows of a patch in a map lie far apart, which the hardware's prefetcher does not follow. It must be inlined: GCC
/// drops calls to a function that does nothing but prefetch.
HWY_INLINE void prefetch_row(const Rect& rect, Index row, Index cell_bytes) {
  constexpr Index kRowsAhead = 4;
  constexpr Index kLine = 64;
  if (std::abs(rect.column_step) != 1 || std::abs(rect.row_step) * cell_bytes <= kRowsAhead * kLine) return;
  const Index bytes = std::min<Index>(rect.columns.size() * cell_bytes, kKiB);
  const std::byte* first = rect.column_step == 1 ? rect.data : rect.data + cell_bytes - bytes;
  for (Index ahead = row == 0 ? 0 : row + kRowsAhead; ahead <= row + kRowsAhead && ahead < rect.rows.size(); ++ahead) {
    const std::byte* cells = first + ahead * rect.row_step * cell_bytes;
    for (Index at = 0; at < bytes; at += kLine) __builtin_prefetch(cells + at);
    __builtin_prefetch(cells + bytes - 1);
  }
}

/// Writes `value` of each cell of a rectangle whose columns are adjacent. The rows of `out` have `out_columns` cells.
template <class T, class Value>
HWY_INLINE void write_rows(const Rect& rect, float* out, Index out_columns, Value value) {
  constexpr Index kGroup = 16;  // One cache line of `out`.
  constexpr Index kTileColumns = 64;
  const Index count = rect.columns.size();
  // A tile fills a short part of each row. The lines for the next tile, to its right or at the start of the rows below,
  // arrive while that tile is decoded.
  const bool is_tile = count < out_columns && count <= 2 * kTileColumns;
  const Index to_next_tile =
      rect.columns.end < out_columns ? count : rect.rows.size() * out_columns - rect.columns.begin;
  for (Index row = 0; row < rect.rows.size(); ++row) {
    const T* HWY_RESTRICT from = reinterpret_cast<const T*>(rect.data) + row * rect.row_step;
    float* HWY_RESTRICT to = out + row * out_columns;
    prefetch_row(rect, row, sizeof(T));
    for (Index i = 0; is_tile && i < kTileColumns; i += kGroup) __builtin_prefetch(to + to_next_tile + i, 1, 2);
    // A last group that overlaps the one before it is quicker than single cells.
    const Index whole = count < kGroup ? count : count / kGroup * kGroup;
    for (Index i = 0; i < whole; ++i) to[i] = value(from[i]);
    if (whole == count) continue;
    for (Index i = count - kGroup; i < count; ++i) to[i] = value(from[i]);
  }
}

template <class T, bool kScaled>
void unpack_quickly(const Rect& rect, Op affine, float* out, Index out_columns) {
  const Unpacker<T> unpack{*rect.packing};
  write_rows<T>(rect, out, out_columns, [&](T stored) HWY_ATTR {
    return to_float32(apply<Op::Kind::affine>(affine, unpack.template quick<kScaled>(stored), 0));
  });
}

template <class T>
void unpack_any(const Rect& rect, Op affine, float* out, Index out_columns) {
  const Unpacker<T> unpack{*rect.packing};
  write_rows<T>(rect, out, out_columns,
                [&](T stored) HWY_ATTR { return to_float32(apply<Op::Kind::affine>(affine, unpack(stored), 0)); });
}

/// Unpacks and applies one affine op, since a normalised float32 is what most jobs want.
class Unpacking {
 public:
  explicit Unpacking(const Packing& packing) : packing_(packing) {
    visit_stored(packing.type, [&]<class T>(T /*tag*/) {
      unpack_ = packing.scaled ? unpack_quickly<T, true> : unpack_quickly<T, false>;
      if (!Unpacker<T>{packing}.is_quick()) unpack_ = unpack_any<T>;
    });
  }

  /// See write_rows().
  void operator()(const Rect& rect, Op affine, float* out, Index out_columns) const {
    unpack_(rect, affine, out, out_columns);
  }

  /// Of one row.
  void operator()(const std::byte* in, Index count, Op affine, float* out) const {
    unpack_({in, &packing_, 0, 1, {0, 1}, {0, count}}, affine, out, count);
  }

 private:
  const Packing& packing_;
  void (*unpack_)(const Rect&, Op, float*, Index) = nullptr;
};

/// What anomalies and differences subtract from each of some cells. Null where there is no such op.
struct Subtrahends {
  const float* baseline = nullptr;
  const float* reference = nullptr;
};

template <Op::Kind kKind>
void apply_to_all(Op op, float* HWY_RESTRICT cells, Index count, Subtrahends subtrahends) {
  constexpr bool kSubtracts = kKind == Op::Kind::anomaly || kKind == Op::Kind::difference;
  const float* HWY_RESTRICT other = kKind == Op::Kind::anomaly ? subtrahends.baseline : subtrahends.reference;
  if constexpr (kKind == Op::Kind::none) return;
  for (Index i = 0; i < count; ++i) cells[i] = apply<kKind>(op, cells[i], kSubtracts ? other[i] : 0);
}

void apply_ops(std::span<const Op> ops, float* cells, Index count, const float* baseline, const float* reference) {
  for (const Op& op : ops) {
    visit_kind(op.kind, [&](auto kind) {
      apply_to_all<decltype(kind)::value>(op, cells, count, {baseline, reference});
    });
  }
}

/// The same, and sets every `step`th byte of `mask`: 0 where a cell lacks its baseline or is missing at any point, as
/// the root of a negative value is, and 1 elsewhere.
void apply_ops_and_mask(std::span<const Op> ops, float* cells, Index count, Subtrahends subtrahends,
                        std::uint8_t* HWY_RESTRICT mask, Index step) {
  const auto clear_where_missing = [&](const float* values) {
    for (Index i = 0; i < count; ++i) mask[i * step] = is_missing(values[i]) ? 0 : mask[i * step];
  };
  for (Index i = 0; i < count; ++i) mask[i * step] = is_missing(cells[i]) ? 0 : 1;
  if (subtrahends.baseline != nullptr) clear_where_missing(subtrahends.baseline);
  for (const Op& op : ops) {
    if (op.kind == Op::Kind::none) continue;
    apply_ops({&op, 1}, cells, count, subtrahends.baseline, subtrahends.reference);
    clear_where_missing(cells);
  }
}

bool all_fit_float16(const float* HWY_RESTRICT cells, Index count) {
  constexpr float kRoundsToInfinity = 65520;
  int beyond = 0;
  for (Index i = 0; i < count; ++i) {
    const float size = __builtin_fabsf(cells[i]);
    beyond |= static_cast<int>(size >= kRoundsToInfinity) & static_cast<int>(size < infinite_cell());
  }
  return beyond == 0;
}

/// Masks, transforms and casts physical values into every `step`th cell of the target from `first` on. It leaves the
/// transformed values in `cells`.
void finish(float* HWY_RESTRICT cells, Index count, Subtrahends subtrahends, const Target& target, Index first,
            Index step) {
  if (target.mask != nullptr) {
    apply_ops_and_mask(target.ops, cells, count, subtrahends, target.mask + first, step);
  } else {
    apply_ops(target.ops, cells, count, subtrahends.baseline, subtrahends.reference);
  }
  if (target.dtype == DType::float32) {
    float* HWY_RESTRICT out = static_cast<float*>(target.cells) + first;
    for (Index i = 0; i < count; ++i) out[i * step] = to_float32(cells[i]);
    return;
  }
  std::uint16_t* HWY_RESTRICT out = static_cast<std::uint16_t*>(target.cells) + first;
  if (target.dtype == DType::float16) {
    for (Index i = 0; i < count; ++i) out[i * step] = to_float16(cells[i]);
  } else {
    for (Index i = 0; i < count; ++i) out[i * step] = to_bfloat16(cells[i]);
  }
}

/// Some cells of a row of the rectangle, side by side: where they are, or copied to `room`.
HWY_INLINE const std::byte* adjacent_cells(const Rect& rect, Index row, Range columns, std::byte* room) {
  const Index cell_bytes = size_bytes(rect.packing->type);
  const std::byte* in = rect.data + (row * rect.row_step + columns.begin * rect.column_step) * cell_bytes;
  if (rect.column_step == 1) return in;
  copy_row(in, cell_bytes, rect.column_step, columns.size(), room);
  return room;
}

/// A band of a turned rectangle: as many of its rows as share a cache line, by this many columns.
constexpr Index kLineBytes = 64;
constexpr Index kBandColumns = 256;
/// Vectors are shuffled in parts of this size, so it is the side of the squares that are transposed.
constexpr Index kSquareBytes = 16;

#if (HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR) || HWY_TARGET == HWY_NEON
/// Copies `rows` x `columns` cells into `out`, from where their rows are adjacent. It takes vectors of up to
/// `kVectorBytes`, which the rows must fill. The last one along each axis overlaps the one before it.
template <class T, Index kVectorBytes>
void transpose_by_vectors(const T* in, Index column_step, Index rows, Index columns, T* HWY_RESTRICT out) {
  namespace hn = hwy::HWY_NAMESPACE;
  using Lanes = hn::CappedTag<T, kVectorBytes / sizeof(T)>;
  constexpr auto kLanes = static_cast<Index>(hn::MaxLanes(Lanes{}));
  constexpr Index kSide = kSquareBytes / Index{sizeof(T)};
  for (Index next_column = 0; next_column < columns; next_column += kSide) {
    const Index column = std::min(next_column, columns - kSide);
    for (Index next_row = 0; next_row < rows; next_row += kLanes) {
      const Index row = std::min(next_row, rows - kLanes);
      std::array<hn::Vec<Lanes>, kSide> vectors;
      for (Index i = 0; i < kSide; ++i) vectors[i] = hn::LoadU(Lanes{}, in + (column + i) * column_step + row);
      // Each round shuffles the second half of the vectors into the first, like cards.
      for (Index width = 1; width < kSide; width *= 2) {
        std::array<hn::Vec<Lanes>, kSide> mixed;
        for (Index i = 0; i < kSide / 2; ++i) {
          mixed[2 * i] = hn::InterleaveLower(Lanes{}, vectors[i], vectors[i + kSide / 2]);
          mixed[2 * i + 1] = hn::InterleaveUpper(Lanes{}, vectors[i], vectors[i + kSide / 2]);
        }
        vectors = mixed;
      }
      for (Index i = 0; i < kSide; ++i) {
        alignas(kLineBytes) std::array<T, kLanes> cells;
        hn::Store(vectors[i], Lanes{}, cells.data());
        for (Index square = 0; square < kLanes; square += kSide)
          std::memcpy(out + (row + square + i) * columns + column, &cells[square], kSquareBytes);
      }
    }
  }
}
#else
/// For targets whose vectors have no fixed size.
template <class T, Index kVectorBytes>
void transpose_by_vectors(const T* in, Index column_step, Index rows, Index columns, T* HWY_RESTRICT out) {
  for (Index column = 0; column < columns; ++column) {
    for (Index row = 0; row < rows; ++row) out[row * columns + column] = in[column * column_step + row];
  }
}
#endif

template <class T>
void transpose_band(const std::byte* in, Index column_step, Index rows, Index columns, std::byte* out) {
  const bool is_whole = rows * Index{sizeof(T)} == kLineBytes;
  auto* transpose = is_whole ? transpose_by_vectors<T, kLineBytes> : transpose_by_vectors<T, kSquareBytes>;
  transpose(reinterpret_cast<const T*>(in), column_step, rows, columns, reinterpret_cast<T*>(out));
}

/// For a rectangle whose columns run along the stored rows: that of a quarter turn, or of a file that stores x before
/// y.
template <class Visit>
HWY_INLINE void for_each_stretch_of_turned(const Rect& rect, Visit visit) {
  const Index cell_bytes = size_bytes(rect.packing->type);
  const Index rows = rect.rows.size();
  const Index side = kSquareBytes / cell_bytes;
  const std::byte* lowest = rect.data - (rect.row_step < 0 ? (rows - 1) * cell_bytes : 0);
  auto* transpose = cell_bytes == 2 ? transpose_band<std::uint16_t> : transpose_band<std::uint32_t>;
  alignas(64) std::array<std::byte, kLineBytes * kBandColumns> band;
  for (Index column = 0; column < rect.columns.size(); column += kBandColumns) {
    const Range columns{std::min(column, rect.columns.size() - side),
                        std::min(column + kBandColumns, rect.columns.size())};
    for (Index row = 0; row < rows; row += kLineBytes / cell_bytes) {
      const Range some{std::min(row, rows - side), std::min(row + kLineBytes / cell_bytes, rows)};
      const std::byte* first = lowest + (columns.begin * rect.column_step + some.begin) * cell_bytes;
      transpose(first, rect.column_step, some.size(), columns.size(), band.data());
      const Index share = ceil_div(columns.size(), some.end - row);
      for (Index i = row; i < some.end; ++i) {
        // The next band's lines arrive while this one is worked on.
        for (Index j = (i - row) * share; some.end < rows && j < std::min((i - row + 1) * share, columns.size()); ++j)
          __builtin_prefetch(first + j * rect.column_step * cell_bytes + 2 * kLineBytes - 1);
        visit(rect.row_step < 0 ? rows - 1 - i : i, Range{column, columns.end},
              &band[((i - some.begin) * columns.size() + column - columns.begin) * cell_bytes]);
      }
    }
  }
}

/// Calls `visit(row, columns, cells)` for stretches of up to kBlock cells of the rectangle's rows, with their stored
/// values side by side. Rows and columns count from its first.
template <class Visit>
HWY_INLINE void for_each_stretch(const Rect& rect, Visit visit) {
  const Index cell_bytes = size_bytes(rect.packing->type);
  const bool is_turned = std::abs(rect.row_step) == 1 && std::abs(rect.column_step) > 1;
  if (is_turned && (cell_bytes == 2 || cell_bytes == 4) &&
      std::min(rect.rows.size(), rect.columns.size()) * cell_bytes >= kSquareBytes)
    return for_each_stretch_of_turned(rect, visit);
  alignas(64) std::array<std::byte, kBlock * 8> adjacent;
  for (Index row = 0; row < rect.rows.size(); ++row) {
    prefetch_row(rect, row, cell_bytes);
    for (Index done = 0; done < rect.columns.size(); done += kBlock) {
      const Range columns{done, std::min(done + kBlock, rect.columns.size())};
      visit(row, columns, adjacent_cells(rect, row, columns, adjacent.data()));
    }
  }
}

void copy_rect(const Rect& rect, std::byte* plane, Index columns) {
  const Index cell_bytes = size_bytes(rect.packing->type);
  for_each_stretch(rect, [&](Index row, Range some, const std::byte* in) HWY_ATTR {
    const Index first = (rect.rows.begin + row) * columns + rect.columns.begin + some.begin;
    std::memcpy(plane + first * cell_bytes, in, some.size() * cell_bytes);
  });
}

void add_rect(const Rect& rect, float* plane, Index columns) {
  const Unpacking unpack{*rect.packing};
  alignas(64) Block<float> cells;
  for_each_stretch(rect, [&](Index row, Range some, const std::byte* in) HWY_ATTR {
    unpack(in, some.size(), Op{}, cells.data());
    float* HWY_RESTRICT sums = plane + (rect.rows.begin + row) * columns + rect.columns.begin + some.begin;
    for (Index i = 0; i < some.size(); ++i) sums[i] += cells[i];
  });
}

void convert_rect(const Rect& rect, const Target& target) {
  const Unpacking unpack{*rect.packing};
  const bool one_pass = target.dtype == DType::float32 && target.mask == nullptr &&
                        (target.ops.empty() || (target.ops.size() == 1 && target.ops[0].kind == Op::Kind::affine));
  const Op affine = one_pass && !target.ops.empty() ? target.ops[0] : Op{};
  if (one_pass && rect.column_step == 1) {
    float* first = static_cast<float*>(target.cells) + rect.rows.begin * target.columns + rect.columns.begin;
    return unpack(rect, affine, first, target.columns);
  }
  alignas(64) Block<float> cells;
  for_each_stretch(rect, [&](Index row, Range some, const std::byte* in) HWY_ATTR {
    const Index count = some.size();
    const Index first = (rect.rows.begin + row) * target.columns + rect.columns.begin + some.begin;
    unpack(in, count, affine, one_pass ? static_cast<float*>(target.cells) + first : cells.data());
    if (one_pass) return;
    finish(cells.data(), count, {}, target, first, 1);
    if (target.overflows_float16 != nullptr && !all_fit_float16(cells.data(), count)) *target.overflows_float16 = true;
  });
}

/// Sums of the valid cells in the squares of some adjacent output cells.
struct WindowSums {
  Block<double> values{}, baselines{}, counts{};

  /// Adds `count` cells of a staged row; the first of them is cell `skipped` of square 0.
  void add(const float* cells, const float* baseline, Index count, Index side, Index skipped) {
    for (Index phase = 0; phase < std::min(side, count); ++phase) {
      const Index first = (skipped + phase) / side;
      const Index squares = (count - phase + side - 1) / side;
      for (Index i = 0; i < squares; ++i) {
        const float cell = cells[phase + i * side];
        values[first + i] += is_missing(cell) ? 0.0 : cell;
        counts[first + i] += is_missing(cell) ? 0.0 : 1.0;
      }
      for (Index i = 0; baseline != nullptr && i < squares; ++i) {
        baselines[first + i] += is_missing(cells[phase + i * side]) ? 0.0 : baseline[phase + i * side];
      }
    }
  }
};

/// The means for some `columns` of one output row.
void average(const FieldBuffers& buffers, Index index, Index row, Range columns, float* means, float* baseline_means) {
  const FieldFormat& format = buffers.format;
  const Plane& plane = buffers.plane(index);
  const Unpacking unpack{plane.packing};
  const float* baseline = buffers.baseline(index);
  const Index side = format.mean_side;
  const Range staged{columns.begin * side, std::min(columns.end * side, format.staged_columns)};
  const Index most = side <= kBlock ? kBlock / side * side : kBlock;  // Each sum must see its cells in order.
  WindowSums sums;
  alignas(64) Block<float> cells;
  for (Index y = row * side; y < std::min((row + 1) * side, format.staged_rows); ++y) {
    for (Index x = staged.begin; x < staged.end; x += most) {
      const Index count = std::min(most, staged.end - x);
      const Index first = y * format.staged_columns + x;
      unpack(buffers.staged + plane.offset + first * size_bytes(plane.packing.type), count, Op{}, cells.data());
      sums.add(cells.data(), baseline != nullptr ? baseline + first : nullptr, count, side, x - staged.begin);
    }
  }
  for (Index i = 0; i < columns.size(); ++i) means[i] = mean_of(sums.values[i], sums.counts[i]);
  for (Index i = 0; baseline != nullptr && i < columns.size(); ++i)
    baseline_means[i] = mean_of(sums.baselines[i], sums.counts[i]);
}

/// The same where each output cell is one staged cell.
void pick(const FieldBuffers& buffers, Index index, Index row, Range columns, float* cells, float* baselines) {
  const FieldFormat& format = buffers.format;
  const Plane& plane = buffers.plane(index);
  const Index cell_bytes = size_bytes(plane.packing.type);
  const Index first = row * format.staged_columns + columns.begin * format.column_stride;
  alignas(64) std::array<std::byte, kBlock * 8> adjacent;
  const Rect rest{.data = buffers.staged + plane.offset + first * cell_bytes,
                  .packing = &plane.packing,
                  .column_step = format.column_stride};
  Unpacking{plane.packing}(adjacent_cells(rest, 0, {0, columns.size()}, adjacent.data()), columns.size(), Op{}, cells);
  if (format.baseline) copy_cells(buffers.baseline(index) + first, format.column_stride, columns.size(), baselines);
}

/// The same cell by cell, for interpolation and for the commonest class. `load` gives a staged cell's physical value.
template <bool kInterpolates, class Load>
void resample_from(Load load, const FieldBuffers& buffers, Index index, Index row, Range columns,
                   float* HWY_RESTRICT cells, float* HWY_RESTRICT baselines) {
  const FieldFormat format = buffers.format;
  const std::uint32_t* positions = kInterpolates ? buffers.positions(format.sample_of(index)) : nullptr;
  const Resampler<kInterpolates, Load> resampler{format, buffers.plane(index).kind, load, buffers.baseline(index),
                                                 positions};
  for (Index i = 0; i < columns.size(); ++i) {
    const Index column = columns.begin + i;
    const ResampledCell cell = format.mean_side == 1 ? resampler.before_mean(row, column) : resampler(row, column);
    cells[i] = cell.value;
    baselines[i] = cell.baseline;
  }
}

template <bool kInterpolates>
void resample(const FieldBuffers& buffers, Index index, Index row, Range columns, float* cells, float* baselines) {
  const Plane& plane = buffers.plane(index);
  visit_stored(plane.packing.type, [&]<class T>(T /*tag*/) HWY_ATTR {
    const Unpacker<T> unpack{plane.packing};
    const T* stored = reinterpret_cast<const T*>(buffers.staged + plane.offset);
    resample_from<kInterpolates>([&](Index at) { return unpack(stored[at]); }, buffers, index, row, columns, cells,
                                 baselines);
  });
}

/// Interpolation loads each staged cell several times, so a small window is unpacked once, with vector instructions.
class UnpackedWindow {
 public:
  /// Null if that does not pay, or the window is too large. Always ask for the same plane. A row and a cell of zeros
  /// follow its cells.
  const float* of(const FieldBuffers& buffers, Index index) {
    const FieldFormat& format = buffers.format;
    const Plane& plane = buffers.plane(index);
    const Index count = format.staged_rows * format.staged_columns;
    const Index loads = 4 * format.interpolation.rows * format.interpolation.columns;
    const Index padding = format.staged_columns + 1;
    if (count > loads || count + padding > kMostCells || plane.kind == Plane::Kind::in_place) return nullptr;
    if (is_filled_) return cells_.data();
    Unpacking{plane.packing}(buffers.staged + plane.offset, count, Op{}, cells_.data());
    std::fill_n(cells_.begin() + count, padding, 0.0F);
    is_filled_ = true;
    return cells_.data();
  }

 private:
  static constexpr Index kMostCells = 8 * kKiB;

  bool is_filled_ = false;
  alignas(64) std::array<float, kMostCells> cells_;
};

/// What interpolate() gives, for the usual field: a quantity, with no mean and no baseline. Its loops are free of
/// branches, and all but that which loads the cells vectorise. Cells without weight are loaded too, and then passed
/// over.
void interpolate_unpacked(const float* HWY_RESTRICT window, const FieldBuffers& buffers, Index index, Index row,
                          Range columns, float* HWY_RESTRICT out) {
  const FieldFormat::Interpolation onto = buffers.format.interpolation;
  const std::uint32_t* positions = buffers.positions(buffers.format.sample_of(index));
  const Index count = columns.size();
  alignas(64) Block<std::uint32_t> repeated;
  if (!onto.is_by_cell) std::fill_n(repeated.begin(), count, positions[row]);
  const std::uint32_t* along_y = onto.is_by_cell ? positions + row * onto.columns + columns.begin : repeated.data();
  const std::uint32_t* along_x =
      positions + (onto.is_by_cell ? (onto.rows + row) * onto.columns : onto.rows) + columns.begin;

  const auto width = static_cast<std::uint32_t>(buffers.format.staged_columns);
  alignas(64) Block<std::uint32_t> firsts;
  for (Index i = 0; i < count; ++i) {
    const std::uint32_t first = (along_y[i] >> onto.row_bits) * width + (along_x[i] >> onto.column_bits);
    firsts[i] = along_y[i] == FieldFormat::Interpolation::kNoPosition ? 0 : first;
  }
  alignas(64) std::array<float, 2 * kBlock> upper;
  alignas(64) std::array<float, 2 * kBlock> lower;
  for (Index i = 0; i < count; ++i) {
    std::memcpy(&upper[2 * i], window + firsts[i], 2 * sizeof(float));
    std::memcpy(&lower[2 * i], window + firsts[i] + width, 2 * sizeof(float));
  }
  // It chooses by a mask of bits, since GCC makes branches of two choices by one share, and then does not vectorise.
  const auto blend = [](float from, float to, float share) HWY_ATTR {
    const std::uint32_t has_weight = share != 0 ? ~0U : 0U;
    return same_bits<float>((same_bits<std::uint32_t>(from + share * (to - from)) & has_weight) |
                            (same_bits<std::uint32_t>(from) & ~has_weight));
  };
  for (Index i = 0; i < count; ++i) {
    const float across = between_cells(along_x[i], onto.column_bits).share;
    const float above = blend(upper[2 * i], upper[2 * i + 1], across);
    const float below = blend(lower[2 * i], lower[2 * i + 1], across);
    out[i] = blend(above, below, between_cells(along_y[i], onto.row_bits).share);
  }
  for (Index i = 0; i < count; ++i)
    out[i] = along_y[i] == FieldFormat::Interpolation::kNoPosition ? missing_cell() : out[i];
}

/// Some cells of one output row of a plane, after subsampling.
struct LoadedCells {
  alignas(64) Block<float> values;
  alignas(64) Block<float> baselines;
  UnpackedWindow window;

  void load(const FieldBuffers& buffers, Index plane, Index row, Range columns) {
    auto* load_row = buffers.format.mean_side > 1 ? average : pick;
    if (buffers.format.mean_side > 1 && buffers.plane(plane).kind == Plane::Kind::classes) load_row = resample<false>;
    if (buffers.format.is_interpolated()) load_row = resample<true>;
    Index valid = columns.size();
    if (buffers.format.points) valid = std::clamp<Index>(buffers.plane(plane).valid_cells - columns.begin, 0, valid);
    const Range loaded{columns.begin, columns.begin + valid};
    const bool is_usual =
        buffers.format.mean_side == 1 && !buffers.format.baseline && buffers.plane(plane).kind == Plane::Kind::quantity;
    const float* cells = window.of(buffers, plane);
    if (cells != nullptr && is_usual) {
      interpolate_unpacked(cells, buffers, plane, row, loaded, values.data());
    } else if (cells != nullptr) {
      resample_from<true>([cells](Index at) { return cells[at]; }, buffers, plane, row, loaded, values.data(),
                          baselines.data());
    } else {
      load_row(buffers, plane, row, loaded, values.data(), baselines.data());
    }
    std::fill(values.begin() + valid, values.begin() + columns.size(), missing_cell());
    std::fill(baselines.begin() + valid, baselines.begin() + columns.size(), 0.0F);
  }
};

void convert_plane(const FieldBuffers& buffers, Index index) {
  const FieldFormat& format = buffers.format;
  const Target target{buffers.output,
                      buffers.mask,
                      format.columns(),
                      format.dtype,
                      {buffers.ops(index), static_cast<std::size_t>(format.op_count)}};
  const Index step = format.points ? format.channels : 1;
  const Index origin = index / step * step * format.cells() + index % step;
  const Index most = format.mean_side <= kBlock ? kBlock : 1;
  const Index place = difference_place(target.ops.data(), format.op_count);
  const bool subtracts = place < format.op_count;
  const Index before = subtracts ? format.plane_before(index) : index;
  LoadedCells own;
  LoadedCells reference;
  Block<std::uint8_t> valid_before;
  for (Index row = 0; row < format.rows(); ++row) {
    for (Index begin = 0; begin < target.columns; begin += most) {
      const Range columns{begin, std::min(begin + most, target.columns)};
      const Index count = columns.size();
      const Index first = origin + (row * target.columns + begin) * step;
      if (subtracts) {
        reference.load(buffers, before, row, columns);
        const float* baseline = format.baseline ? reference.baselines.data() : nullptr;
        if (format.mask) {
          apply_ops_and_mask(target.ops.first(place), reference.values.data(), count, {baseline}, valid_before.data(),
                             1);
        } else {
          apply_ops(target.ops.first(place), reference.values.data(), count, baseline, nullptr);
        }
      }
      own.load(buffers, index, row, columns);
      finish(own.values.data(), count, {format.baseline ? own.baselines.data() : nullptr, reference.values.data()},
             target, first, step);
      for (Index i = 0; subtracts && format.mask && i < count; ++i) target.mask[first + i * step] &= valid_before[i];
    }
  }
}

bool fits_float16(const FieldBuffers& buffers, Index index) {
  const FieldFormat& format = buffers.format;
  const std::span<const Op> ops{buffers.ops(index), static_cast<std::size_t>(format.op_count)};
  const Index most = format.mean_side <= kBlock ? kBlock : 1;
  const Index place = difference_place(ops.data(), format.op_count);
  LoadedCells own;
  LoadedCells reference;
  for (Index row = 0; row < format.rows(); ++row) {
    for (Index begin = 0; begin < format.columns(); begin += most) {
      const Range columns{begin, std::min(begin + most, format.columns())};
      if (place < format.op_count) {
        reference.load(buffers, format.plane_before(index), row, columns);
        apply_ops(ops.first(place), reference.values.data(), columns.size(), reference.baselines.data(), nullptr);
      }
      own.load(buffers, index, row, columns);
      apply_ops(ops, own.values.data(), columns.size(), own.baselines.data(), reference.values.data());
      if (!all_fit_float16(own.values.data(), columns.size())) return false;
    }
  }
  return true;
}

}  // namespace
}  // namespace gridstream::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridstream {

HWY_EXPORT(copy_rect);
HWY_EXPORT(add_rect);
HWY_EXPORT(convert_rect);
HWY_EXPORT(convert_plane);
HWY_EXPORT(fits_float16);
HWY_EXPORT(apply_ops);

void copy_rect(const Rect& rect, std::byte* plane, Index columns) {
  HWY_DYNAMIC_DISPATCH(copy_rect)(rect, plane, columns);
}
void add_rect(const Rect& rect, float* plane, Index columns) { HWY_DYNAMIC_DISPATCH(add_rect)(rect, plane, columns); }
void convert_rect(const Rect& rect, const Target& target) { HWY_DYNAMIC_DISPATCH(convert_rect)(rect, target); }
void convert_plane(const FieldBuffers& buffers, Index plane) { HWY_DYNAMIC_DISPATCH(convert_plane)(buffers, plane); }
bool fits_float16(const FieldBuffers& buffers, Index plane) {
  return HWY_DYNAMIC_DISPATCH(fits_float16)(buffers, plane);
}

void apply_ops(std::span<const Op> ops, std::span<float> cells, const float* baseline, const float* reference) {
  HWY_DYNAMIC_DISPATCH(apply_ops)(ops, cells.data(), std::ssize(cells), baseline, reference);
}

}  // namespace gridstream
#endif
