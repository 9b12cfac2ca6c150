#pragma once

#include <fmt/format.h>

#include "core/text.hpp"
#include "gridstream/hooks.hpp"
#include "tools/flags/arguments.hpp"

namespace gridstream::cli {

struct Command {
  std::string name;
  std::string operands;
  std::string summary;
  std::vector<std::string> examples;
  Flags flags;  ///< Besides --json and --help.
  void (*run)(const Arguments&);
};

Command bench_command();
Command check_command();
Command convert_command();
Command disk_command();
Command freeze_command();
Command inspect_command();
Command read_command();
Command sample_command();
Command stats_command();
Command synth_command();

/// Notes and progress to stderr; Ctrl-C interrupts.
Hooks terminal_hooks();

/// To stdout, as it is.
void print(std::string_view text);

/// One line to stdout. It may hold text from files.
template <class... Args>
void print_line(fmt::format_string<const Args&...> text, const Args&... args) {
  print(printable(fmt::format(text, args...)) + "\n");
}

}  // namespace gridstream::cli
