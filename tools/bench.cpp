#include <fstream>
#include <set>
#include <thread>

#include "core/stopwatch.hpp"
#include "tools/advice.hpp"
#include "tools/job_flags.hpp"
#include "tools/report.hpp"
#include "tools/shuffle_words.hpp"

namespace gridstream::cli {
namespace {

constexpr Index kStatisticsSteps = 4;
constexpr double kDefaultSeconds = 5;

struct Run {
  double seconds = 0;
  double first_batch_seconds = 0;
  double first_wait_seconds = 0;
  Index samples = 0;
  Index bytes = 0;
  Index distinct_anchors = 0;  ///< Summed over batches.
  Metrics metrics;
};

/// Of this program alone: getrusage would also count the process that it was started from.
Index peak_rss_bytes() {
  std::ifstream status{"/proc/self/status"};
  Index kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * kKiB;
}

/// Plays a training step, in naps short enough for Ctrl-C.
void play_step(double milliseconds) {
  const Hooks hooks = terminal_hooks();
  for (const Stopwatch step; step.seconds() * 1e3 < milliseconds && !hooks.interrupted();) {
    std::this_thread::sleep_for(
        std::chrono::duration<double, std::milli>{std::min(milliseconds - step.seconds() * 1e3, 50.0)});
  }
}

Run measure(Stream& stream, Index epoch, double seconds, Index batches, double step_milliseconds) {
  Run run;
  const Stopwatch clock;
  stream.epoch(epoch);
  for (bool last = false; !last;) {
    const std::optional<Batch> batch = stream.next();
    if (!batch) {
      stream.epoch(++epoch);
      continue;
    }
    play_step(step_milliseconds);
    last = clock.seconds() >= seconds || --batches == 0;
    std::array<std::byte, 1> cell{};  // On a GPU, a batch counts once it is really there.
    if (run.samples == 0 || last) batch->copy_to_host(batch->fields()[0].data, cell);
    if (run.samples == 0) {
      run.first_wait_seconds = stream.metrics().wait_seconds;
      run.first_batch_seconds = step_milliseconds > 0 ? run.first_wait_seconds : clock.seconds();
    }
    std::set<Index> anchors;
    for (const Sample& sample : batch->samples()) anchors.insert(sample.key.step);
    run.distinct_anchors += std::ssize(anchors);
    run.samples += std::ssize(batch->samples());
    for (const Tensor& tensor : batch->fields()) run.bytes += tensor.size_bytes();
  }
  run.seconds = clock.seconds();
  run.metrics = stream.metrics();
  return run;
}

/// The stage that sets the pace.
std::string find_bottleneck(const Run& run, double stall, bool has_step) {
  const Metrics& m = run.metrics;
  if (has_step && stall < 0.05) return "step";
  const double per_timed = m.timed_batches > 0 ? ratio(m.batches, m.timed_batches) : 0;
  if (std::max(m.copy_seconds, m.kernel_seconds) * per_timed > 0.8 * run.seconds)
    return m.copy_seconds > m.kernel_seconds ? "copy" : "kernel";
  if (m.gather_seconds >= std::max(m.read_seconds, m.decode_seconds)) return "gather";
  return m.read_seconds > m.decode_seconds ? "read" : "decode";
}

Json summarise(const Run& run, const Json& plan, const std::string& split, double step_milliseconds) {
  const Metrics& m = run.metrics;
  const double stall = (m.wait_seconds - run.first_wait_seconds) / (run.seconds - run.first_wait_seconds);
  Json result{{"samples_per_second", static_cast<double>(run.samples) / run.seconds},
              {"bytes_per_second", static_cast<double>(run.bytes) / run.seconds},
              {"samples", run.samples},
              {"seconds", run.seconds},
              {"first_batch_seconds", run.first_batch_seconds},
              {"peak_rss_bytes", peak_rss_bytes()},
              {"budget_bytes", plan["memory"]["budget_bytes"]},
              {"read_amplification", ratio(m.decoded_bytes, m.gathered_bytes)},
              {"bottleneck", find_bottleneck(run, stall, step_milliseconds > 0)},
              {"device", plan["device"]},
              {"threads", plan["threads"]},
              {"batch", plan["batch"]},
              {"shuffle", named(plan["splits"], split)["shuffle"]},
              {"spread", named(plan["splits"], split)["spread"]},
              {"spread_of_full", named(plan["splits"], split)["spread_of_full"]},
              {"read_bytes", m.read_bytes},
              {"disk_read_bytes", m.disk_read_bytes},
              {"disk_written_bytes", m.disk_written_bytes},
              {"requests", m.requests},
              {"downloaded_bytes", m.downloaded_bytes},
              {"anchors_per_batch", ratio(run.distinct_anchors, m.batches)},
              {"step_ms", step_milliseconds},
              {"wait_seconds", m.wait_seconds},
              {"stall_fraction", stall},
              {"worker_seconds",
               {{"read", m.read_seconds},
                {"decode", m.decode_seconds},
                {"gather", m.gather_seconds},
                {"stalled", m.stalled_seconds}}},
              {"gpu", nullptr}};
  if (m.timed_batches > 0) {
    const auto timed = static_cast<double>(m.timed_batches);
    result["gpu"] = {{"copy_seconds_per_batch", m.copy_seconds / timed},
                     {"kernel_seconds_per_batch", m.kernel_seconds / timed},
                     {"copied_bytes_per_batch", m.copied_bytes / m.timed_batches}};
  }
  return result;
}

/// In threads, not in shares: on slow storage, many more wait for reads than the job has.
void print_work(const Json& stages, double seconds) {
  const auto threads = [&](const char* stage) { return stages[stage].get<double>() / seconds; };
  print_line("work         {:.1f} threads read, {:.1f} decode, {:.1f} gather and {:.1f} are stalled, on average",
             threads("read"), threads("decode"), threads("gather"), threads("stalled"));
}

void print_result(const Json& result, const Json& split) {
  const auto number = [&](const char* key) { return result[key].get<double>(); };
  print_line("speed        {:.0f} samples/s, {}/s, on {} with {}", number("samples_per_second"),
             format_bytes(std::llround(number("bytes_per_second"))), plain(result["device"]),
             count_of(result["threads"], "thread"));
  for (const Json& field : split["fields"])
    print_line("batch        {}: {} [{}]", plain(field["name"]), plain(field["dtype"]), plain(field["shape"], ", "));
  print_line("first batch  {:.3f} s, after {:.3f} s to open", number("first_batch_seconds"), number("open_seconds"));
  print_line("memory       {} at its peak, for a budget of {} plus the program", format_bytes(result["peak_rss_bytes"]),
             format_bytes(result["budget_bytes"]));
  print_line("shuffle      {}; a batch spans {:.1f} times{}", plain(result["shuffle"]), number("anchors_per_batch"),
             holding_in_words(split));
  if (split["order"] == "random") print_line("spread       {}", spread_in_words(split));
  print_work(result["worker_seconds"], number("seconds"));
  print_line("waste        {:.2f} bytes decoded for each one used", number("read_amplification"));
  if (result["disk_read_bytes"] > 0 || result["disk_written_bytes"] > 0) {
    print_line("disk pool    {} read, {} written; {} read from the sources", format_bytes(result["disk_read_bytes"]),
               format_bytes(result["disk_written_bytes"]), format_bytes(result["read_bytes"]));
  }
  if (result["requests"] > 0) {
    print_line("download     {} in {}", format_bytes(result["downloaded_bytes"]),
               count_of(result["requests"], "request"));
  }
  if (const Json& gpu = result["gpu"]; !gpu.is_null()) {
    print_line("gpu          {:.3f} ms to copy {} and {:.3f} ms in kernels, for each batch",
               1e3 * gpu["copy_seconds_per_batch"].get<double>(), format_bytes(gpu["copied_bytes_per_batch"]),
               1e3 * gpu["kernel_seconds_per_batch"].get<double>());
  }
  print_line("waiting      {:.1f}% of the time after the first batch, with steps of {} ms",
             100 * number("stall_fraction"), number("step_ms"));
  print_line("limited by   {}", plain(result["bottleneck"]));
  print_line("would help   {}", plain(result["advice"]));
}

void run_bench(const Arguments& arguments) {
  const Index batches = arguments.integer("batches", 1).value_or(kHuge);
  const double seconds = arguments.number("seconds", 0).value_or(arguments.has("batches") ? kHuge : kDefaultSeconds);
  const double step_milliseconds = arguments.number("step-ms", 0).value_or(0);
  const Index epoch = arguments.integer("epoch", 0).value_or(0);
  const StreamOptions options = stream_options_from(arguments);
  Job job = job_from(arguments);
  // The numbers that normalise uses have no bearing on its speed. A job file is run as it stands.
  if (job.origin.file.empty() && !job.statistics.steps) job.statistics.steps = kStatisticsSteps;
  const std::string split = split_from(arguments, job);
  const Stopwatch opening;
  const Dataset data{job, terminal_hooks()};
  Stream stream = data.stream(split, options);
  const double open_seconds = opening.seconds();

  const Run measured = measure(stream, epoch, seconds, batches, step_milliseconds);
  const Json plan = Json::parse(data.describe(options.world));
  Json result = summarise(measured, plan, split, step_milliseconds);
  result["open_seconds"] = open_seconds;
  const Advice advice =
      advise(plan, named(plan["splits"], split), {result["bottleneck"], measured.metrics, measured.seconds});
  result["change"] = advice.change;
  result["advice"] = advice.text;
  result["advice_flags"] = advice.flags;
  if (arguments.has("json")) return print_json(result);
  print_result(result, named(plan["splits"], split));
}

}  // namespace

Command bench_command() {
  return {"bench",
          "SOURCE",
          "Stream epoch after epoch; report the speed, what limits it, and what would help.",
          {"data/*.nc", "data/*.nc --steps 2 --normalise --memory 256MiB", "job.toml --step-ms 120 --seconds 30"},
          sampling_flags({{"seconds", "S", "how long to run (default: 5)"},
                          {"batches", "N", "or stop after this many"},
                          {"step-ms", "MS", "hold each batch this long, as a training step would"}}),
          run_bench};
}

}  // namespace gridstream::cli
