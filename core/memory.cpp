#include "core/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>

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

}  // namespace

Buffer::Buffer(Index size_bytes) : size_(size_bytes) {
  if (size_ == 0) return;
  void* memory = nullptr;
  if (size_ < kMapFrom) {
    if (::posix_memalign(&memory, kCacheLine, size_) != 0) memory = nullptr;
  } else {
    memory = ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) memory = nullptr;  // NOLINT(performance-no-int-to-ptr): the macro's own cast
    if (memory != nullptr) ::madvise(memory, size_, MADV_HUGEPAGE);
  }
  if (memory == nullptr) {
    fail(ErrorCode::memory, "the system refused {} of memory; lower memory.host (--memory)", format_bytes(size_));
  }
  data_ = static_cast<std::byte*>(memory);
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
