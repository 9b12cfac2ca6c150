#include "tools/flags/job_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/augment.hpp"
#include "config/derived.hpp"
#include "config/mixture.hpp"
#include "config/packing.hpp"
#include "config/spans.hpp"
#include "config/toml/job_file.hpp"
#include "config/toml/short_job.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/text.hpp"
#include "gridstream/frozen.hpp"
#include "storage/storage.hpp"

namespace gridstream::cli {
namespace {

/// The flags that shape the one field of plain data files.
constexpr std::array kFieldFlags{"vars",      "select",    "packing",    "dims",    "duplicates", "time-from-name",
                                 "steps",     "times",     "accumulate", "average", "computed",   "derived",
                                 "transform", "normalise", "subsample",  "dtype",   "samples",    "runs",
                                 "delay",     "spans",     "static",     "match",   "calendar"};

Flags joined(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// What a parser makes of each use of a flag.
template <class Parser>
auto parse_each(const Arguments& arguments, const std::string& flag, Parser parser) {
  std::vector<decltype(parser(std::string_view{}))> values;
  std::size_t count = 0;
  arguments.parse_into(count, flag, [&](std::string_view text) {
    values.push_back(parser(text));
    return values.size();
  });
  return values;
}

std::vector<TimeOffset> parse_list_of_times(std::string_view text) {
  std::vector<TimeOffset> times;
  for (const std::string& item : split(text, ",")) {
    const auto more = parse_time_offsets(item);
    times.insert(times.end(), more.begin(), more.end());
  }
  return times;
}

/// The flags that say what a sample holds of the variables.
void shape_samples(const Arguments& arguments, Field& field) {
  if (arguments.has("steps") && arguments.has("times")) throw UsageError{"give --steps or --times, not both"};
  if (const auto steps = arguments.integer("steps", 1, 1 << 20)) field.times = consecutive_steps(*steps);
  arguments.parse_into(field.times, "times", parse_list_of_times);
  if (arguments.has("times") && field.times.empty()) throw UsageError{"--times: names no time"};
  for (auto& lengths : parse_each(arguments, "accumulate", parse_sum_lengths)) field.accumulate.merge(lengths);
  for (auto& lengths : parse_each(arguments, "average", parse_sum_lengths)) field.average.merge(lengths);
  for (const std::string& list : arguments.all("computed")) {
    for (const std::string& name : split(list, ",")) field.computed.push_back(name);
  }
  field.derived = parse_each(arguments, "derived", parse_derived);
  for (const auto& steps : parse_each(arguments, "transform", parse_transforms))
    field.transform.insert(field.transform.end(), steps.begin(), steps.end());
  if (arguments.has("normalise")) field.transform.emplace_back(Normalise{});
  arguments.parse_into(field.subsample, "subsample", parse_subsample);
  arguments.parse_into(field.dtype, "dtype", parse_dtype);
}

Field field_from(const Arguments& arguments) {
  Field field{.files = arguments.positional()};
  for (const std::string& list : arguments.all("vars")) {
    if (split(list, ",").empty()) throw UsageError{"--vars: names no variable"};
    for (const std::string& name : split(list, ",")) field.vars.push_back({name});
  }
  for (const DimensionSelection& selection : parse_each(arguments, "select", parse_selection))
    field.select[selection.dimension] = selection.selected;
  field.packing = parse_each(arguments, "packing", parse_packing);
  arguments.parse_into(field.dims, "dims", parse_dimension_names);
  arguments.parse_into(field.duplicates, "duplicates", parse_duplicates);
  if (arguments.has("time-from-name")) field.time_from_name = arguments.required("time-from-name");
  for (const std::string& list : arguments.all("samples")) {
    for (const std::string& name : split(list, ",")) field.samples.push_back(name);
  }
  arguments.parse_into(field.runs, "runs", parse_run_choice);
  arguments.parse_into(field.delay, "delay", parse_duration);
  for (auto& spans : parse_each(arguments, "spans", parse_spans)) field.spans.merge(spans);
  for (const std::string& list : arguments.all("static")) {
    for (const std::string& name : split(list, ",")) field.static_vars.push_back(name);
  }
  arguments.parse_into(field.match, "match", parse_match);
  arguments.parse_into(field.calendar, "calendar", parse_stated_calendar);
  shape_samples(arguments, field);
  return field;
}

/// A frozen job, on the files of --files FIELD=FILES.
Job reopened_job(const Arguments& arguments) {
  Job job{.splits = {{.name = "new"}}, .frozen = arguments.positional()[0]};
  if (arguments.has("mix-part")) job.frozen_part = arguments.required("mix-part");
  for (const std::string& text : arguments.all("files")) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos)
      throw UsageError{"--files: name the field first, as in --files 'state=today/*.nc'"};
    const auto is_it = [&](const Field& field) { return field.name == text.substr(0, equals); };
    auto field = std::find_if(job.fields.begin(), job.fields.end(), is_it);
    if (field == job.fields.end()) field = job.fields.insert(field, {.name = text.substr(0, equals)});
    field->files.push_back(text.substr(equals + 1));
  }
  if (job.fields.empty()) throw UsageError{"a frozen job needs new files; add --files FIELD=FILES"};
  return job;
}

enum class SourceKind { data_files, job_file, frozen_job };

SourceKind kind_of_source(const Arguments& arguments) {
  const auto& sources = arguments.positional();
  if (sources.size() != 1) return SourceKind::data_files;
  if (arguments.has("files") || is_frozen(sources[0])) return SourceKind::frozen_job;
  return is_job_file(sources[0]) ? SourceKind::job_file : SourceKind::data_files;
}

Job source_from(const Arguments& arguments) {
  const auto& sources = arguments.positional();
  if (sources.empty()) throw UsageError{"name a job file, or data files"};
  const SourceKind kind = kind_of_source(arguments);
  const bool is_reopened = kind == SourceKind::frozen_job;
  if (arguments.has("files") && !is_reopened) throw UsageError{"--files goes with one frozen job"};
  if (kind == SourceKind::data_files) {
    if (std::any_of(sources.begin(), sources.end(),
                    [](const std::string& path) { return lower(path).ends_with(".toml"); })) {
      throw UsageError{"name either one job file, or only data files"};
    }
    return {.fields = {field_from(arguments)}, .splits = {Split{}}};
  }
  for (const char* flag : kFieldFlags) {
    if (arguments.has(flag))
      throw UsageError{
          fmt::format("--{} shapes the field of plain data files; with a job file, set it in there", flag)};
  }
  return is_reopened ? reopened_job(arguments) : load_job(sources[0]);
}

void override_split(const Arguments& arguments, Split& split) {
  if (arguments.has("time")) split.time = parse_each(arguments, "time", parse_time_range);
  arguments.parse_into(split.every, "every", parse_time_offset);
  arguments.parse_into(split.region, "region", parse_region);
  arguments.parse_into(split.augment, "augment", parse_augment);
  arguments.parse_into(split.shuffle, "shuffle", parse_shuffle);
  for (const DimensionSelection& selection : parse_each(arguments, "members", parse_selection)) {
    std::vector<std::string>& labels = split.select[selection.dimension] = selection.selected.labels();
    for (const double number : selection.selected.numbers()) labels.push_back(fmt::format("{}", number));
  }
}

void refuse_flags_of_split(const Arguments& arguments) {
  for (const char* flag : {"time", "every", "region", "shuffle", "augment", "members"}) {
    if (arguments.has(flag))
      throw UsageError{fmt::format("--{} is for one job; choose a part of the mixture with --mix-part NAME", flag)};
  }
}

}  // namespace

