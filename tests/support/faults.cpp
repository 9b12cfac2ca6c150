// A library to preload, which makes storage misbehave as these variables say:
//
//   FAULT_KILL_AT=N       SIGKILL just before the Nth call that changes a file or a folder
//   FAULT_DISK_BYTES=N    the disk is full after N bytes have been written
//   FAULT_FREE_BYTES=N    the disk says that it has N bytes free
//   FAULT_NO_EXCHANGE=1   two folders cannot be swapped in one step, as on NFS
//   FAULT_READ_US=N       each read takes N microseconds longer
//   FAULT_READS_FROM_BYTES=N  but only those of N bytes or more
//   FAULT_READS_LOG=PATH  receives the most reads that were ever in flight

#include <dlfcn.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace {

const char* variable(const char* name) { return std::getenv(name); }  // NOLINT(concurrency-mt-unsafe): nobody sets any

long setting(const char* name) { return variable(name) != nullptr ? std::atol(variable(name)) : -1; }

template <class Function>
Function* original(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

void count_change() {
  static std::atomic<long> left = setting("FAULT_KILL_AT");
  if (--left == 0) ::kill(::getpid(), SIGKILL);
}

struct Reads {
  std::atomic<long> in_flight = 0, most = 0;

  ~Reads() {
    if (variable("FAULT_READS_LOG") != nullptr) std::ofstream{variable("FAULT_READS_LOG")} << most;
  }
} reads;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones
extern "C" {

ssize_t pread(int file, void* out, size_t size, off_t offset) {
  static const long delay = setting("FAULT_READ_US");
  static auto* const real = original(pread, "pread");
  static const long least = setting("FAULT_READS_FROM_BYTES");
  if (delay > 0 && static_cast<long>(size) >= least) {
    const long now = ++reads.in_flight;
    for (long most = reads.most; now > most && !reads.most.compare_exchange_weak(most, now);) {
    }
    ::usleep(static_cast<useconds_t>(delay));
    --reads.in_flight;
  }
  return real(file, out, size, offset);
}

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  static const long room = setting("FAULT_DISK_BYTES");
  static std::atomic<long> written = 0;
  count_change();
  if (room >= 0 && (written += static_cast<long>(size)) > room) {
    errno = ENOSPC;
    return -1;
  }
  return original(pwrite, "pwrite")(file, bytes, size, offset);
}

int rename(const char* from, const char* to) noexcept {
  count_change();
  return original(rename, "rename")(from, to);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) noexcept {
  count_change();
  if (setting("FAULT_NO_EXCHANGE") > 0) {
    errno = EINVAL;
    return -1;
  }
  return original(renameat2, "renameat2")(from_folder, from, to_folder, to, flags);
}

int unlinkat(int folder, const char* path, int flags) noexcept {
  count_change();
  return original(unlinkat, "unlinkat")(folder, path, flags);
}

int statvfs(const char* path, struct statvfs* status) noexcept {
  const int result = original(statvfs, "statvfs")(path, status);
  if (const long free = setting("FAULT_FREE_BYTES"); free >= 0) status->f_bavail = free / status->f_frsize;
  return result;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
