#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "gridstream/export.hpp"

namespace gridstream {

/// What sets the pace of a loop: the program's own step, or a stage of the loader.
enum class Bottleneck { step, read, decode, gather, copy, kernel };

GRIDSTREAM_API std::string_view name(Bottleneck bottleneck);

/// What a stream has done since it opened. The workers' seconds are summed over threads.
struct GRIDSTREAM_API Metrics {
  std::int64_t batches = 0;       ///< Handed out.
  std::int64_t samples = 0;       ///< In those batches.
  std::int64_t sample_bytes = 0;  ///< Of their tensors.
  double seconds = 0;             ///< From the request for the first batch until the last was handed out.
  double first_batch_seconds = 0;
  double wait_seconds = 0;  ///< That the program waited for batches, but not behind its own work on a GPU.

  double read_seconds = 0;
  double decode_seconds = 0;
  double gather_seconds = 0;   ///< Cutting out patches, and on the CPU converting them.
  double stalled_seconds = 0;  ///< Workers waiting for each other, or for room in the pool.
  std::int64_t read_bytes = 0;
  std::int64_t decoded_bytes = 0;
  std::int64_t gathered_bytes = 0;  ///< The stored values that went into batches.

  // From CUDA events, for the batches whose work was over when their slot came round again.
  std::int64_t timed_batches = 0;
  std::int64_t copied_bytes = 0;
  double copy_seconds = 0;
  double kernel_seconds = 0;

  // Of the disk pool. read_bytes counts only the sources.
  std::int64_t disk_read_bytes = 0;
  std::int64_t disk_written_bytes = 0;

  // Over the network, by the whole process since the stream opened, retries included.
  std::int64_t requests = 0;
  std::int64_t downloaded_bytes = 0;

  std::int64_t budget_bytes = 0;    ///< memory.host.
  std::int64_t peak_rss_bytes = 0;  ///< Of the whole process, so with a model and its framework.

  [[nodiscard]] double samples_per_second() const;
  [[nodiscard]] double bytes_per_second() const;

  /// Bytes decoded for each one that went into a batch.
  [[nodiscard]] double read_amplification() const;

  /// What one batch takes on the GPU, on average.
  struct GpuBatch {
    double copy_seconds = 0;
    double kernel_seconds = 0;
    std::int64_t copied_bytes = 0;
  };

  /// None until a batch has been timed there.
  [[nodiscard]] std::optional<GpuBatch> gpu_batch() const;

  /// The share of the time after the first batch that the program spent waiting for data.
  [[nodiscard]] double stall_fraction() const;

  /// The stage that limits the loader when the program takes batches as fast as they come. Never Bottleneck::step.
  [[nodiscard]] Bottleneck slowest_stage() const;

  /// Bottleneck::step if the program waited for under 5% of its time and the GPU is not kept busy with batches.
  /// Otherwise the slowest stage.
  [[nodiscard]] Bottleneck bottleneck() const;
};

}  // namespace gridstream
