#include "readers/formats/chunk_scheme.hpp"

#include "readers/codecs/bytes.hpp"
#include "readers/formats/chunks/array_reader.hpp"

namespace gridstream {
namespace {

class ContiguousReader final : public FileArrayReader {
 public:
  ContiguousReader(const ReadContext& context, Index record_bytes)
      : FileArrayReader(context), cell_bytes_(size_bytes(layout().stored_type)), in_file_(strides_of(layout().extent)) {
    for (Index& stride : in_file_) stride *= cell_bytes_;
    if (record_bytes > 0) in_file_[0] = record_bytes;
  }

  /// From the chunk's first cell to its last. Where rows are cut, other cells lie between.
  std::optional<StoredChunk> locate(const Position& chunk) override {
    if (source().offset < 0) return std::nullopt;
    const Position count = layout().stored_cells(chunk);
    Index begin = source().offset;
    Index size = cell_bytes_;
    for (int axis = 0; axis < layout().rank(); ++axis) {
      begin += chunk[axis] * layout().chunk[axis] * in_file_[axis];
      size += (count[axis] - 1) * in_file_[axis];
    }
    return StoredChunk{.object = &file(), .bytes = {begin, begin + size}};
  }

  void decode(const Position& chunk, const StoredChunk& stored, std::span<const Part> parts,
              Scratch* /*scratch*/) override {
    const Layout& own = layout();
    const Position count = own.stored_cells(chunk);
    const Position in_chunk = strides_of(own.chunk);

    // One read covers the innermost axes that the chunk spans fully, and the one outside them.
    int outer = own.rank() - 1;
    while (outer > 0 && own.chunk[outer] == own.extent[outer]) --outer;
    const Index run_bytes = count[outer] * in_chunk[outer] * cell_bytes_;
    for_each_position(std::span{count}.first(outer), [&](const Position& at) {
      Index from = 0;
      Index to = 0;
      for (int axis = 0; axis < outer; ++axis) {
        from += at[axis] * in_file_[axis];
        to += at[axis] * in_chunk[axis] * cell_bytes_;
      }
      const std::span run = parts[0].out.subspan(to, run_bytes);
      fetch(stored, from, run);
      if (own.swapped) swap_byte_order(run, cell_bytes_);
      counters().decoded_bytes += run_bytes;
    });
  }

 private:
  Index cell_bytes_;
  Position in_file_;  ///< Strides, in bytes.
};

class ContiguousScheme final : public ChunkScheme {
 public:
  explicit ContiguousScheme(Index record_bytes) : record_bytes_(record_bytes) {}

  [[nodiscard]] Index record_bytes() const { return record_bytes_; }
  [[nodiscard]] Traits traits() const override {
    return {.decoding = Decoding::direct, .has_records = record_bytes_ > 0};
  }
  [[nodiscard]] SavedScheme save() const override { return {.numbers = {record_bytes_}}; }

  [[nodiscard]] std::unique_ptr<ArrayReader> open(const ReadContext& context) const override {
    return std::make_unique<ContiguousReader>(context, record_bytes_);
  }

 private:
  Index record_bytes_;
};

}  // namespace

std::shared_ptr<const ChunkScheme> contiguous_scheme(Index record_bytes) {
  return std::make_shared<const ContiguousScheme>(record_bytes);
}

Index record_bytes_of(const ChunkScheme& contiguous) {
  return dynamic_cast<const ContiguousScheme&>(contiguous).record_bytes();
}

std::string_view name(Decoding decoding) {
  constexpr std::array kNames{"direct", "parallel", "library"};
  return kNames[static_cast<int>(decoding)];
}

}  // namespace gridstream
