#include "loader/read/needs.hpp"

#include <algorithm>

namespace gridstream {

bool goes_with(const ChunkNeed& last, Index group_bytes, const ChunkNeed& next) {
  // The maps of one chunk share the request for its table, so more of those go together.
  constexpr Index kMostBytesOfOneChunk = 16 * kMiB;
  return last.source == next.source &&
         group_bytes + next.bytes.size() <= (last.chunk == next.chunk ? kMostBytesOfOneChunk : kMostBytesTogether);
}

Needs::Key Needs::Entry::key() const {
  const Layout& layout = *need.source->layout;
  return {need.source->file.get(), &layout, layout.chunk_number(need.chunk), need.bytes.end};
}

void Needs::add(ChunkNeed need, std::function<bool()> is_at_hand) {
  // Fetches from a disk hold files open. So that about this many are open at most, each file takes its part of the
  // room.
  constexpr Index kMostFiles = 256;
  const Source& source = *need.source;
  if (!covers(source)) return;
  const bool has_same_file = !entries_.empty() && entries_.back().need.source == &source &&
                             !source.layout->scheme->traits().has_object_per_chunk;
  const Index least_bytes = has_same_file || source.file->is_remote() ? 0 : room_bytes_ / kMostFiles;
  const Index size_bytes = std::max(need.most_bytes(), least_bytes);
  Entry entry{std::move(need), size_bytes, std::move(is_at_hand)};
  if (size_bytes > room_bytes_ || !numbers_.emplace(entry.key(), std::ssize(entries_)).second) return;
  size_bytes_ += entry.size_bytes;
  entries_.push_back(std::move(entry));
}

std::optional<Index> Needs::find(const Source& source, const Position& chunk, Index offset) const {
  const Layout& layout = *source.layout;
  const auto next = numbers_.upper_bound({source.file.get(), &layout, layout.chunk_number(chunk), offset});
  if (next == numbers_.end()) return std::nullopt;
  const ChunkNeed& need = entries_[next->second].need;
  const bool has_it = need.source->file == source.file && need.source->layout == source.layout && need.chunk == chunk &&
                      need.bytes.contains(offset);
  return has_it ? std::optional{next->second} : std::nullopt;
}

}  // namespace gridstream
