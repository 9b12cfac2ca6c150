#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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
  /// Of each channel's physical values, before any transform. Empty where the files give none.
  std::span<const std::string> units;
  /// What each channel stands for: "class", or a vector's part that is "eastward", "northward", or "along_x" or
  /// "along_y" of the grid of its files. Empty for a plain quantity.
  std::span<const std::string> kinds;

  /// [samples, times]; kNoTime where there is no date.
  std::span<const Time> times;
  Calendar calendar = Calendar::standard;
  /// For a field with `runs`, [samples, times]: when each map's run began, and how many microseconds later it is valid.
  std::span<const Time> runs;
  std::span<const std::int64_t> leads;

  /// [samples, rows] and [samples, columns]; for points, both [samples, points], and NaN for padding. On a flat
  /// grid that has positions, both are [samples, columns]: each cell's latitude, and its longitude.
  std::span<const double> y, x;
  /// Where the cells truly lie, once they are put back. Unless the split augments, these are `y` and `x`.
  std::span<const double> y_in_place, x_in_place;

  [[nodiscard]] std::int64_t cells() const;
  [[nodiscard]] std::int64_t size_bytes() const { return cells() * gridstream::size_bytes(dtype); }
};

/// Which samples a batch holds, as plain values: all that Dataset::invert and Writer need of it. It holds no slot, and
/// means the same to every dataset of the same job.
struct SampleSet {
  std::string part;        ///< Of a mixture.
  std::int64_t split = 0;  ///< Among the job's splits.
  bool augments = false;   ///< That split has `augment`.
  std::int64_t rank = 0;   ///< Of the stream that gave them.
  std::int64_t world = 1;
  std::vector<Sample> samples;
  /// For each field that takes points, [samples, points]: the cell in the patch, row by row, or -1 for padding.
  std::map<std::string, std::vector<std::int64_t>> point_cells;
  /// Set where a Batch stands for its samples, so that only the dataset that made the batch takes them.
  std::optional<std::int64_t> dataset_id;
};

/// A lent slot of a stream's ring. Copies share it; it is reused only when the last copy is gone, and the work queued
/// by then on its CUDA streams is done. It may outlive its stream and dataset, and be dropped on any thread.
class GRIDSTREAM_API Batch {
 public:
  /// Throws ErrorCode::not_found for a name that is not a field.
  [[nodiscard]] const Tensor& operator[](std::string_view field) const;
  [[nodiscard]] std::span<const Tensor> fields() const;
  [[nodiscard]] std::span<const Sample> samples() const;
  [[nodiscard]] SampleSet sample_set() const;
  /// A batch stands for its samples in the calls of its own dataset, and of that dataset's writers.
  operator SampleSet() const;  // NOLINT(google-explicit-constructor)
  /// The part of a mixture that it comes from. Empty for any other job.
  [[nodiscard]] const std::string& part() const;

  /// For each name in the fields' `samples`, each sample's label: {"member": {"r2", "r1", "r2"}}.
  [[nodiscard]] std::map<std::string, std::vector<std::string>> labels() const;
  /// The same as numbers: each sample's place among the members that Dataset::describe lists. Empty without
  /// `samples`.
  [[nodiscard]] std::vector<std::int64_t> members() const;

  /// Declares a cudaStream_t, besides StreamOptions::cuda_stream, that will use this batch. It waits for the batch on
  /// the GPU, and must live until the batch is dropped. Does nothing on the CPU.
  void use_on(void* cuda_stream) const;

  /// For a consumer whose streams are not known. Waits for the batch, and has Stream::next wait for the whole GPU
  /// before the slot is reused, which no thread may do during a graph capture. Does nothing on the CPU.
  void use_on_any_stream() const;

  /// Waits for the batch and for the work on its streams, and copies the first `to.size()` bytes at `from`, a tensor's
  /// data or mask, to the host.
  void copy_to_host(const void* from, std::span<std::byte> to) const;

  struct GRIDSTREAM_HIDDEN Lease;
  explicit Batch(std::shared_ptr<const Lease> lease) : lease_(std::move(lease)) {}

 private:
  std::shared_ptr<const Lease> lease_;
};

}  // namespace gridstream
