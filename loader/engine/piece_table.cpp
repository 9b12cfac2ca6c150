#include "loader/engine/piece_table.hpp"

namespace gridstream {
namespace {

constexpr int kShardBits = 7;

}  // namespace

std::size_t PieceTable::KeyHash::operator()(const Key& key) const noexcept {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  const auto source = reinterpret_cast<std::uintptr_t>(key.file) * kOdd + reinterpret_cast<std::uintptr_t>(key.layout);
  return (source * kOdd + key.piece) * kOdd;
}

PieceTable::PieceTable() {
  for (int i = 0; i < 1 << kShardBits; ++i) shards_.emplace_back(&nodes_);
}

PieceTable::Shard& PieceTable::shard_of(const Key& key) { return shards_[KeyHash{}(key) >> (64 - kShardBits)]; }

PieceTable::Entry* PieceTable::pin(const Key& key) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  const auto found = shard.entries.find(key);
  if (found == shard.entries.end() || found->second.used == 0) return nullptr;
  Entry& entry = found->second;
  ++entry.pins;
  entry.used = clock_.load(std::memory_order_relaxed);
  return &entry;
}

PieceTable::Entry& PieceTable::add(const Key& key, Buffer buffer) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  Entry& entry = shard.entries[key];
  entry.key = key;
  entry.buffer = std::move(buffer);
  return entry;
}

void PieceTable::publish(Entry& entry) {
  const Index now = ++clock_;
  ages_.push({now, now, &entry});
  const std::scoped_lock lock{shard_of(entry.key).mutex};
  entry.used = now;
}

Buffer PieceTable::remove(Shard& shard, Entry& entry) {
  Buffer buffer = std::move(entry.buffer);
  shard.entries.erase(Key{entry.key});
  return buffer;
}

Buffer PieceTable::abandon(Entry& entry) {
  Shard& shard = shard_of(entry.key);
  const std::scoped_lock lock{shard.mutex};
  return remove(shard, entry);
}

Buffer PieceTable::take_oldest() {
  Buffer buffer;
  std::vector<Age> pinned;
  while (!ages_.empty() && buffer.data() == nullptr) {
    const Age age = ages_.top();
    ages_.pop();
    Shard& shard = shard_of(age.entry->key);
    const std::scoped_lock lock{shard.mutex};
    if (age.entry->used != age.used) {
      ages_.push({age.entry->used, age.published, age.entry});
    } else if (age.entry->pins > 0) {
      pinned.push_back(age);
    } else {
      buffer = remove(shard, *age.entry);
    }
  }
  for (const Age& age : pinned) ages_.push(age);
  return buffer;
}

}  // namespace gridstream
