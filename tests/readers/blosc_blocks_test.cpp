#include "readers/codecs/blosc_blocks.hpp"

#include <blosc.h>

#include <algorithm>
#include <cstring>

#include "core/text.hpp"
#include "readers/formats/chunks/chunk_reader.hpp"
#include "readers/formats/format.hpp"
#include "tests/storage/watched_storage.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

constexpr Index kFrameCells = Index{700} * 701;  // Its last block is short.
constexpr Index kFrameBytes = kFrameCells * sizeof(float);

/// A Zarr array of one chunk under blosc.
class BloscBlocks : public Test {
 protected:
  BloscBlocks() {
    for (Index i = 0; i < kFrameCells; ++i) cells_[i] = static_cast<float>(i % 1000 * (i % 7));
    std::filesystem::create_directory("a.zarr");
    write_text("a.zarr/.zarray",
               R"({"shape": [700, 701], "chunks": [700, 701], "dtype": "<f4", "compressor": {"id": "blosc"}})");
    Reporter quiet{Hooks{}};
    const auto file = find_source(Location::of(WatchedStorage::url("a.zarr")), quiet);
    source_ = {file, std::make_shared<Layout>(open_container(*file)->arrays()[0].layout)};
  }

  [[nodiscard]] std::string frame(const char* codec, int level, int shuffle, Index block_bytes) const {
    std::string bytes(kFrameBytes + BLOSC_MAX_OVERHEAD, '\0');
    bytes.resize(blosc_compress_ctx(level, shuffle, sizeof(float), kFrameBytes, cells_.data(), bytes.data(),
                                    bytes.size(), codec, block_bytes, 1));
    return bytes;
  }

  /// With its blocks stored from last to first, as a writer with several threads might leave them.
  static std::string reversed(const std::string& frame) {
    std::size_t decoded = 0, stored = 0, block = 0;
    blosc_cbuffer_sizes(frame.data(), &decoded, &stored, &block);
    std::vector<std::int32_t> starts(ceil_div(decoded, block));
    const std::size_t table_bytes = starts.size() * sizeof starts[0];
    std::memcpy(starts.data(), frame.data() + BLOSC_MIN_HEADER_LENGTH, table_bytes);
    std::string out = frame.substr(0, BLOSC_MIN_HEADER_LENGTH + table_bytes);
    for (auto start = starts.rbegin(); start != starts.rend(); ++start) {
      const std::size_t begin = std::exchange(*start, static_cast<std::int32_t>(out.size()));
      out += frame.substr(begin, std::exchange(stored, begin) - begin);
    }
    std::memcpy(out.data() + BLOSC_MIN_HEADER_LENGTH, starts.data(), table_bytes);
    return out;
  }

  /// Reads ranges of cells, checks them, and returns what that cost.
  ReadCounters read(std::vector<Range> ranges) {
    std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.begin < b.begin; });
    std::vector<std::vector<float>> outs(ranges.size());
    std::vector<Part> parts(ranges.size());
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      outs[i].resize(ranges[i].size());
      parts[i] = {ranges[i].begin * Index{sizeof(float)}, std::as_writable_bytes(std::span{outs[i]})};
    }
    Scratch scratch{Buffer{decoding_bytes(*source_.layout)}};
    ReadCounters counters;
    ChunkReader{0}.read(source_, {}, parts, &scratch, counters);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      EXPECT_EQ(std::memcmp(outs[i].data(), cells_.data() + ranges[i].begin, parts[i].out.size()), 0)
          << ranges[i].begin;
    }
    return counters;
  }

  WatchedStorage storage_;
  std::vector<float> cells_ = std::vector<float>(kFrameCells);
  Source source_;
};

