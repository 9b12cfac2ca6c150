#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/threads/launch.hpp"
#include "core/threads/reporter.hpp"
#include "core/threads/stopwatch.hpp"
#include "gridstream/cache.hpp"
#include "tools/command.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/outputs/print_json.hpp"

namespace gridstream::cli {
namespace {

void read_part(const std::string& text, ConvertOptions& options) {
  const auto numbers = split(text, "/");
  const bool is_pair = numbers.size() == 2;
  options.part = is_pair ? parse_integer(numbers[0]).value_or(-1) : -1;
  options.parts = is_pair ? parse_integer(numbers[1]).value_or(0) : 0;
  if (options.part < 0 || options.part >= options.parts)
    throw UsageError{fmt::format("--part: '{}' is not a part; count from 0, like 0/4 to 3/4", text)};
}

ConvertOptions convert_options_from(const Arguments& arguments) {
  using Mode = ConvertOptions::Mode;
  if (arguments.has("append") && arguments.has("overwrite")) throw UsageError{"give --append or --overwrite, not both"};
  const Launch launch = read_launch(environment);
  ConvertOptions options{.unpack = arguments.has("unpack"), .part = launch.rank, .parts = launch.world};
  if (launch.hides_world && !arguments.has("part"))
    throw UsageError{
        "the launcher does not say how many ranks there are; set PALS_WORLD_SIZE, or give each its --part"};
  if (arguments.has("append")) options.mode = Mode::append;
  if (arguments.has("overwrite")) options.mode = Mode::overwrite;
  arguments.parse_into(options.tile, "tile", parse_patch_size);
  arguments.parse_into(options.codec, "codec", [](std::string_view text) {
    return parse_choice<ConvertOptions::Codec>(text, {"none", "lz4", "zstd"});
  });
  for (const std::string& text : arguments.all("part")) read_part(text, options);
  return options;
}

Json verify(const Arguments& arguments, const std::string& cache, const Job& job) {
  const VerifyReport report = verify_cache(cache, job, terminal_hooks());
  if (!arguments.has("json")) {
    print_line("{}: equals its sources in {}", cache, count_of(report.steps_compared, "step"));
    if (report.steps_without_source > 0)
      print_line("{} had no source, and passed only by checksum", count_of(report.steps_without_source, "step"));
  }
  return {{"steps_compared", report.steps_compared}, {"steps_without_source", report.steps_without_source}};
}

/// Against the files that the cache says it was made from.
Json verify_alone(const Arguments& arguments) {
  Job job{.threads = arguments.integer("threads", 1)};
  arguments.parse_into(job.memory.host_bytes, "memory", parse_size);
  return verify(arguments, arguments.has("output") ? arguments.required("output") : arguments.positional()[0], job);
}

/// A part cannot tell whether the others are running: a shell under `srun -n 4 --pty` looks like task 0 of 4.
void note_missing_parts(const std::string& cache, const ConvertOptions& options, const ConvertReport& report) {
  std::vector<std::string> missing;
  missing.reserve(report.missing_parts.size());
  for (const Index part : report.missing_parts) missing.push_back(fmt::format("{}/{}", part, options.parts));
  Reporter{terminal_hooks()}.note(fmt::format(
      "{}: is not published yet, since it still lacks {}: {}. If they are running, the last will publish it. If not, "
      "as in a shell under srun --pty, run this command with --part for each, or with --part 0/1 to do all that is "
      "left",
      cache, count_of(std::ssize(missing), "part"), abridge(missing, 8)));
}

void print_conversion(const std::string& cache, const ConvertOptions& options, const ConvertReport& report,
                      double seconds) {
  if (report.steps == 0) return print_line("{}: is up to date", cache);
  const std::string reused =
      report.shards_reused > 0 ? fmt::format("; an earlier run had finished {}", report.shards_reused) : "";
  print_line("{}: wrote {}, {} as {}, in {:.1f} s{}", cache, count_of(report.shards_written, "shard"),
             format_bytes(report.cell_bytes), format_bytes(report.stored_bytes), seconds, reused);
  if (report.published) {
    print_line("{}: published, with {}", cache, count_of(report.steps, "new step"));
  } else {
    print_line("part {}/{} is done", options.part, options.parts);
  }
}

Json conversion_as_json(const ConvertReport& report, double seconds) {
  return {{"published", report.published},
          {"steps", report.steps},
          {"shards_written", report.shards_written},
          {"shards_reused", report.shards_reused},
          {"cell_bytes", report.cell_bytes},
          {"stored_bytes", report.stored_bytes},
          {"seconds", seconds},
          {"missing_parts", report.missing_parts}};
}

Json convert_sources(const Arguments& arguments, const ConvertOptions& options) {
  const std::string cache = arguments.required("output");
  Job job = job_from(arguments);
  if (arguments.has("split") || arguments.has("time") || arguments.has("region"))
    job.splits = {job.splits[find_split(job, split_from(arguments, job))]};
  job.statistics = {};
  std::error_code ignored;
  if (arguments.has("verify") && options.mode == ConvertOptions::Mode::create &&
      std::filesystem::exists(cache, ignored))
    return verify(arguments, cache, job);
  const Stopwatch clock;
  const ConvertReport report = convert(job, cache, options, terminal_hooks());
  if (!arguments.has("json")) print_conversion(cache, options, report, clock.seconds());
  if (!report.missing_parts.empty()) note_missing_parts(cache, options, report);
  Json result = conversion_as_json(report, clock.seconds());
  if (arguments.has("verify") && report.published) result.update(verify(arguments, cache, job));
  return result;
}

void run_convert(const Arguments& arguments) {
  const ConvertOptions options = convert_options_from(arguments);
  const bool names_only_a_cache = arguments.positional().size() + (arguments.has("output") ? 1 : 0) == 1;
  const Json result =
      arguments.has("verify") && names_only_a_cache ? verify_alone(arguments) : convert_sources(arguments, options);
  if (arguments.has("json")) print_json(result);
}

}  // namespace

Command convert_command() {
  return {"convert",
          "SOURCE -o CACHE.zarr",
          "Write a tiled cache, from which fully random patches are cheap. It is standard Zarr.",
          {"data/*.nc -o cache.zarr", "job.toml -o cache.zarr --append", "--verify cache.zarr"},
          reading_flags({{"output", "FOLDER", "the cache", "o"},
                         {"samples", "A,B", "the {labels} in the paths that tell members apart"},
                         {"runs", "latest", "keep forecast runs apart, to read them with --runs"},
                         {"tile", "ROWSxCOLS", "default: 64x64"},
                         {"codec", "NAME", "lz4 (default), none (quickest to read) or zstd (smallest)"},
                         {"unpack", "", "store float32 even if the files' integers could be kept"},
                         {"overwrite", "", "replace the cache, once the new one is whole"},
                         {"append", "", "add the steps that are later than the cache's last"},
                         {"verify", "", "compare the cache with its sources"},
                         {"part", "I/N", "do share I, from 0, of N (default: as the launcher says)"}}),
          run_convert};
}

}  // namespace gridstream::cli
