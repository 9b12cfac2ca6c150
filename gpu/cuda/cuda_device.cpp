// A slot has three buffers, and each has one writer and one reader:
//
//   workers -> pinned block -> copy stream -> device block -> kernel stream -> output -> the user's streams
//
// A reader waits for its writer, and a writer waits for the reader of the slot's previous batch. The copy is queued
// only after the workers are done, which leaves five waits, numbered below. The tests drop each in turn.

#include <algorithm>
#include <exception>
#include <utility>

#include "core/fail.hpp"
#include "core/threads/mutex.hpp"
#include "gpu/cuda/launch.hpp"
#include "gpu/cuda/runtime.hpp"
#include "gpu/device.hpp"
#include "gpu/slot_layout.hpp"

namespace gridstream {
namespace {

using cuda::Capture;
using cuda::check;
using cuda::Event;
using cuda::Timing;

struct Slot {
  std::vector<FieldBuffers> host;    ///< With the pinned block.
  std::vector<FieldBuffers> device;  ///< With its copy.
  Event copying = cuda::make_event(Timing::on);
  Event copied = cuda::make_event(Timing::on);
  Event converting = cuda::make_event(Timing::on);
  Event ready = cuda::make_event(Timing::on);
  bool has_times = false;

  bool lent_to_any = false;
  std::vector<cudaStream_t> borrowers;  ///< Those whose end of work is not marked yet.
  std::vector<Event> released;          ///< One for each borrower.
  std::size_t releases = 0;             ///< Of these, how many the next kernel must wait for.
};

/// All that must be freed with the GPU current, in the reverse of this order.
struct Resources {
  cuda::PinnedMemory pinned;
  cuda::DeviceMemory memory;
  cuda::Stream copies = cuda::make_stream();
  cuda::Stream kernels = cuda::make_stream();
  cuda::Stream downloads = cuda::make_stream();
  std::vector<Slot> slots;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(int number, std::span<const FieldFormat> formats, Index slots) : number_(number) {
    const cuda::GpuScope scope{number_};
    auto made = std::make_unique<Resources>();
    made->pinned = cuda::allocate_pinned(slots, cuda_pinned_slot_bytes(formats));
    made->memory = cuda::allocate_on_device(slots, cuda_device_slot_bytes(formats));
    made->slots.resize(slots);
    SlotLayout pinned{made->pinned.get()};
    SlotLayout memory{made->memory.get()};
    for (Slot& slot : made->slots) {
      slot.released.push_back(cuda::make_event(Timing::off));
      slot.borrowers.reserve(1);
      for (const FieldFormat& format : formats) {
        slot.device.push_back(memory.take(format, format.staged_bytes()));
        slot.host.push_back(slot.device.back());
        slot.host.back().staged = pinned.take(format.staged_bytes());
      }
    }
    own_ = std::move(made);
  }

  ~CudaDevice() override {
    try {
      const cuda::GpuScope scope{number_};
      drain();
      own_.reset();
    } catch (const Error&) {
      drain();  // Handles know their GPU, so this works even if it cannot be made current.
    }
  }

  [[nodiscard]] const FieldBuffers& buffers(Index slot, Index field) const override {
    return own_->slots[slot].host[field];
  }
  [[nodiscard]] bool is_direct(Index /*field*/) const override { return false; }

  bool begin(Index index) override {
    const cuda::GpuScope scope{number_};
    Slot& slot = own_->slots[index];
    // Wait 1. The copy is long done unless the host has run a whole ring ahead of the GPU; then this holds it back.
    const bool is_ahead = !cuda::is_complete(slot.copied);
    if (is_ahead) check(cudaEventSynchronize(slot.copied.get()), "wait for a copy");
    const MutexLock lock{mutex_};
    throw_release_failure();
    return is_ahead;
  }

  void plane_staged(Index /*slot*/, Index /*field*/, Index /*plane*/) override {}

  void submit(Index index) override {
    const TraceRange range{"gridstream submit"};
    const cuda::GpuScope scope{number_};
    const MutexLock lock{mutex_};
    Slot& slot = own_->slots[index];
    collect_times(slot);
    try {
      queue_copies(slot);
      queue_kernels(slot);
    } catch (const Error&) {
      drain_own_streams();  // Some work may be queued without the event that would guard its buffers.
      throw;
    }
    slot.has_times = true;
  }

