#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "core/memory.hpp"
#include "tests/gpu/stand_in.hpp"

// The state behind the stand-in runtime, and CUDA's rules for it. stand_in.cpp has the calls, and holds the lock.

// NOLINTBEGIN(readability-identifier-naming): CUDA's names

struct CUstream_st {
  struct Work {
    std::function<void()> run;
    std::vector<const void*> memory;
  };

  struct Capture {
    std::thread::id thread;
    cudaStreamCaptureMode mode;
    bool broken = false;
  };

  enum class Kind { legacy, blocking, non_blocking };

  int device = 0;
  Kind kind = Kind::non_blocking;
  gridstream::Index number = 0;  ///< 0 for the legacy and per-thread streams.
  gridstream::Index done = 0;
  std::deque<Work> queue;
  std::optional<Capture> capture;

  [[nodiscard]] gridstream::Index end() const { return done + std::ssize(queue); }
  void run_until(gridstream::Index position);
};

/// Its latest record: a place in a stream.
struct CUevent_st {
  int device = 0;
  CUstream_st* stream = nullptr;
  gridstream::Index position = 0;
  bool captured = false;
};

// NOLINTEND(readability-identifier-naming)

namespace gridstream::test::stand_in {

/// Thrown inside a call to make it return `error`.
struct Refusal {
  cudaError_t error;
};

struct ThreadState {
  std::optional<int> context;  ///< The GPU whose context is current.
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  std::map<int, CUstream_st*> own_streams;  ///< By GPU.
};

class Model {
 public:
  explicit Model(Settings given = {}) : settings(std::move(given)) {}

  Settings settings;
  Report report;

  ThreadState& thread() { return threads_[std::this_thread::get_id()]; }

  /// Counts a call, and refuses it if it is the one to fail.
  void count(const std::string& function);

  /// A thread that has no context gets GPU 0's, which is made for it.
  int current_device();
  void select_device(int device);

  CUstream_st& make_stream(CUstream_st::Kind kind);
  CUstream_st& resolve(cudaStream_t handle);

  /// Work on the legacy stream waits for the blocking streams, and theirs for it. Captured work never runs.
  void enqueue(CUstream_st& stream, CUstream_st::Work work);
  void synchronise(CUstream_st& stream);
  void synchronise_device();

  /// Whether a wait is made, or is the one to be ignored.
  bool honours(const std::string& wait);

  /// For a call that may allocate, query or wait: it breaks each capture that the thread's mode does not excuse.
  void make_unsafe_call();
  /// The captures that using this stream would break by being ordered with them.
  std::vector<CUstream_st*> captures_beside(const CUstream_st& stream);
  /// Refuses the call unless the list is empty.
  static void break_captures(const std::vector<CUstream_st*>& streams, cudaError_t error);

  /// Without a GPU, pinned memory.
  void* allocate(std::size_t size, std::optional<int> device);
  void free_memory(void* memory);
  [[nodiscard]] bool is_pinned(const void* address) const;
  [[nodiscard]] bool is_on(int device, const void* address) const;

 private:
  struct Allocation {
    Buffer buffer;
    std::optional<int> device;

    [[nodiscard]] bool holds(const void* address) const {
      return address >= buffer.data() && address < buffer.data() + buffer.size_bytes();
    }
  };

  std::vector<CUstream_st*> streams_where(const std::function<bool(const CUstream_st&)>& holds);

  std::map<std::thread::id, ThreadState> threads_;
  std::deque<CUstream_st> streams_;  ///< None is ever removed.
  Index streams_made_ = 0;
  std::map<int, CUstream_st*> legacy_streams_;
  std::map<const void*, Allocation> allocations_;
};

}  // namespace gridstream::test::stand_in
