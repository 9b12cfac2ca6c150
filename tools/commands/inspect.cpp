#include "core/threads/reporter.hpp"
#include "gridstream/frozen.hpp"
#include "tools/command.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/words/files_words.hpp"
#include "tools/words/frozen_words.hpp"
#include "tools/words/starter_job.hpp"

namespace gridstream::cli {
namespace {

void print_starter_job(const Arguments& arguments, const Job& job, const FilesReport& report) {
  std::vector<std::string> left_out;
  for (const Flag& flag : sampling_flags({})) {
    if (arguments.has(flag.name) && !is_in_starter_job(flag.name)) left_out.push_back("--" + flag.name);
  }
  if (!left_out.empty())
    Reporter{terminal_hooks()}.note(fmt::format("the job leaves out {}; write that in its file", join(left_out, ", ")));
  print(starter_job(job.fields[0], report.fields[0]));
}

void run_inspect(const Arguments& arguments) {
  if (const auto& sources = arguments.positional();
      sources.size() == 1 && !arguments.has("files") && is_frozen(sources[0])) {
    const FrozenReport report = inspect_frozen(sources[0], terminal_hooks());
    return arguments.has("json") ? print(to_json(report) + "\n") : print_frozen(report);
  }
  const Job job = job_from(arguments);
  if (arguments.has("job") && (arguments.has("json") || !job.origin.file.empty()))
    throw UsageError{"--job turns data files into a job file, and has no JSON form"};
  const FilesReport report = inspect(job, terminal_hooks());
  if (arguments.has("job")) return print_starter_job(arguments, job, report);
  if (arguments.has("json")) return print(to_json(report) + "\n");
  for (const FieldFilesReport& field : report.fields) {
    if (&field != report.fields.data()) print("\n");
    if (!job.origin.file.empty()) print_line("field     {}", field.name);
    print_files(field);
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
