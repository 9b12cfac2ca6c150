#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "gridstream/calendar.hpp"
#include "gridstream/dtype.hpp"
#include "gridstream/export.hpp"
#include "gridstream/sample.hpp"

namespace gridstream {

/// One field of a batch. It points into the batch's slot, and is valid while any copy of the Batch lives.
struct GRIDSTREAM_API Tensor {
  std::string_view name;

  /// Row-major and dense, in the memory of `device`. The holder may write to it.
  void* data = nullptr;
  /// 1 where a cell was valid before any `fill`; the same shape and device. Null unless the field asks for it.
  std::uint8_t* mask = nullptr;
  /// [samples, times, channels, rows, columns], or [samples, times, points, channels].
  std::span<const std::int64_t> shape;
  DType dtype = DType::float32;
  /// The number of the GPU, or -1 for host memory.
  int device = -1;

  // The rest is always in host memory.
  std::span<const std::string> channels;
  /// [samples, times]; kNoTime where there is no date.
  std::span<const Time> times;
  Calendar calendar = Calendar::standard;
  /// [samples, rows] and [samples, columns]; for points, both [samples, points], and NaN for padding.
  std::span<const double> y, x;

  [[nodiscard]] std::int64_t cells() const;
  [[nodiscard]] std::int64_t size_bytes() const { return cells() * gridstream::size_bytes(dtype); }
};

/// A lent slot of a stream's ring. Copies share it; it is reused only when the last copy is gone, and the work queued
/// by then on its CUDA streams is done. It may outlive its stream and dataset, and be dropped on any thread.
class GRIDSTREAM_API Batch {
 public:
  /// Throws ErrorCode::not_found for a name that is not a field.
  [[nodiscard]] const Tensor& operator[](std::string_view field) const;
  [[nodiscard]] std::span<const Tensor> fields() const;
  [[nodiscard]] std::span<const Sample> samples() const;

  /// Declares a cudaStream_t, besides StreamOptions::cuda_stream, that will use this batch. It waits for the batch on
  /// the GPU, and must live until the batch is dropped. Does nothing on the CPU.
  void use_on(void* cuda_stream) const;

  /// Waits for the batch, and copies the first `to.size()` bytes at `from`, a tensor's data or mask, to the host.
  void copy_to_host(const void* from, std::span<std::byte> to) const;

  struct GRIDSTREAM_HIDDEN Lease;
  explicit Batch(std::shared_ptr<const Lease> lease) : lease_(std::move(lease)) {}

 private:
  friend struct PickedSamples;
  std::shared_ptr<const Lease> lease_;
};

}  // namespace gridstream
