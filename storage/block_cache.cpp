#include "storage/block_cache.hpp"

#include <algorithm>
#include <cstring>

#include "core/containers/lru.hpp"
#include "core/memory.hpp"
#include "core/threads/mutex.hpp"
#include "storage/side_by_side.hpp"

namespace gridstream {
namespace {

class BlockCache final : public Object {
 public:
  BlockCache(std::shared_ptr<const Object> object, std::vector<Range> expected)
      : object_(std::move(object)), kept_ranges_(std::move(expected)) {
    if (kept_ranges_.empty()) return;
    std::erase_if(kept_ranges_, [](Range range) { return range.end <= kBlockBytes; });
    kept_ranges_.push_back(range_of_block(0));
    kept_ = read_side_by_side(*object_, kept_ranges_);
  }

  [[nodiscard]] FileStamp stamp() const override { return object_->stamp(); }
  [[nodiscard]] std::optional<FileStamp> current_stamp() const override { return object_->current_stamp(); }

  [[nodiscard]] bool holds(Range bytes) const override {
    if (find_kept(bytes) != nullptr || object_->holds(bytes)) return true;
    if (bytes.size() >= kBlockBytes) return false;
    const Index number = bytes.begin / kBlockBytes;
    const Index edge = (number + 1) * kBlockBytes;
    if (edge < bytes.end) return holds({bytes.begin, edge}) && holds({edge, bytes.end});
    return find_block(number) != nullptr;
  }

  void read(Index offset, std::span<std::byte> out) const override {
    const Range wanted{offset, offset + std::ssize(out)};
    if (const char* kept = find_kept(wanted)) {
      std::copy_n(reinterpret_cast<const std::byte*>(kept), out.size(), out.begin());
      return;
    }
    const bool is_inside = wanted.begin >= 0 && wanted.end <= size_bytes();
    if (!is_inside || wanted.size() >= kBlockBytes || object_->holds(wanted)) return object_->read(offset, out);
    const Index number = offset / kBlockBytes;
    if (const Index in_first = range_of_block(number).end - offset; in_first < wanted.size()) {
      read(offset, out.first(in_first));
      return read(offset + in_first, out.subspan(in_first));
    }
    std::memcpy(out.data(), block(number)->data() + offset % kBlockBytes, out.size());
  }

  /// Whoever starts reads knows what to read, so these take no blocks.
  void start_read(Index offset, std::span<std::byte> out, const std::stop_token& stop, WhenDone done) const override {
    object_->start_read(offset, out, stop, std::move(done));
  }

 private:
  using Block = std::shared_ptr<const Buffer>;

  static constexpr Index kBlockBytes = 128 * kKiB;
  static constexpr Index kBlocks = 5;

  [[nodiscard]] Range range_of_block(Index number) const {
    return {number * kBlockBytes, std::min((number + 1) * kBlockBytes, size_bytes())};
  }

  /// Null unless one of the kept ranges has all of these bytes.
  [[nodiscard]] const char* find_kept(Range bytes) const {
    for (std::size_t i = 0; i < kept_.size(); ++i) {
      const Range kept = kept_ranges_[i];
      if (kept.begin <= bytes.begin && bytes.end <= kept.end) return kept_[i].data() + (bytes.begin - kept.begin);
    }
    return nullptr;
  }

  [[nodiscard]] Block find_block(Index number) const {
    const MutexLock lock{mutex_};
    const Block* known = blocks_.find(number);
    return known != nullptr ? *known : nullptr;
  }

  [[nodiscard]] Block block(Index number) const {
    if (Block known = find_block(number)) return known;
    const MutexLock turn{fetching_};
    if (Block known = find_block(number)) return known;
    const Range range = range_of_block(number);
    const auto bytes = std::make_shared<Buffer>(range.size());
    object_->read(range.begin, bytes->span());
    const MutexLock lock{mutex_};
    return blocks_.insert(number, bytes);
  }

  std::shared_ptr<const Object> object_;
  std::vector<Range> kept_ranges_;
  std::vector<std::string> kept_;
  /// Held while a block is fetched, so that threads which lack it at once fetch it once. It guards no member.
  mutable Mutex fetching_;
  /// A block is listed only when it is whole. Nothing is fetched under it.
  mutable Mutex mutex_;
  mutable Lru<Index, Block> blocks_ GUARDED_BY(mutex_){kBlocks};
};

}  // namespace

std::shared_ptr<const Object> with_block_cache(std::shared_ptr<const Object> object, std::vector<Range> expected) {
  return std::make_shared<const BlockCache>(std::move(object), std::move(expected));
}

}  // namespace gridstream