  void lend(Index index, void* user_stream) override {
    const cuda::GpuScope scope{number_};
    Slot& slot = own_->slots[index];
    auto* const stream = static_cast<cudaStream_t>(user_stream);
    const Capture capture = cuda::capture_of(stream);
    if (capture == Capture::own) {
      fail(ErrorCode::misuse,
           "a batch cannot go to a CUDA stream that is being captured, since each replay would read its slot; take "
           "batches outside the capture, and copy them into the graph's input");
    }
    // Wait 5.
    if (capture == Capture::adjacent) {
      wait_until_ready(slot);
    } else {
      check(cudaStreamWaitEvent(stream, slot.ready.get(), 0), "make the program's stream wait for a batch");
    }
    // The batch may be dropped on another thread, where this handle would name another stream. The legacy stream is
    // ordered after the streams of all threads.
    cudaStream_t borrower = stream == cudaStreamPerThread ? nullptr : stream;
    const MutexLock lock{mutex_};
    throw_release_failure();
    if (std::find(slot.borrowers.begin(), slot.borrowers.end(), borrower) != slot.borrowers.end()) return;
    if (slot.released.size() == slot.borrowers.size()) slot.released.push_back(cuda::make_event(Timing::off));
    slot.borrowers.push_back(borrower);
  }

  void lend_to_any_stream(Index index) override {
    const cuda::GpuScope scope{number_};
    Slot& slot = own_->slots[index];
    wait_until_ready(slot);
    const MutexLock lock{mutex_};
    slot.lent_to_any = true;
  }

  void take_back(Index index) noexcept override {
    const MutexLock lock{mutex_};
    Slot& slot = own_->slots[index];
    // Such a consumer may let go inside a callback of CUDA's, where no call is allowed.
    if (slot.lent_to_any) return;
    try {
      const cuda::GpuScope scope{number_};  // The null stream is the current GPU's.
      // An event that is recorded during a capture would pull our own stream into the graph.
      while (!slot.borrowers.empty() && cuda::capture_of(slot.borrowers.back()) == Capture::none) {
        check(cudaEventRecord(slot.released[slot.releases].get(), slot.borrowers.back()),
              "mark the end of the work on a batch");
        ++slot.releases;
        slot.borrowers.pop_back();
      }
    } catch (const Error&) {
      release_failure_ = std::current_exception();
      slot.borrowers.clear();
    }
  }

  [[nodiscard]] bool is_back(Index index) const noexcept override {
    const MutexLock lock{mutex_};
    return !own_->slots[index].lent_to_any && own_->slots[index].borrowers.empty();
  }

  void reclaim(Index index) override {
    Slot& slot = own_->slots[index];
    if (!is_lent_to_any(slot)) return take_back(index);
    const cuda::GpuScope scope{number_};
    // Wait 4, where there is no stream to wait for. Not under the mutex, which a callback on the GPU's way may need.
    check(cudaDeviceSynchronize(), "wait for the program's work on a batch");
    const MutexLock lock{mutex_};
    slot.lent_to_any = false;
    slot.borrowers.clear();
  }

  void copy_to_host(Index index, const void* from, std::span<std::byte> to) override {
    const cuda::GpuScope scope{number_};
    const Slot& slot = own_->slots[index];
    wait_until_ready(slot);
    for (cudaStream_t stream : borrowers_of(slot)) {  // They may have written to the batch.
      if (cuda::capture_of(stream) == Capture::none) check(cudaStreamSynchronize(stream), "wait for the program");
    }
    // cudaMemcpy would use the legacy stream, which breaks a capture on any stream that is ordered with it.
    cudaStream_t stream = own_->downloads.get();
    check(cudaMemcpyAsync(to.data(), from, to.size(), cudaMemcpyDeviceToHost, stream), "copy a batch to the host");
    check(cudaStreamSynchronize(stream), "copy a batch to the host");
  }

  [[nodiscard]] DeviceTimes times() const override {
    const MutexLock lock{mutex_};
    return times_;
  }

