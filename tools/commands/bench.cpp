#include <algorithm>
#include <cmath>
#include <set>
#include <thread>

#include "config/spans.hpp"
#include "core/threads/stopwatch.hpp"
#include "loader/report/json.hpp"
#include "tools/flags/given_keys.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/outputs/print_json.hpp"
#include "tools/words/advice.hpp"
#include "tools/words/list_words.hpp"
#include "tools/words/shuffle_words.hpp"

namespace gridstream::cli {
namespace {

constexpr Index kStatisticsSteps = 4;
constexpr double kDefaultSeconds = 5;

struct Run {
  Metrics metrics;
  Bottleneck bottleneck = Bottleneck::step;
  Index distinct_anchors = 0;  ///< Summed over batches.
  double open_seconds = 0;
  double step_milliseconds = 0;

  [[nodiscard]] double anchors_per_batch() const { return ratio(distinct_anchors, metrics.batches); }
};

/// Plays a training step, in naps short enough for Ctrl-C.
void play_step(double milliseconds) {
  const Hooks hooks = terminal_hooks();
  for (const Stopwatch step; step.seconds() * 1e3 < milliseconds && !hooks.interrupted();) {
    std::this_thread::sleep_for(
        std::chrono::duration<double, std::milli>{std::min(milliseconds - step.seconds() * 1e3, 50.0)});
  }
}

Run measure(Stream& stream, Index epoch, double seconds, Index batches, double step_milliseconds) {
  Run run{.step_milliseconds = step_milliseconds};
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
    std::array<std::byte, 1> cell{};  // On a GPU, the last batch counts once it is really there.
    if (last) batch->copy_to_host(batch->fields()[0].data, cell);
    std::set<Index> anchors;
    for (const Sample& sample : batch->samples()) anchors.insert(sample.key.step);
    run.distinct_anchors += std::ssize(anchors);
  }
  run.metrics = stream.metrics();
  run.metrics.seconds = clock.seconds();  // With the last step.
  run.bottleneck = step_milliseconds > 0 ? run.metrics.bottleneck() : run.metrics.slowest_stage();
  return run;
}

/// The report of a split, or of a part.
template <class Report>
const Report& named(const std::vector<Report>& reports, const std::string& name) {
  return *std::ranges::find(reports, name, &Report::name);
}

Json run_as_json(const Run& run, const PlanReport& plan, const SplitReport& split, const Advice& advice) {
  Json result = json_of(run.metrics);
  result["bottleneck"] = name(run.bottleneck);
  result["device"] = plan.device;
  result["threads"] = plan.threads;
  result["anchors_per_batch"] = run.anchors_per_batch();
  result["step_ms"] = run.step_milliseconds;
  if (plan.mix.empty()) {
    result["batch"] = plan.batch;
    result["shuffle"] = split.shuffle.plan;
    result["spread"] = split.shuffle.spread;
    result["spread_of_full"] = split.spread_of_full;
  }
  result["open_seconds"] = run.open_seconds;
  result["change"] = advice.change;
  result["advice"] = advice.text;
  result["advice_flags"] = advice.flags;
  return result;
}

void print_samples(const SplitReport& split) {
  for (const FieldReport& field : split.fields)
    print_line("batch        {}: {} [{}]", field.name, name(field.dtype), sizes_in_words(field.shape, ", "));
  print_line("shuffle      {}", shuffle_in_words(split));
  if (split.order == Split::Order::random) print_line("spread       {}", spread_in_words(split));
}

void print_parts(const PlanReport& plan, const SplitReport& split) {
  for (const PartBatches& share : split.batches_of_parts) {
    print_line("part         {}, for {} of {} batches", share.part, share.batches, split.batches_per_epoch);
    print_samples(named(named(plan.mix, share.part).plan.splits, split.name));
  }
}

void print_work(const Metrics& metrics) {
  // In threads, not in shares: on slow storage, many more wait for reads than the job has.
  const auto threads = [&](double stage_seconds) { return stage_seconds / metrics.seconds; };
  print_line("work         {:.1f} threads read, {:.1f} decode, {:.1f} gather and {:.1f} are stalled, on average",
             threads(metrics.read_seconds), threads(metrics.decode_seconds), threads(metrics.gather_seconds),
             threads(metrics.stalled_seconds));
  print_line("waste        {:.2f} bytes decoded for each one used", metrics.read_amplification());
  if (metrics.disk_read_bytes > 0 || metrics.disk_written_bytes > 0) {
    print_line("disk pool    {} read, {} written; {} read from the sources", format_bytes(metrics.disk_read_bytes),
               format_bytes(metrics.disk_written_bytes), format_bytes(metrics.read_bytes));
  }
  if (metrics.requests > 0)
    print_line("download     {} in {}", format_bytes(metrics.downloaded_bytes), count_of(metrics.requests, "request"));
  if (const std::optional<Metrics::GpuBatch> gpu = metrics.gpu_batch()) {
    print_line("gpu          {:.3f} ms to copy {} and {:.3f} ms in kernels, for each batch", 1e3 * gpu->copy_seconds,
               format_bytes(gpu->copied_bytes), 1e3 * gpu->kernel_seconds);
  }
}

void print_run(const Run& run, const PlanReport& plan, const SplitReport& split, const Advice& advice) {
  const Metrics& metrics = run.metrics;
  print_line("speed        {:.0f} samples/s, {}/s, on {} with {}", metrics.samples_per_second(),
             format_bytes(std::llround(metrics.bytes_per_second())), plan.device, count_of(plan.threads, "thread"));
  print_line("first batch  {:.3f} s, after {:.3f} s to open", metrics.first_batch_seconds, run.open_seconds);
  print_line("memory       {} at its peak, for a budget of {} plus the program", format_bytes(metrics.peak_rss_bytes),
             format_bytes(metrics.budget_bytes));
  plan.mix.empty() ? print_samples(split) : print_parts(plan, split);
  print_line("times        a batch spans {:.1f}, on average", run.anchors_per_batch());
  print_work(metrics);
  print_line("waiting      {:.1f}% of the time after the first batch, with steps of {} ms",
             100 * metrics.stall_fraction(), run.step_milliseconds);
  print_line("limited by   {}", name(run.bottleneck));
  print_line("would help   {}", advice.text);
}

void run_bench(const Arguments& arguments) {
  const Index batches = arguments.integer("batches", 1).value_or(kHuge);
  const double seconds = arguments.number("seconds", 0).value_or(arguments.has("batches") ? kHuge : kDefaultSeconds);
  const double step_milliseconds = arguments.number("step-ms", 0).value_or(0);
  const Index epoch = arguments.integer("epoch", 0).value_or(0);
  const StreamOptions options = stream_options_from(arguments);
  Job job = job_or_mixture_from(arguments);
  // The numbers that normalise uses have no bearing on its speed. A job file is run as it stands.
  const bool is_of_flags = job.origin.file.empty() && job.frozen.empty();
  if (is_of_flags && !job.statistics.steps) job.statistics.steps = kStatisticsSteps;
  if (is_of_flags) job.fields[0].spans[kEveryVariable] = {.kind = StatedSpan::Kind::as_stored};
  const std::string split = split_from(arguments, job);
  const Stopwatch opening;
  const Dataset data{job, terminal_hooks()};
  Stream stream = stream_from(arguments, job, data);
  const double open_seconds = opening.seconds();

  Run run = measure(stream, epoch, seconds, batches, step_milliseconds);
  run.open_seconds = open_seconds;
  const PlanReport plan = data.describe(options.world);
  const SplitReport& own = named(plan.splits, split);
  const Advice advice = advise(plan, own, run.metrics, run.bottleneck);
  if (arguments.has("json")) return print_json(run_as_json(run, plan, own, advice));
  print_run(run, plan, own, advice);
}

}  // namespace

Command bench_command() {
  return {"bench",
          "SOURCE",
          "Stream epoch after epoch; report the speed, what limits it, and what would help.",
          {"data/*.nc", "data/*.nc --steps 2 --normalise --memory 256MiB", "job.toml --step-ms 120 --seconds 30"},
          sampling_flags(with_key_flags({{"seconds", "S", "how long to run (default: 5)"},
                                         {"batches", "N", "or stop after this many"},
                                         {"step-ms", "MS", "hold each batch this long, as a training step would"}})),
          run_bench};
}

}  // namespace gridstream::cli
