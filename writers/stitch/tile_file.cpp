#include "writers/stitch/tile_file.hpp"

#include <algorithm>
#include <climits>

#include "core/fail.hpp"
#include "core/values/hash.hpp"

namespace gridstream {
namespace {

constexpr Index kCellBytes = sizeof(float);
constexpr char kPresent = '1';
constexpr char kAbsent = '0';

/// A node of the map and a list of bits, with malloc's overhead.
constexpr Index kBlockOverheadBytes = 144;
constexpr Index kChecksumPieceBytes = kMiB;

}  // namespace

Index TileFile::offset_of(Index block, Index frame, Index channel) const {
  return ((block * shape_.frames + frame) * shape_.channels + channel) * shape_.map_cells * kCellBytes;
}

void TileFile::make_room(Index anchor) {
  if (!blocks_.contains(anchor)) blocks_.emplace(anchor, Block{std::ssize(blocks_), std::vector<bool>(shape_.frames)});
}

void TileFile::put(const Frame& frame, Index channel, std::span<const float> map) const {
  file_.write(offset_of(blocks_.at(frame.anchor).number, frame.number, channel), std::as_bytes(map));
}

bool TileFile::has(const Frame& frame) const {
  const auto block = blocks_.find(frame.anchor);
  return block != blocks_.end() && block->second.present[frame.number];
}

void TileFile::read(const Frame& frame, Index channel, Index first_cell, std::span<float> cells) const {
  const Index map = offset_of(blocks_.at(frame.anchor).number, frame.number, channel);
  file_.read(map + first_cell * kCellBytes, std::as_writable_bytes(cells));
}

std::vector<Index> TileFile::anchors() const {
  std::vector<Index> found;
  for (const auto& [anchor, block] : blocks_) {
    if (std::find(block.present.begin(), block.present.end(), true) != block.present.end()) found.push_back(anchor);
  }
  return found;
}

Index TileFile::index_bytes() const { return std::ssize(blocks_) * (kBlockOverheadBytes + shape_.frames / CHAR_BIT); }

Index TileFile::checksum(const Reporter& reporter) const {
  Digest digest;
  std::vector<std::byte> piece;
  for (const auto& [anchor, block] : blocks_) {
    for (Index frame = 0; frame < shape_.frames; ++frame) {
      if (!block.present[frame]) continue;
      digest.add(anchor).add(frame);
      const Index end = offset_of(block.number, frame + 1, 0);
      for (Index at = offset_of(block.number, frame, 0); at < end; at += kChecksumPieceBytes) {
        reporter.poll();
        piece.resize(std::min(kChecksumPieceBytes, end - at));
        file_.read(at, piece);
        digest.add(piece);
      }
    }
  }
  return digest.value();
}

void TileFile::write_index(const Reporter& reporter) const {
  const Footer footer{shape_.signature, std::ssize(blocks_), checksum(reporter)};
  const Index first = offset_of(footer.blocks, 0, 0);
  for (const auto& [anchor, block] : blocks_) {
    std::string marks;
    for (const bool present : block.present) marks += present ? kPresent : kAbsent;
    const Index at = first + block.number * entry_bytes();
    file_.write(at, std::as_bytes(std::span{&anchor, 1}));
    file_.write(at + static_cast<Index>(sizeof anchor), marks);
  }
  file_.write(first + footer.blocks * entry_bytes(), std::as_bytes(std::span{&footer, 1}));
}

void TileFile::read_index(const Reporter& reporter) {
  const auto refuse = [&](std::string_view cause) {
    fail(ErrorCode::bad_data, "{}: {}; run all ranks again", file_.path(), cause);
  };
  Footer footer{};
  const Index end = file_.size_bytes() - static_cast<Index>(sizeof footer);
  file_.read(std::max<Index>(end, 0), std::as_writable_bytes(std::span{&footer, 1}));
  if (footer.signature != shape_.signature)
    refuse("is from a writer with another job, split, patch or options, or is damaged");
  const Index block_bytes = offset_of(1, 0, 0) + entry_bytes();
  if (end % block_bytes != 0 || end / block_bytes != footer.blocks) refuse("is damaged");

  for (Index number = 0; number < footer.blocks; ++number) {
    const Index at = offset_of(footer.blocks, 0, 0) + number * entry_bytes();
    Index anchor = 0;
    file_.read(at, std::as_writable_bytes(std::span{&anchor, 1}));
    const std::string marks = file_.read_some(at + static_cast<Index>(sizeof anchor), shape_.frames);
    std::vector<bool> present(shape_.frames);
    std::transform(marks.begin(), marks.end(), present.begin(), [](char mark) { return mark == kPresent; });
    blocks_[anchor] = {number, std::move(present)};
  }
  if (checksum(reporter) != footer.checksum) refuse("is damaged");
}

}  // namespace gridstream
