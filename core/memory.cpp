#include "core/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr Index kMapFrom = kHuge;  // The sanitizer guards only what comes from malloc.
#else
constexpr Index kMapFrom = 32 * kKiB;
#endif
constexpr Index kPage = 4 * kKiB;
constexpr Index kCacheLine = 64;
constexpr Index kHugePage = 2 * kMiB;
constexpr Index kTrimAfter = 16 * kMiB;

[[noreturn]] void fail_to_allocate(Index size_bytes) {
  fail(ErrorCode::memory, "the system refused {} of memory; lower memory.host", format_bytes(size_bytes));
}

/// From the edge of a huge page, if they fill one. Any run of the pages can be unmapped by itself.
std::byte* map_pages(Index size_bytes) {
  const Index slack = size_bytes >= kHugePage ? kHugePage : 0;
  void* memory = ::mmap(nullptr, size_bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_to_allocate(size_bytes);  // NOLINT(performance-no-int-to-ptr): the macro's own cast
  auto* pages = static_cast<std::byte*>(memory);
  if (slack == 0) return pages;
  const Index before = floor_mod(-reinterpret_cast<std::intptr_t>(memory), kHugePage);
  if (before > 0) ::munmap(pages, before);
  ::munmap(pages + before + size_bytes, slack - before);
  ::madvise(pages + before, size_bytes, MADV_HUGEPAGE);
  return pages + before;
}

}  // namespace

Buffer::Buffer(Index size_bytes) : size_(size_bytes) {
  if (size_ >= kMapFrom) {
    data_ = map_pages(round_up(size_, kPage));
  } else if (void* memory = nullptr; size_ > 0) {
    if (::posix_memalign(&memory, kCacheLine, size_) != 0) fail_to_allocate(size_);
    data_ = static_cast<std::byte*>(memory);
  }
}

std::vector<Buffer> Buffer::several(Index size_bytes, Index count) {
  std::vector<Buffer> buffers(count);
  if (size_bytes < kMapFrom) {
    for (Buffer& buffer : buffers) buffer = Buffer{size_bytes};
    return buffers;
  }
  std::byte* pages = map_pages(std::ssize(buffers) * footprint(size_bytes));
  for (Buffer& buffer : buffers) {
    buffer.data_ = std::exchange(pages, pages + footprint(size_bytes));
    buffer.size_ = size_bytes;
  }
  return buffers;
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  Buffer taken{std::move(other)};
  std::swap(data_, taken.data_);
  std::swap(size_, taken.size_);
  return *this;
}

Buffer::~Buffer() {
  if (size_ < kMapFrom) {
    std::free(data_);
    // malloc keeps what is freed for the thread that allocated it, which may never ask again.
    static std::atomic<Index> freed = 0;
    if (size_ > 0 && (freed += size_) > kTrimAfter && freed.exchange(0) > kTrimAfter) release_free_heap();
  } else {
    ::munmap(data_, size_);
  }
}

Index Buffer::footprint(Index size_bytes) {
  return size_bytes < 32 * kKiB ? round_up(size_bytes, kCacheLine) + kCacheLine : round_up(size_bytes, kPage);
}

void release_free_heap() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace gridstream