 private:
  static void wait_until_ready(const Slot& slot) { check(cudaEventSynchronize(slot.ready.get()), "wait for a batch"); }

  [[nodiscard]] std::vector<cudaStream_t> borrowers_of(const Slot& slot) const {
    const MutexLock lock{mutex_};
    return slot.borrowers;
  }

  [[nodiscard]] bool is_lent_to_any(const Slot& slot) const {
    const MutexLock lock{mutex_};
    return slot.lent_to_any;
  }

  void throw_release_failure() const REQUIRES(mutex_) {
    if (release_failure_) std::rethrow_exception(release_failure_);
  }

  /// Of the slot's previous batch, at the last moment before its events are recorded anew.
  void collect_times(Slot& slot) REQUIRES(mutex_) {
    if (!std::exchange(slot.has_times, false) || !cuda::is_complete(slot.ready)) return;
    times_.copy_seconds += cuda::seconds_between(slot.copying, slot.copied);
    times_.kernel_seconds += cuda::seconds_between(slot.converting, slot.ready);
    for (const FieldBuffers& field : slot.host) times_.copied_bytes += field.format.staged_bytes();
    ++times_.batches;
  }

  void queue_copies(Slot& slot) const REQUIRES(mutex_) {
    cudaStream_t stream = own_->copies.get();
    // Wait 2.
    check(cudaStreamWaitEvent(stream, slot.ready.get(), 0), "order a copy after the slot's last kernel");
    check(cudaEventRecord(slot.copying.get(), stream), "record an event");
    for (std::size_t field = 0; field < slot.host.size(); ++field) {
      const FieldBuffers& from = slot.host[field];
      check(cudaMemcpyAsync(slot.device[field].staged, from.staged, from.format.staged_bytes(), cudaMemcpyHostToDevice,
                            stream),
            "copy a batch to the GPU");
    }
    check(cudaEventRecord(slot.copied.get(), stream), "record an event");
  }

  void queue_kernels(Slot& slot) const REQUIRES(mutex_) {
    cudaStream_t stream = own_->kernels.get();
    // Wait 3.
    check(cudaStreamWaitEvent(stream, slot.copied.get(), 0), "order a kernel after its copy");
    for (; slot.releases > 0; --slot.releases) {
      // Wait 4.
      check(cudaStreamWaitEvent(stream, slot.released[slot.releases - 1].get(), 0),
            "order a kernel after the program's work on the slot");
    }
    check(cudaEventRecord(slot.converting.get(), stream), "record an event");
    for (const FieldBuffers& field : slot.device) check(launch_convert(field, stream), "launch the kernel");
    check(cudaEventRecord(slot.ready.get(), stream), "record an event");
  }

  /// If a wait fails, the one for the whole GPU stands in for it.
  void drain_own_streams() const noexcept {
    for (const cuda::Stream* stream : {&own_->copies, &own_->kernels, &own_->downloads}) {
      if (cudaStreamSynchronize(stream->get()) != cudaSuccess) static_cast<void>(cudaDeviceSynchronize());
    }
  }

  /// Waits for all queued work that touches our memory. Only the destructor calls it, which needs no lock.
  void drain() const noexcept REQUIRES(mutex_) {
    drain_own_streams();
    bool drained = !release_failure_;
    for (const Slot& slot : own_->slots) {
      drained &= !slot.lent_to_any && slot.borrowers.empty();
      for (std::size_t i = 0; i < slot.releases; ++i)
        drained &= cudaEventSynchronize(slot.released[i].get()) == cudaSuccess;
    }
    if (!drained) static_cast<void>(cudaDeviceSynchronize());
  }

  int number_;
  std::unique_ptr<Resources> own_;
  /// Keeps each batch's calls together on a stream. It also guards each slot's record of its borrowers, so that a
  /// borrower's end of work is either still to be marked, or among the events that the next kernel waits for.
  mutable Mutex mutex_;
  std::exception_ptr release_failure_ GUARDED_BY(mutex_);
  DeviceTimes times_ GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Device> make_cuda_device(int number, std::span<const FieldFormat> formats, Index slots) {
  return std::make_unique<CudaDevice>(number, formats, slots);
}

}  // namespace gridstream
