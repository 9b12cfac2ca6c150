// A slot has three buffers, and each has one writer and one reader:
//
//   workers -> pinned block -> copy stream -> device block -> kernel stream -> output -> the user's streams
//
// A reader waits for its writer, and a writer waits for the reader of the slot's previous batch. The copy is queued
// only after the workers are done, which leaves five waits, numbered below. The tests drop each in turn.

#include <algorithm>
#include <mutex>
#include <utility>

#include "gpu/cuda/launch.hpp"
#include "gpu/cuda/runtime.hpp"
#include "gpu/device.hpp"
#include "gpu/slot_layout.hpp"
#include "gridstream/error.hpp"

namespace gridstream {
namespace {

using cuda::check;
using cuda::Event;

struct Slot {
  std::vector<FieldBuffers> host;    ///< With the pinned block.
  std::vector<FieldBuffers> device;  ///< With its copy.
  Event copying = cuda::make_event(true);
  Event copied = cuda::make_event(true);
  Event converting = cuda::make_event(true);
  Event ready = cuda::make_event(true);
  bool has_times = false;

  std::vector<cudaStream_t> borrowers;
  std::vector<Event> released;  ///< One for each borrower.
  std::size_t releases = 0;     ///< Of these, how many the next kernel must wait for.
};

/// All that must be freed with the GPU current, in the reverse of this order.
struct Resources {
  cuda::PinnedMemory pinned;
  cuda::DeviceMemory memory;
  cuda::Stream copies = cuda::make_stream();
  cuda::Stream kernels = cuda::make_stream();
  std::vector<Slot> slots;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(int number, std::span<const FieldFormat> formats, Index slots) : number_(number) {
    const cuda::CurrentDevice current{number_};
    auto made = std::make_unique<Resources>();
    made->pinned = cuda::allocate_pinned(slots, cuda_pinned_slot_bytes(formats));
    made->memory = cuda::allocate_on_device(slots, cuda_device_slot_bytes(formats));
    made->slots.resize(slots);
    SlotLayout pinned{made->pinned.get()};
    SlotLayout memory{made->memory.get()};
    for (Slot& slot : made->slots) {
      slot.released.push_back(cuda::make_event(false));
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
      const cuda::CurrentDevice current{number_};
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

  void begin(Index index) override {
    cuda::select_device(number_);
    Slot& slot = own_->slots[index];
    // Wait 1. The copy is long done unless the host has run a whole ring ahead of the GPU; then this holds it back.
    if (!cuda::is_complete(slot.copied)) check(cudaEventSynchronize(slot.copied.get()), "wait for a copy");
    const std::scoped_lock lock{mutex_};
    check(release_failure_, "mark the end of the work on a batch");
  }

  void plane_staged(Index /*slot*/, Index /*field*/, Index /*plane*/) override {}

  void submit(Index index) override {
    const TraceRange range{"gridstream submit"};
    cuda::select_device(number_);
    const std::scoped_lock lock{mutex_};
    Slot& slot = own_->slots[index];
    collect_times(slot);
    try {
      queue_copies(slot);
      queue_kernels(slot);
    } catch (const Error&) {
      drain();  // Some work may be queued without the event that would guard its buffers.
      throw;
    }
    slot.has_times = true;
  }

  void lend(Index index, void* user_stream) override {
    const cuda::CurrentDevice current{number_};
    const std::scoped_lock lock{mutex_};
    check(release_failure_, "mark the end of the work on a batch");
    Slot& slot = own_->slots[index];
    auto* const stream = static_cast<cudaStream_t>(user_stream);
    if (std::find(slot.borrowers.begin(), slot.borrowers.end(), stream) != slot.borrowers.end()) return;
    if (slot.released.size() == slot.borrowers.size()) slot.released.push_back(cuda::make_event(false));
    // Wait 5.
    check(cudaStreamWaitEvent(stream, slot.ready.get(), 0), "make the program's stream wait for a batch");
    slot.borrowers.push_back(stream);
  }

  void take_back(Index index) noexcept override {
    const std::scoped_lock lock{mutex_};
    Slot& slot = own_->slots[index];
    try {
      const cuda::CurrentDevice current{number_};  // The null stream is the current GPU's.
      for (cudaStream_t stream : slot.borrowers) {
        const cudaError_t result = cudaEventRecord(slot.released[slot.releases++].get(), stream);
        if (result != cudaSuccess) release_failure_ = result;
      }
    } catch (const Error&) {
      release_failure_ = cudaErrorInvalidDevice;
    }
    slot.borrowers.clear();
  }

  void copy_to_host(Index index, const void* from, std::span<std::byte> to) override {
    const cuda::CurrentDevice current{number_};
    check(cudaEventSynchronize(own_->slots[index].ready.get()), "wait for a batch");
    check(cudaMemcpy(to.data(), from, to.size(), cudaMemcpyDeviceToHost), "copy a batch to the host");
  }

  [[nodiscard]] DeviceTimes times() const override {
    const std::scoped_lock lock{mutex_};
    return times_;
  }

 private:
  /// Of the slot's previous batch, at the last moment before its events are recorded anew.
  void collect_times(Slot& slot) {
    if (!std::exchange(slot.has_times, false) || !cuda::is_complete(slot.ready)) return;
    times_.copy_seconds += cuda::seconds_between(slot.copying, slot.copied);
    times_.kernel_seconds += cuda::seconds_between(slot.converting, slot.ready);
    for (const FieldBuffers& field : slot.host) times_.copied_bytes += field.format.staged_bytes();
    ++times_.batches;
  }

  void queue_copies(Slot& slot) const {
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

  void queue_kernels(Slot& slot) const {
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

  /// Waits for all queued work that touches our memory. If a wait fails, the one for the whole GPU stands in for it.
  void drain() const noexcept {
    bool drained = release_failure_ == cudaSuccess;
    drained &= cudaStreamSynchronize(own_->copies.get()) == cudaSuccess;
    drained &= cudaStreamSynchronize(own_->kernels.get()) == cudaSuccess;
    for (const Slot& slot : own_->slots) {
      for (std::size_t i = 0; i < slot.releases; ++i)
        drained &= cudaEventSynchronize(slot.released[i].get()) == cudaSuccess;
    }
    if (!drained) static_cast<void>(cudaDeviceSynchronize());
  }

  int number_;
  std::unique_ptr<Resources> own_;
  mutable std::mutex mutex_;  ///< Keeps each batch's calls together on a stream.
  cudaError_t release_failure_ = cudaSuccess;
  DeviceTimes times_;
};

}  // namespace

std::unique_ptr<Device> make_cuda_device(int number, std::span<const FieldFormat> formats, Index slots) {
  return std::make_unique<CudaDevice>(number, formats, slots);
}

}  // namespace gridstream
