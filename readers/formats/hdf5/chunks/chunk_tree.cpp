// "Version 1 B-trees" in the HDF5 File Format Specification. A node is a head and a list of entries:
//
//   head    "TREE", its type (1 for chunks), its level (0 for a leaf), its number of entries, and two siblings
//   entry   a chunk's stored size, the filters that it skipped, its first cell, and an address
//
// In a leaf, the address is the chunk's. Higher up, it is that of a node with the chunks from this first cell up to the
// next entry's.

#include "readers/formats/hdf5/chunks/chunk_tree.hpp"

#include <algorithm>
#include <optional>

#include "readers/formats/hdf5/object_header.hpp"
#include "storage/side_by_side.hpp"

namespace gridstream::hdf5 {
namespace {

constexpr std::string_view kChunkNodeMark = "TREE\1";
constexpr Index kNodeHeadBytes = 24;
constexpr Index kUsualNodeEntries = 64;

/// After the dataset's axes comes one more, for the bytes of a value, which is 0 for every chunk.
using FirstCell = std::array<Index, kMaxRank + 1>;

struct NodeEntry {
  Index size_bytes = 0;
  unsigned skipped = 0;
  FirstCell cell{};
  Index offset = 0;  ///< In the file.
};

struct TreeNode {
  Index level = 0;
  std::vector<NodeEntry> entries;
};

/// Where a node lies, and the level and the range of first cells that its parent gives it. The ranges of siblings do
/// not overlap and levels fall, so checking these keeps a damaged tree from leading the walk in circles.
struct NodePlace {
  Index offset = 0;
  std::optional<Index> level;
  FirstCell begin{};
  FirstCell end{kHuge};
};

[[noreturn]] void fail_in_tree() { throw DamagedBytes{"the index of its chunks is corrupt"}; }

class TreeWalk {
 public:
  TreeWalk(const ChunkTree& tree, const Layout& layout, Range numbers, std::span<ChunkAddress> found)
      : tree_(tree), layout_(layout), numbers_(numbers), found_(found) {}

  void visit(const NodePlace& place) const {
    const TreeNode node = read_node(place);
    std::vector<NodePlace> children;
    for (std::size_t i = 0; i < node.entries.size(); ++i) {
      const NodeEntry& entry = node.entries[i];
      const FirstCell& end = i + 1 < node.entries.size() ? node.entries[i + 1].cell : place.end;
      if (entry.cell < place.begin || entry.cell >= end) fail_in_tree();
      if (entry.cell > last_ || end <= first_) continue;
      if (node.level == 0) {
        take_chunk(entry);
      } else {
        children.push_back({entry.offset, node.level - 1, entry.cell, end});
      }
    }
    side_by_side(std::ssize(children), tree_.lanes, [&](Index child) { visit(children[child]); });
  }

 private:
  [[nodiscard]] FirstCell cell_of(Index number) const {
    const Position chunk = layout_.chunk_position(number);
    FirstCell cell{};
    for (int axis = 0; axis < layout_.rank(); ++axis) cell[axis] = chunk[axis] * layout_.chunk[axis];
    return cell;
  }

  [[nodiscard]] TreeNode read_node(const NodePlace& place) const {
    const Index axes = layout_.rank() + 1;
    const Index entry_bytes = 16 + 8 * axes;
    std::string bytes = tree_.file.read_some(place.offset, kNodeHeadBytes + kUsualNodeEntries * entry_bytes);
    TreeNode node{.level = number_at(bytes, 5, 1)};
    if (!bytes.starts_with(kChunkNodeMark) || node.level != place.level.value_or(node.level)) fail_in_tree();
    const Index count = number_at(bytes, 6, 2);
    const Index size_bytes = kNodeHeadBytes + count * entry_bytes;
    if (count > kUsualNodeEntries) bytes = tree_.file.read_some(place.offset, size_bytes);
    if (std::ssize(bytes) < size_bytes) fail_in_tree();
    node.entries.reserve(count);
    for (Index at = kNodeHeadBytes; at < size_bytes; at += entry_bytes) {
      NodeEntry& entry = node.entries.emplace_back();
      entry.size_bytes = number_at(bytes, at, 4);
      entry.skipped = static_cast<unsigned>(number_at(bytes, at + 4, 4));
      for (Index axis = 0; axis < axes; ++axis) entry.cell[axis] = number_at(bytes, at + 8 + 8 * axis, 8);
      entry.offset = tree_.base + number_at(bytes, at + 8 + 8 * axes, 8);
    }
    return node;
  }

  void take_chunk(const NodeEntry& entry) const {
    if (entry.size_bytes == 0 || entry.cell[layout_.rank()] != 0) fail_in_tree();
    Position chunk{};
    for (int axis = 0; axis < layout_.rank(); ++axis) {
      if (entry.cell[axis] % layout_.chunk[axis] != 0) fail_in_tree();
      if (entry.cell[axis] >= layout_.extent[axis]) return;
      chunk[axis] = entry.cell[axis] / layout_.chunk[axis];
    }
    if (const Index number = layout_.chunk_number(chunk); numbers_.contains(number))
      found_[number - numbers_.begin] = {{entry.offset, entry.offset + entry.size_bytes}, entry.skipped};
  }

  const ChunkTree& tree_;
  const Layout& layout_;
  const Range numbers_;
  const std::span<ChunkAddress> found_;
  const FirstCell first_ = cell_of(numbers_.begin);
  const FirstCell last_ = cell_of(numbers_.end - 1);
};

}  // namespace

std::vector<ChunkAddress> ChunkTree::addresses(const Layout& layout, Range numbers) const {
  std::vector<ChunkAddress> found(numbers.size());
  TreeWalk{*this, layout, numbers, found}.visit({.offset = root});
  return found;
}

}  // namespace gridstream::hdf5
