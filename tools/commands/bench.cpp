#include <set>
#include <thread>

#include "config/spans.hpp"
#include "core/threads/stopwatch.hpp"
#include "loader/stream/metrics_json.hpp"
#include "tools/flags/given_keys.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/words/advice.hpp"
#include "tools/words/report.hpp"
#include "tools/words/shuffle_words.hpp"

namespace gridstream::cli {
namespace {

constexpr Index kStatisticsSteps = 4;
constexpr double kDefaultSeconds = 5;

struct Run {
  Metrics metrics;
  Bottleneck bottleneck = Bottleneck::step;
  Index distinct_anchors = 0;  ///< Summed over batches.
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

Json summarise(const Run& run, const Json& plan, double step_milliseconds) {
  Json result = json_of(run.metrics);
  result["bottleneck"] = name(run.bottleneck);
  for (const char* key : {"device", "threads"}) result[key] = plan[key];
  result["anchors_per_batch"] = ratio(run.distinct_anchors, run.metrics.batches);
  result["step_ms"] = step_milliseconds;
  return result;
}

void add_shuffle(Json& result, const Json& plan, const Json& split) {
  result["batch"] = plan["batch"];
  for (const char* key : {"shuffle", "spread", "spread_of_full"}) result[key] = split[key];
}

/// In threads, not in shares: on slow storage, many more wait for reads than the job has.
void print_work(const Json& stages, double seconds) {
  const auto threads = [&](const char* stage) { return stages[stage].get<double>() / seconds; };
  print_line("work         {:.1f} threads read, {:.1f} decode, {:.1f} gather and {:.1f} are stalled, on average",
             threads("read"), threads("decode"), threads("gather"), threads("stalled"));
}

void print_samples(const Json& split) {
  for (const Json& field : split["fields"])
    print_line("batch        {}: {} [{}]", plain(field["name"]), plain(field["dtype"]), plain(field["shape"], ", "));
  print_line("shuffle      {}{}", plain(split["shuffle"]), holding_in_words(split));
  if (split["order"] == "random") print_line("spread       {}", spread_in_words(split));
}

void print_parts(const Json& plan, const Json& split) {
  for (const auto& part : split["batches_of_parts"].items()) {
    print_line("part         {}, for {} of {} batches", part.key(), plain(part.value()),
               plain(split["batches_per_epoch"]));
    print_samples(named(plan["mix"][part.key()]["splits"], split["name"]));
  }
}

void print_result(const Json& result, const Json& plan, const Json& split) {
  const auto number = [&](const char* key) { return result[key].get<double>(); };
  print_line("speed        {:.0f} samples/s, {}/s, on {} with {}", number("samples_per_second"),
             format_bytes(std::llround(number("bytes_per_second"))), plain(result["device"]),
             count_of(result["threads"], "thread"));
  print_line("first batch  {:.3f} s, after {:.3f} s to open", number("first_batch_seconds"), number("open_seconds"));
  print_line("memory       {} at its peak, for a budget of {} plus the program", format_bytes(result["peak_rss_bytes"]),
             format_bytes(result["budget_bytes"]));
  plan.contains("mix") ? print_parts(plan, split) : print_samples(split);
  print_line("times        a batch spans {:.1f}, on average", number("anchors_per_batch"));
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

  const Run measured = measure(stream, epoch, seconds, batches, step_milliseconds);
  const Json plan = Json::parse(data.describe(options.world));
  const Json& own = named(plan["splits"], split);
  Json result = summarise(measured, plan, step_milliseconds);
  if (job.mix.empty()) add_shuffle(result, plan, own);
  result["open_seconds"] = open_seconds;
  const Advice advice = advise(plan, own, measured.metrics, measured.bottleneck);
  result["change"] = advice.change;
  result["advice"] = advice.text;
  result["advice_flags"] = advice.flags;
  if (arguments.has("json")) return print_json(result);
  print_result(result, plan, own);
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
