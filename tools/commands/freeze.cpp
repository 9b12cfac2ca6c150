#include "gridstream/frozen.hpp"
#include "tools/command.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/outputs/print_json.hpp"

namespace gridstream::cli {
namespace {

void run_freeze(const Arguments& arguments) {
  const std::string path = arguments.required("output");
  Job job = job_or_mixture_from(arguments);
  if (!arguments.has("device")) job.device = "cpu";
  freeze(Dataset{job, terminal_hooks()}, path);
  if (arguments.has("json")) return print_json({{"frozen", path}});
  print_line("{}: holds the job, its numbers and its static channels", path);
}

}  // namespace

Command freeze_command() {
  return {"freeze",
          "SOURCE -o FILE.nc",
          "Write all that a trained model needs of its job at inference into one file.",
          {"job.toml -o trained.nc"},
          sampling_flags({{"output", "FILE.nc", "it replaces only a frozen job", "o"}}),
          run_freeze};
}

}  // namespace gridstream::cli