TEST_F(BloscBlocks, AnyPartsAreRightInAnyKindOfFrame) {
  const std::vector<std::string> frames{frame("lz4", 5, BLOSC_SHUFFLE, 0),
                                        reversed(frame("lz4", 5, BLOSC_SHUFFLE, 0)),
                                        reversed(frame("zstd", 1, BLOSC_BITSHUFFLE, 5000)),
                                        frame("blosclz", 3, BLOSC_NOSHUFFLE, 0),
                                        frame("zstd", 1, BLOSC_SHUFFLE, kFrameBytes),
                                        frame("lz4", 0, BLOSC_SHUFFLE, 0)};
  Dice dice{1};
  for (const std::string& bytes : frames) {
    write_text("a.zarr/0.0", bytes);
    read({{0, kFrameCells}});
    read({{0, 1}, {kFrameCells - 1, kFrameCells}});
    for (const Index longest : {100, 3000, 300'000}) {
      std::vector<Range> ranges(std::min<Index>(kFrameCells / longest + 2, 300));
      for (Range& range : ranges) {
        range.begin = dice.roll(0, kFrameCells - 1);
        range.end = std::min(range.begin + dice.roll(1, longest), kFrameCells);
      }
      EXPECT_LE(read(ranges).decoded_bytes, kFrameBytes);
    }
  }
}

TEST_F(BloscBlocks, APartIsRightWhereverItEndsInItsBlock) {
  write_text("a.zarr/0.0", frame("lz4", 5, BLOSC_SHUFFLE, 0));
  const Index block_cells = block_bytes(*source_.layout) / Index{sizeof(float)};
  for (const Index end : {Index{2}, Index{13}, block_cells - 12, block_cells - 1, block_cells, block_cells + 1}) {
    read({{end - 1, end}});
    read({{0, end}, {0, 1}});
  }
}

TEST_F(BloscBlocks, RowsOfOneBlockCostOnlyThatBlock) {
  const std::string bytes = reversed(frame("lz4", 5, BLOSC_SHUFFLE, 0));
  write_text("a.zarr/0.0", bytes);
  std::vector<Range> rows(64);
  for (Index row = 0; row < 64; ++row) rows[row] = {(200 + row) * 701, (200 + row) * 701 + 64};
  const Index reads_before = storage_.reads;
  const Index bytes_before = storage_.read_bytes;
  const ReadCounters cost = read(rows);
  EXPECT_EQ(cost.decoded_bytes, block_bytes(*source_.layout));
  EXPECT_EQ(cost.read_bytes, storage_.read_bytes - bytes_before);
  EXPECT_LT(cost.read_bytes, std::ssize(bytes) / 3);
  EXPECT_EQ(storage_.reads - reads_before, 2);
}

TEST_F(BloscBlocks, AFrameThatIsCutOrMisdirectedIsDamaged) {
  const std::string whole = frame("lz4", 5, BLOSC_SHUFFLE, 0);
  const auto with = [&](std::size_t at, const std::string& bytes) {
    return std::string{whole}.replace(at, bytes.size(), bytes);
  };
  for (const std::string& bytes : {whole.substr(0, whole.size() - 1), whole.substr(0, 9), with(5, "\x01"),
                                   with(11, "\xff"), with(19, "\x7f"), with(16, whole.substr(20, 4))}) {
    write_text("a.zarr/0.0", bytes);
    EXPECT_TRUE(refuses([&] { read({{0, 10}}); }, {"a.zarr/0.0", "damaged"}));
  }
}

TEST(Blosc, AnyBytesOfAnyFrameThatTheLibraryWritesAreRight) {
  const std::vector<std::string> codecs = split(blosc_list_compressors(), ",");
  Dice dice{2};
  Decoder decoder;
  for (int round = 0; round < 600; ++round) {
    const std::string& codec = codecs[round % codecs.size()];
    const Index element_bytes = std::array{1, 2, 4, 8, 3, 12, 20, 255}[dice.roll(0, 7)];
    const Index size = dice.roll(0, 1) == 0 ? dice.roll(1, 150'000) : 8 * element_bytes * dice.roll(1, 300);
    std::vector<std::byte> bytes(size);
    const Index noisy_byte = dice.roll(0, 3);  // Some streams do not shrink.
    for (Index i = 0; i < size; ++i)
      bytes[i] = static_cast<std::byte>(i % element_bytes == noisy_byte ? dice.roll(0, 255) : i / 97);
    std::vector<std::byte> frame(size + BLOSC_MAX_OVERHEAD);
    frame.resize(blosc_compress_ctx(static_cast<int>(dice.roll(0, 4)), static_cast<int>(dice.roll(0, 2)), element_bytes,
                                    size, bytes.data(), frame.data(), frame.size(), codec.c_str(),
                                    dice.roll(0, 2) * dice.roll(1, 300) * 64, 1));
    SCOPED_TRACE(fmt::format("round {}: {}, {} bytes in elements of {}", round, codec, size, element_bytes));

    ChunkCoding coding{DType::uint8, false, {size}, {{.id = Filter::blosc}}};
    const Index first = dice.roll(0, 1) * dice.roll(0, size - 1);
    const std::vector wanted(bytes.begin() + first, bytes.begin() + dice.roll(first + 1, size));
    std::vector<std::byte> buffer(Decoder::buffer_bytes(coding)), spare = buffer;
    const auto expect_right = [&](FunctionRef<void(std::span<const Part>)> decode) {
      std::vector<std::byte> out(wanted.size());
      decode(std::array{Part{first, out}});
      EXPECT_TRUE(out == wanted);
    };
    const auto read = [&](Index offset, std::span<std::byte> out) {
      std::copy_n(frame.begin() + offset, out.size(), out.begin());
    };
    const auto whole = [&](std::span<const Part> parts) { decoder.decode(coding, 0, frame, buffer, spare, parts); };
    expect_right(whole);
    expect_right(
        [&](auto parts) { decode_blosc_blocks(coding, std::ssize(frame), read, buffer, spare, parts, decoder); });
    coding.filters.insert(coding.filters.begin(), {.id = Filter::shuffle, .element_bytes = 1});
    expect_right(whole);  // With another filter beneath it.
  }
}

}  // namespace
}  // namespace gridstream::test
