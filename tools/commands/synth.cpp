#include "writers/synth/synth.hpp"

#include "config/values.hpp"
#include "tools/outputs/print_json.hpp"

namespace gridstream::cli {
namespace {

void run_synth(const Arguments& arguments) {
  if (arguments.positional().size() != 1) throw UsageError{"name one folder to write to"};
  SynthOptions options{.overwrite = arguments.has("overwrite")};
  arguments.parse_into(options.layout, "layout", [](std::string_view text) {
    return parse_choice<SynthOptions::Layout>(text, {"map", "cds", "packed", "flat"});
  });
  std::array grid{options.rows, options.columns};
  arguments.parse_into(grid, "grid", parse_patch_size);
  options.rows = grid[0];
  options.columns = grid[1];
  options.files = arguments.integer("files", 1).value_or(options.files);
  options.steps = arguments.integer("steps", 1).value_or(options.steps);
  options.seed = arguments.integer("seed", 0).value_or(0);

  Json files = Json::array();
  Index bytes = 0;
  for (const auto& path : synthesise(arguments.positional()[0], options, terminal_hooks())) {
    files.push_back(path.string());
    bytes += static_cast<Index>(file_size(path));
  }
  if (arguments.has("json")) return print_json({{"files", files}, {"bytes", bytes}});
  print_line("{}: {} of synthetic data, {}", arguments.positional()[0], count_of(options.files, "file"),
             format_bytes(bytes));
}

}  // namespace

Command synth_command() {
  return {"synth",
          "FOLDER",
          "Write synthetic 0.25 degree files to try things on.",
          {"data", "small --grid 181x360 --files 10 --layout packed"},
          {{"layout", "NAME",
            "map (default: a deflated map to a chunk), cds (deflated boxes), packed (classic int16) or flat"},
           {"files", "N", "default: 2"},
           {"steps", "N", "hours in each file (default: 24)"},
           {"grid", "ROWSxCOLS", "default: 721x1440"},
           {"seed", "N", "default: 0"},
           {"overwrite", "", "replace the files of an earlier run"}},
          run_synth};
}

}  // namespace gridstream::cli
