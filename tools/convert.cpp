#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/launch.hpp"
#include "core/stopwatch.hpp"
#include "gridstream/cache.hpp"
#include "tools/command.hpp"
#include "tools/job_flags.hpp"
#include "tools/report.hpp"

namespace gridstream::cli {
namespace {

ConvertOptions convert_options_from(const Arguments& arguments) {
  using Mode = ConvertOptions::Mode;
  if (arguments.has("append") && arguments.has("overwrite")) throw UsageError{"give --append or --overwrite, not both"};
  const Launch launch = read_launch(environment);
  ConvertOptions options{.unpack = arguments.has("unpack"), .part = launch.rank, .parts = launch.world};
  if (arguments.has("append")) options.mode = Mode::append;
  if (arguments.has("overwrite")) options.mode = Mode::overwrite;
  arguments.parse_into(options.tile, "tile", parse_patch_size);
  arguments.parse_into(options.codec, "codec", [](std::string_view text) {
    return parse_choice<ConvertOptions::Codec>(text, {"none", "lz4", "zstd"});
  });
  for (const std::string& text : arguments.all("part")) {
    const auto numbers = split(text, "/");
    options.part = numbers.size() == 2 ? parse_integer(numbers[0]).value_or(-1) : -1;
    options.parts = numbers.size() == 2 ? parse_integer(numbers[1]).value_or(0) : 0;
    if (options.part < 0 || options.part >= options.parts)
      throw UsageError{fmt::format("--part: '{}' is not a part; count from 0, like 0/4 to 3/4", text)};
  }
  return options;
}

void verify(const std::string& cache, const Job& job, Json& result, bool quiet) {
  const VerifyReport report = verify_cache(cache, job, terminal_hooks());
  result["steps_compared"] = report.steps_compared;
  result["steps_without_source"] = report.steps_without_source;
  if (quiet) return;
  print_line("{}: equals its sources in {}", cache, count_of(report.steps_compared, "step"));
  if (report.steps_without_source > 0)
    print_line("{} had no source, and passed only by checksum", count_of(report.steps_without_source, "step"));
}

void print_conversion(const std::string& cache, const ConvertOptions& options, const ConvertReport& report,
                      double seconds) {
  if (report.steps == 0) return print_line("{}: is up to date", cache);
  print_line("{}: wrote {}, {} as {}, in {:.1f} s{}", cache, count_of(report.shards_written, "shard"),
             format_bytes(report.cell_bytes), format_bytes(report.stored_bytes), seconds,
             report.shards_reused > 0 ? fmt::format("; an earlier run had finished {}", report.shards_reused) : "");
  if (report.published) return print_line("{}: published, with {}", cache, count_of(report.steps, "new step"));
  print_line("part {}/{} is done; the last to finish will publish the cache", options.part, options.parts);
}

void run_convert(const Arguments& arguments) {
  const ConvertOptions options = convert_options_from(arguments);
  const bool json = arguments.has("json");
  Json result = Json::object();
  if (arguments.has("verify") && arguments.positional().size() + (arguments.has("output") ? 1 : 0) == 1) {
    Job job{.threads = arguments.integer("threads", 1)};
    arguments.parse_into(job.memory.host_bytes, "memory", parse_size);
    verify(arguments.has("output") ? arguments.required("output") : arguments.positional()[0], job, result, json);
    return json ? print_json(result) : void();
  }
  const std::string cache = arguments.required("output");
  Job job = job_from(arguments);
  if (arguments.has("split") || arguments.has("time") || arguments.has("region"))
    job.splits = {job.splits[find_split(job, split_from(arguments, job))]};
  job.statistics = {};
  std::error_code ignored;
  bool whole = true;
  if (!arguments.has("verify") || options.mode != ConvertOptions::Mode::create ||
      !std::filesystem::exists(cache, ignored)) {
    const Stopwatch clock;
    const ConvertReport report = convert(job, cache, options, terminal_hooks());
    whole = report.published;
    result = {{"published", report.published},
              {"steps", report.steps},
              {"shards_written", report.shards_written},
              {"shards_reused", report.shards_reused},
              {"cell_bytes", report.cell_bytes},
              {"stored_bytes", report.stored_bytes},
              {"seconds", clock.seconds()}};
    if (!json) print_conversion(cache, options, report, clock.seconds());
  }
  if (arguments.has("verify") && whole) verify(cache, job, result, json);
  if (json) print_json(result);
}

}  // namespace

Command convert_command() {
  return {"convert",
          "SOURCE -o CACHE.zarr",
          "Write a tiled cache, from which fully random patches are cheap. It is standard Zarr.",
          {"data/*.nc -o cache.zarr", "job.toml -o cache.zarr --append", "--verify cache.zarr"},
          reading_flags({{"output", "FOLDER", "the cache", "o"},
                         {"tile", "ROWSxCOLS", "default: 64x64"},
                         {"codec", "NAME", "lz4 (default), none (quickest to read) or zstd (smallest)"},
                         {"unpack", "", "store float32 even if the files' integers could be kept"},
                         {"overwrite", "", "replace the cache, once the new one is whole"},
                         {"append", "", "add the steps that are later than the cache's last"},
                         {"verify", "", "compare the cache with its sources"},
                         {"part", "I/N", "do share I, from 0, of N (default: as srun or mpirun say)"}}),
          run_convert};
}

}  // namespace gridstream::cli