Flags reading_flags(Flags own) {
  return joined(
      std::move(own),
      {
          {"vars", "A,B", "variables (default: all on the main grid)"},
          {"select", "DIM=V,V", "keep only these levels or labels; may be repeated"},
          {"packing", "scale=S,offset=O",
           "in place of what the files say; also missing=V,V, valid=LOW:HIGH and vars=A,B"},
          {"time", "BEGIN,END", "from BEGIN up to, and without, END; either may be empty; may be repeated"},
          {"region", "lat=S:N,lon=W:E", "or y= and x=, in the grid's own coordinates"},
          {"dims", "y=NAME,x=NAME", "name the dimensions where they are not found; also time=NAME or time=none"},
          {"duplicates", "first|last", "which file wins when two hold one time (default: refuse)"},
          {"time-from-name", "PATTERN", "for files without a time: '%Y%m%d_%H', or order"},
          {"calendar", "NAME", "in place of the files' own: standard, noleap, 360_day and so on"},
          {"spans", "VAR=SPAN", "what each value covers: tp=1h, 1d:begin, since:00:00, since:start or as_stored"},
          {"static", "A,B", "variables whose one step holds at all times"},
          {"split", "NAME", "of a job file (default: the first that is not held out)"},
          {"files", "FIELD=FILES", "for a frozen job: a field's new files; may be repeated"},
          {"mix-part", "NAME", "of a mixture: take that part as the job"},
          {"memory", "SIZE", "the host memory budget (default: 1GiB)"},
          {"threads", "N", "default: the cores that this process may use"},
      });
}

