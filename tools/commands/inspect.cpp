#include "core/threads/reporter.hpp"
#include "gridstream/frozen.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/words/frozen_words.hpp"
#include "tools/words/report.hpp"
#include "tools/words/starter_job.hpp"

namespace gridstream::cli {
namespace {

std::string axis_text(const Json& axis) {
  if (!axis["has_coordinates"]) return plain(axis["name"]);
  return fmt::format("{} {} to {}", plain(axis["name"]), plain(axis["first"]), plain(axis["last"]));
}

void print_time(const Json& time) {
  constexpr std::size_t kGapsShown = 5;
  if (time["static"]) return print_line("time      none");
  if (time["calendar"].is_null()) {
    print_line("time      {}, without dates", count_of(time["steps"], "step"));
  } else {
    print_line("time      {}{}, {} to {}, {} calendar", count_of(time["steps"], "step"),
               time["spacing"].is_null() ? "" : " " + plain(time["spacing"]) + " apart", plain(time["first"]),
               plain(time["last"]), plain(time["calendar"]));
  }
  const std::size_t gaps = time["gap_count"];
  for (std::size_t i = 0; i < std::min(gaps, kGapsShown); ++i)
    print_line("gap       between {} and {}", plain(time["gaps"][i]["after"]), plain(time["gaps"][i]["before"]));
  if (gaps > kGapsShown) print_line("          and {} more", gaps - kGapsShown);
}

void print_channel_axis(const Json& axis) {
  const std::string units = axis["units"];
  print_line("            {}: {}{}", plain(axis["name"]),
             abridge(plain_items(axis[axis["labels"].is_null() ? "values" : "labels"])),
             units.empty() ? "" : " [" + units + "]");
}

void print_own_time(const Json& variable, const Json& field_time) {
  const Json& time = variable["time"];
  if (!time.is_null() && !time["spacing"].is_null() && time["steps"] != field_time["steps"]) {
    print_line("            its own steps: {}, {} apart, {} to {}", plain(time["steps"]), plain(time["spacing"]),
               plain(time["first"]), plain(time["last"]));
  }
  const std::string statistic = variable["statistic"];
  const Json& spans = variable["spans"];
  const std::string what = statistic == "sum" || statistic == "mean" ? statistic + "s" : "values";
  if (!spans.is_null()) {
    const std::string source = spans["source"];
    print_line("            spans: {} over {}, by {}", what, plain(spans["cover"]),
               source == "job" ? "the job" : "its " + source);
  } else if (statistic == "sum") {
    print_line("            spans: sums, over spans that the files do not tell");
  }
  if (!variable["has_grid"]) print_line("            a series with no grid");
}

void print_variable(const Json& variable, const Json& field_time) {
  const std::string units = variable["units"];
  print_line("variable  {}{} {}", plain(variable["name"]), units.empty() ? "" : " [" + units + "]",
             plain(variable["long_name"]));
  for (const char* kind : {"dimensions", "scalars"}) {
    for (const Json& axis : variable[kind]) print_channel_axis(axis);
  }
  if (!variable["parameter"].is_null()) print_line("            by its numbers: {}", plain(variable["parameter"]));
  const std::string meaning = variable["kind"];
  if (meaning == "class") print_line("            classes, which are never blended");
  if (meaning.starts_with("along_"))
    print_line("            a vector's part along the grid's {} axis, not {}", meaning.back(),
               meaning == "along_x" ? "eastward" : "northward");
  print_own_time(variable, field_time);
  if (const std::string rules = variable["packing_rules"]; !rules.empty())
    print_line("            values by {}", rules);
  for (const Json& way : variable["storage"]) {
    print_line("            {}{}, {}{}; read path: {}{}", way["packed"] ? "packed " : "", plain(way["type"]),
               way["chunks"].is_null() ? "contiguous" : "chunks of " + plain(way["chunks"], " x "),
               way["codecs"].empty() ? "" : ", " + plain(way["codecs"], " + "), plain(way["read_path"]),
               variable["storage"].size() > 1 ? " (" + count_of(way["files"], "file") + ")" : "");
  }
}

void print_field(const Json& field) {
  if (!field["computed"].empty()) print_line("computed  {}", plain(field["computed"], ", "));
  if (field["variables"].empty()) return;
  const Json& grid = field["grid"];
  const std::string size = field["bytes"].is_null() ? "" : format_bytes(field["bytes"]) + ", ";
  print_line("files     {}, {}{}", plain(field["files"]), size, plain(field["formats"], " and "));
  if (grid.contains("sites")) {
    print_line("grid      {} along '{}', {} latitudes and longitudes", count_of(grid["sites"], "site"),
               plain(grid["x"]["name"]), grid["has_positions"] ? "with" : "without");
  } else if (grid["kind"] == "flat") {
    print_line("grid      1 x {}, flat: {}, {} latitudes and longitudes", plain(grid["x"]["size"]),
               axis_text(grid["x"]), grid["has_positions"] ? "with" : "without");
  } else {
    print_line("grid      {} x {}, {}{}: {}, {}", plain(grid["y"]["size"]), plain(grid["x"]["size"]),
               grid["global"] ? "global " : "", plain(grid["kind"]), axis_text(grid["y"]), axis_text(grid["x"]));
  }
  print_time(field["time"]);
  if (const Json& runs = field["runs"]; !runs.is_null()) {
    print_line("runs      {}, begun from {} to {}, with leads up to {}", plain(runs["count"]), plain(runs["first"]),
               plain(runs["last"]), plain(runs["longest_lead"]));
  }
  if (!field["members"].empty()) print_line("members   {}", members_in_words(field["members"]));
  for (const Json& variable : field["variables"]) print_variable(variable, field["time"]);
  for (const Json& derived : field["derived"])
    print_line("derived   {} = {}", plain(derived["name"]), plain(derived["expression"]));
  for (const Json& other : field["other_variables"]) {
    print_line("not read  {}: {}", plain(other["name"]),
               other["grid"].is_null() ? plain(other["problem"]) : "on a grid of " + plain(other["grid"]));
  }
}

void print_starter_job(const Arguments& arguments, const Job& job, const Json& report) {
  std::vector<std::string> left_out;
  for (const Flag& flag : sampling_flags({})) {
    if (arguments.has(flag.name) && !is_in_starter_job(flag.name)) left_out.push_back("--" + flag.name);
  }
  if (!left_out.empty())
    Reporter{terminal_hooks()}.note(fmt::format("the job leaves out {}; write that in its file", join(left_out, ", ")));
  print(starter_job(job.fields[0], report["fields"][0]));
}

void run_inspect(const Arguments& arguments) {
  if (const auto& sources = arguments.positional();
      sources.size() == 1 && !arguments.has("files") && is_frozen(sources[0])) {
    const Json report = Json::parse(inspect_frozen(sources[0], terminal_hooks()));
    return arguments.has("json") ? print_json(report) : print_frozen(report);
  }
  const Job job = job_from(arguments);
  if (arguments.has("job") && (arguments.has("json") || !job.origin.file.empty()))
    throw UsageError{"--job turns data files into a job file, and has no JSON form"};
  const Json report = Json::parse(inspect(job, terminal_hooks()));
  if (arguments.has("job")) return print_starter_job(arguments, job, report);
  if (arguments.has("json")) return print_json(report);
  for (const Json& field : report["fields"]) {
    if (&field != &report["fields"][0]) print("\n");
    if (!job.origin.file.empty()) print_line("field     {}", plain(field["name"]));
    print_field(field);
  }
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "SOURCE",
          "Show the variables, grid, times, gaps and storage of the data, or what a frozen job expects.",
          {"data/*.nc", "data/*.nc --job > job.toml"},
          sampling_flags({{"job", "", "print a job file to start from"}}),
          run_inspect};
}

}  // namespace gridstream::cli
