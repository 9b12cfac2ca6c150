#include "gridstream/metrics.hpp"

#include <algorithm>
#include <array>

#include "core/numbers.hpp"

namespace gridstream {
namespace {

/// A program that waits for less than this share of its time would gain nothing from a faster loader.
constexpr double kNegligibleStall = 0.05;
/// A stage on the GPU that is busy for more than this share of the time sets the pace.
constexpr double kBusyOnGpu = 0.8;

double per_second(std::int64_t amount, double seconds) {
  return seconds > 0 ? static_cast<double>(amount) / seconds : 0;
}

}  // namespace

std::string_view name(Bottleneck bottleneck) {
  constexpr std::array<std::string_view, 6> kNames{"step", "read", "decode", "gather", "copy", "kernel"};
  return kNames.at(static_cast<std::size_t>(bottleneck));
}

double Metrics::samples_per_second() const { return per_second(samples, seconds); }

double Metrics::bytes_per_second() const { return per_second(sample_bytes, seconds); }

double Metrics::read_amplification() const { return ratio(decoded_bytes, gathered_bytes); }

std::optional<Metrics::GpuBatch> Metrics::gpu_batch() const {
  if (timed_batches == 0) return std::nullopt;
  const auto timed = static_cast<double>(timed_batches);
  return GpuBatch{copy_seconds / timed, kernel_seconds / timed, copied_bytes / timed_batches};
}

double Metrics::stall_fraction() const {
  const double later_seconds = seconds - first_batch_seconds;
  return later_seconds > 0 ? std::clamp((wait_seconds - first_batch_seconds) / later_seconds, 0.0, 1.0) : 0;
}

Bottleneck Metrics::slowest_stage() const {
  const double batches_per_timed = timed_batches > 0 ? ratio(batches, timed_batches) : 0;
  if (std::max(copy_seconds, kernel_seconds) * batches_per_timed > kBusyOnGpu * seconds)
    return copy_seconds > kernel_seconds ? Bottleneck::copy : Bottleneck::kernel;
  if (gather_seconds >= std::max(read_seconds, decode_seconds)) return Bottleneck::gather;
  return read_seconds > decode_seconds ? Bottleneck::read : Bottleneck::decode;
}

Bottleneck Metrics::bottleneck() const {
  const Bottleneck stage = slowest_stage();
  const bool is_on_gpu = stage == Bottleneck::copy || stage == Bottleneck::kernel;  // Those do not make the host wait.
  return is_on_gpu || stall_fraction() >= kNegligibleStall ? stage : Bottleneck::step;
}

}  // namespace gridstream