Flags sampling_flags(Flags own) {
  return joined(
      reading_flags(std::move(own)),
      {
          {"patch", "ROWSxCOLS|full", "default: 128x128, or what the grid has"},
          {"grid", "resolution=DEGREES", "interpolate onto this grid; or like=FILE; add ,method=nearest"},
          {"align", "N", "patches begin at multiples of this many cells; or ROWSxCOLS"},
          {"samples", "A,B", "dimensions, or {labels} in the paths, that make samples and not channels"},
          {"members", "NAME=V,V", "keep only these sites, or labels of one of --samples; may be repeated"},
          {"runs", "latest", "take forecasts by valid time, from the newest run begun by the anchor"},
          {"delay", "LENGTH", "how long after its start a run may be used (default: 0h)"},
          {"steps", "N", "consecutive steps in a sample (default: 1)"},
          {"times", "LIST", "offsets from the anchor, in place of --steps: -6h,0h or 6h..72h/6h"},
          {"every", "LENGTH", "take anchors only every 6h from midnight, or every 4 steps"},
          {"accumulate", "VAR=LENGTH", "the sum over the span that ends at each time: tp=6h"},
          {"average", "VAR=LENGTH", "the same for a mean"},
          {"match", "HOW", "which steps serve a time: exact (default), nearest, before, linear or span"},
          {"computed", "A,B", "add channels such as anemoi.insolation or area_weight"},
          {"derived", "NAME=EXPRESSION", "a variable made from others: 'speed=hypot(u10, v10)'; may be repeated"},
          {"augment", "HOW", "flip (or flip=x), rotate, and vectors=u10:v10 or vectors=none, between commas"},
          {"transform", "STEP", "such as 'log=1e-5 vars=tp' or difference=0h; repeat it for more, in order"},
          {"normalise", "", "to mean 0 and standard deviation 1, for each channel"},
          {"statistics-steps", "N", "take statistics from this many steps (default: all)"},
          {"subsample", "HOW", "mean:2, stride:2 or points:500"},
          {"dtype", "TYPE", "float32 (default), float16 or bfloat16"},
          {"batch", "N", "default: 16, or what the data allows"},
          {"seed", "N", "default: 0"},
          {"shuffle", "PLAN", "auto (default), spread:N, full, none, or a plan that check has printed"},
          {"disk", "SIZE", "keep up to this much of decoded tiles on local disk (default: none)"},
          {"disk-folder", "DIR", "where to keep them (default: the cache folder)"},
          {"device", "NAME", "auto (default), cpu, cuda or cuda:N"},
          {"epoch", "N", "the epoch to start at (default: 0)"},
          {"rank", "N", "this process's number (default: 0)"},
          {"world", "N", "the number of processes (default: 1)"},
          {"slice", "N/COUNT",
           "only this window of each patch: 0/4 or 0/2x2; --rank and --world then count groups of COUNT"},
      });
}

Flags usable_flags(Flags flags, const Arguments& arguments) {
  const auto is_of_field = [](const Flag& flag) { return std::ranges::count(kFieldFlags, flag.name) > 0; };
  if (kind_of_source(arguments) != SourceKind::data_files) std::erase_if(flags, is_of_field);
  return flags;
}

std::string split_from(const Arguments& arguments, const Job& job) {
  const std::string name = arguments.has("split") ? arguments.required("split") : "";
  return (job.mix.empty() ? job.splits[split_or_default(job, name)] : split_of_mixture(job, name)).name;
}

Job job_from(const Arguments& arguments) {
  Job job = job_or_mixture_from(arguments);
  if (job.mix.empty()) return job;
  throw UsageError{fmt::format("{} is a mixture, and this command takes one job; choose a part, as with --mix-part {}",
                               job.origin.file.string(), job.mix[0].name)};
}

Job job_or_mixture_from(const Arguments& arguments) {
  Job job = source_from(arguments);
  if (arguments.has("mix-part") && !arguments.has("files"))
    job = job_of_part(job, find_part(job, arguments.required("mix-part")));
  if (const auto seed = arguments.integer("seed", 0, std::numeric_limits<Index>::max())) job.seed = *seed;
  if (arguments.has("batch")) job.batch = arguments.integer("batch", 1);
  if (arguments.has("threads")) job.threads = arguments.integer("threads", 1);
  if (const auto steps = arguments.integer("statistics-steps", 1)) job.statistics.steps = steps;
  if (arguments.has("device")) job.device = arguments.required("device");
  arguments.parse_into(job.memory.host_bytes, "memory", parse_size);
  arguments.parse_into(job.disk.size_bytes, "disk", parse_size);
  if (arguments.has("disk-folder")) {
    if (job.disk.size_bytes == 0) throw UsageError{"--disk-folder needs --disk SIZE, which turns the disk pool on"};
    job.disk.folder = std::filesystem::absolute(expand_home(arguments.required("disk-folder")));
  }
  arguments.parse_into(job.slice, "slice", parse_slice);
  arguments.parse_into(job.grid, "grid", parse_stated_grid);
  if (arguments.has("grid") && !job.grid->like.empty() && !job.origin.file.empty() && !is_url(job.grid->like))
    job.grid->like = std::filesystem::absolute(expand_home(job.grid->like));  // Not from the job file's folder.
  arguments.parse_into(job.patch.size, "patch", parse_patch_size);
  arguments.parse_into(job.patch.align, "align", parse_alignment);
  if (job.mix.empty()) {
    override_split(arguments, job.splits[find_split(job, split_from(arguments, job))]);
  } else {
    refuse_flags_of_split(arguments);
  }
  try {
    // The file, if there is one, has passed already. So the flags are at fault, and its lines are beside the point.
    Job from_flags = job;
    from_flags.origin = {};
    validated(std::move(from_flags));
  } catch (const Error& error) {
    throw UsageError{error.what()};
  }
  return job;
}

StreamOptions stream_options_from(const Arguments& arguments) {
  const Index world = arguments.integer("world", 1, 1 << 24).value_or(1);
  return {.rank = arguments.integer("rank", 0, world - 1).value_or(0), .world = world};
}

}  // namespace gridstream::cli
