#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>

#include "tools/command.hpp"
#include "tools/flags/flag_hints.hpp"
#include "tools/flags/job_flags.hpp"

namespace gridstream::cli {
namespace {

enum ExitStatus : int { kSuccess = 0, kFailure = 1, kWrongUsage = 2, kSignalBase = 128 };

std::atomic<int> caught_signal = 0;

/// Those that messages may point to. They are set once, before the command runs.
Flags flags_of_command;

void print_message(std::string_view message) { std::fputs(fmt::format("gridstream: {}\n", message).c_str(), stderr); }

/// The first signal lets the command clean up; a second one ends the process at once.
void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int number) { caught_signal = number; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then an error like a full disk.
}

void print_overview(const std::vector<Command>& commands) {
  print(
      "gridstream streams patches of NetCDF, HDF5, Zarr and GRIB files to training loops, within a memory budget.\n\n"
      "Usage: gridstream COMMAND [SOURCE] [FLAGS]\n"
      "SOURCE is a job file (*.toml), or data files, globs, folders and Zarr stores.\n\nCommands:\n");
  for (const Command& command : commands) print_line("  {:<8} {}", command.name, command.summary);
  print(
      "\nExamples:\n  gridstream synth data\n  gridstream inspect data/*.nc\n  gridstream bench data/*.nc\n\n"
      "gridstream COMMAND --help shows a command's flags; gridstream --version, the version.\n");
}

void print_help(const Command& command) {
  print_line("Usage: gridstream {} {} [FLAGS]", command.name, command.operands);
  print(command.summary + "\n\nFlags:\n");
  for (const Flag& flag : command.flags) {
    print_line("  {:<28} {}",
               fmt::format("{}--{} {}", flag.letter.empty() ? "" : "-" + flag.letter + ", ", flag.name, flag.value),
               flag.help);
  }
  print("\nExamples:\n");
  for (const std::string& example : command.examples) print_line("  gridstream {} {}", command.name, example);
}

void run(std::vector<std::string> words, std::string& help_hint) {
  std::vector<Command> commands{inspect_command(), bench_command(),  check_command(),  stats_command(),
                                read_command(),    sample_command(), freeze_command(), convert_command(),
                                disk_command(),    synth_command()};
  if (words.empty()) throw UsageError{"name a command"};
  if (words[0] == "--version") return print_line("gridstream {}", GRIDSTREAM_VERSION);
  if (words[0] == "help" && words.size() == 2) words = {words[1], "--help"};
  if (is_one_of(words[0], {"--help", "-h", "help"})) return print_overview(commands);

  const auto command =
      std::find_if(commands.begin(), commands.end(), [&](const Command& c) { return c.name == words[0]; });
  if (command == commands.end()) {
    std::vector<std::string> names;
    names.reserve(commands.size());
    for (const Command& known : commands) names.push_back(known.name);
    throw UsageError{fmt::format("there is no command '{}'; {}", words[0], suggest(words[0], names))};
  }
  help_hint = fmt::format("gridstream {} --help", command->name);
  command->flags.push_back({"json", "", "print the result as JSON"});
  command->flags.push_back({"help", "", "show this", "h"});
  const Arguments arguments{command->flags, {words.begin() + 1, words.end()}};
  if (arguments.has("help")) return print_help(*command);
  flags_of_command = usable_flags(command->flags, arguments);
  command->run(arguments);
}

int report(std::string_view message, int status) {
  const Error shown{ErrorCode::misuse, message};  // It escapes the text, and leaves out the secrets of URLs.
  print_message(shown.what());
  return status;
}

}  // namespace

Hooks terminal_hooks() {
  return {.note = [](std::string_view message) { print_message(with_flag_hints(message, flags_of_command)); },
          .interrupted = [] { return caught_signal != 0; }};
}

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

}  // namespace gridstream::cli

int main(int argc, char** argv) {
  using namespace gridstream::cli;
  catch_signals();
  std::string help_hint = "gridstream --help";
  try {
    run({argv + 1, argv + argc}, help_hint);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      return report("error: cannot write the result to stdout", kFailure);
    return kSuccess;
  } catch (const UsageError& error) {
    return report(fmt::format("{} (see {})", error.what(), help_hint), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return report("error: the system is out of memory; lower --memory", kFailure);
  } catch (const std::exception& error) {
    return caught_signal != 0 ? report("interrupted", kSignalBase + caught_signal)
                              : report("error: " + with_flag_hints(error.what(), flags_of_command), kFailure);
  }
}
