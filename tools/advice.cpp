#include "tools/advice.hpp"

#include <unistd.h>

#include "config/validate.hpp"
#include "tools/command.hpp"
#include "tools/report.hpp"

namespace gridstream::cli {
namespace {

/// Smaller gains drown in the noise of a measurement.
constexpr double kWorthSaying = 1.25;
/// Roughly what one core reads and decodes of a cache's tiles.
constexpr double kTileBytesPerSecond = 1.2e9;

Hooks quiet_hooks() {
  Hooks hooks = terminal_hooks();
  hooks.note = [](std::string_view /*said already*/) {};
  return hooks;
}

/// On slow storage many threads wait side by side, and their times add up to far more than the run lost.
double seconds_lost_waiting(const Metrics& metrics, double thread_seconds) {
  const double spare = std::max(thread_seconds - metrics.decode_seconds - metrics.gather_seconds, 0.0);
  return std::min(metrics.read_seconds + metrics.stalled_seconds, spare);
}

class Forecast {
 public:
  Forecast(std::string split, const Json& plan, const Metrics& metrics, double seconds)
      : split_(std::move(split)),
        metrics_(metrics),
        decoded_(named(plan["splits"], split_)["decoded_bytes_per_sample"]),
        waited_(seconds_lost_waiting(metrics, plan["threads"].get<double>() * seconds)) {}

  /// How many times faster another job would be.
  [[nodiscard]] double gain_of(Job job) const {
    job.device = "cpu";
    const Json plan = Json::parse(Dataset{std::move(job), quiet_hooks()}.describe());
    return decoded_ > 0
               ? gain(fetching() * named(plan["splits"], split_)["decoded_bytes_per_sample"].get<double>() / decoded_)
               : 1;
  }

  [[nodiscard]] double gain_of_tiles(const Json& patch, Index tile) const {
    const double waste = (1 + ratio(tile, patch[0])) * (1 + ratio(tile, patch[1]));
    if (decoded_ == 0 || metrics_.decoded_bytes == 0) return 1;
    const double bytes = waste * static_cast<double>(metrics_.gathered_bytes);
    // Tiles come from the same storage, and no faster.
    return gain(std::max(bytes / kTileBytesPerSecond, waited_ * bytes / static_cast<double>(metrics_.decoded_bytes)));
  }

 private:
  [[nodiscard]] double fetching() const { return waited_ + metrics_.decode_seconds; }
  [[nodiscard]] double gain(double new_fetching) const {
    return (fetching() + metrics_.gather_seconds) / (new_fetching + metrics_.gather_seconds);
  }

  std::string split_;
  Metrics metrics_;
  double decoded_;
  double waited_;
};

bool reads_only_caches(const Job& job) {
  const Json fields = Json::parse(inspect(job, quiet_hooks()))["fields"];
  return std::all_of(fields.begin(), fields.end(),
                     [](const Json& field) { return field["formats"] == Json{"gridstream cache"}; });
}

}  // namespace

Advice advise(const Job& job, const std::string& split, const Json& plan, const std::string& bottleneck,
              const Metrics& metrics, double seconds) {
  if (bottleneck == "step") return {"none", "nothing: the loader keeps up with the step"};
  if (bottleneck == "copy" || bottleneck == "kernel")
    return {"subsample", "send less to the GPU: subsample, or use a smaller patch"};
  const Forecast forecast{split, plan, metrics, seconds};
  const auto times = [](double gain) { return fmt::format("perhaps {:.{}f} times as fast", gain, gain < 10 ? 1 : 0); };

  // This one comes first, since it costs neither memory nor disk.
  Job changed = job;
  if (std::exchange(changed.splits[find_split(job, split)].shuffle, {}) != Shuffle{}) {
    if (const double gain = forecast.gain_of(changed); gain > kWorthSaying)
      return {"shuffle", "--shuffle auto, which uses each chunk for many patches: " + times(gain), "--shuffle auto"};
  }

  Advice best{bottleneck == "read" ? "storage" : "cores", bottleneck == "read" ? "faster storage" : "more cores"};
  double best_gain = 1;
  for (const Index factor : {2, 4}) {
    changed = job;
    changed.memory.host_bytes = saturating_mul(job.memory.host_bytes, factor);
    if (changed.memory.host_bytes > ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE) / 2) break;
    const double gain = forecast.gain_of(changed);
    if (gain <= best_gain * kWorthSaying) continue;
    const std::string flags = "--memory " + format_setting(changed.memory.host_bytes);
    best = {"memory", fmt::format("{}, so that decoded chunks serve more patches: {}", flags, times(gain)), flags};
    best_gain = gain;
  }
  const Json& patch = named(plan["splits"], split)["patch"];
  const Index tile = patch[0] > 64 && patch[1] > 64 ? 64 : 32;
  if (const double gain = forecast.gain_of_tiles(patch, tile);
      gain > best_gain * kWorthSaying && !reads_only_caches(job)) {
    const std::string flags = fmt::format("--tile {}", tile);
    return {"convert",
            fmt::format("gridstream convert {}, after which a full shuffle is cheap: {}", flags, times(gain)), flags};
  }
  if (best.change == "cores" && bottleneck == "decode" && plan["memory"]["decoders"] < plan["threads"]) {
    const std::string flags = "--memory " + format_setting(saturating_mul(job.memory.host_bytes, 2));
    return {"memory", flags + ", so that more threads can decode at once", flags};
  }
  return best;
}

}  // namespace gridstream::cli
