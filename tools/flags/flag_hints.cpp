#include "tools/flags/flag_hints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace gridstream::cli {
namespace {

struct FlagOfKey {
  std::string_view key;  ///< Of a job, or an option of the API.
  std::string_view flag;
  /// The command that has the flag, if other commands can meet a message that names the key.
  std::string_view command;
};

constexpr std::array kFlagsOfKeys{
    FlagOfKey{"memory.host", "memory"},
    FlagOfKey{"disk.size", "disk"},
    FlagOfKey{"disk.folder", "disk-folder"},
    FlagOfKey{"statistics.steps", "statistics-steps"},
    FlagOfKey{"patch.size", "patch"},
    FlagOfKey{"device", "device"},
    FlagOfKey{"shuffle", "shuffle"},
    FlagOfKey{"vars", "vars"},
    FlagOfKey{"dims", "dims"},
    FlagOfKey{"packing", "packing"},
    FlagOfKey{"duplicates", "duplicates"},
    FlagOfKey{"time_from_name", "time-from-name"},
    FlagOfKey{"calendar", "calendar"},
    FlagOfKey{"samples", "samples"},
    FlagOfKey{"runs", "runs"},
    FlagOfKey{"times", "steps"},
    FlagOfKey{"times", "times"},
    FlagOfKey{"spans", "spans"},
    FlagOfKey{"static", "static"},
    FlagOfKey{"accumulate", "accumulate"},
    FlagOfKey{"average", "average"},
    FlagOfKey{"match", "match"},
    FlagOfKey{"mode = \"append\"", "append", "convert"},
    FlagOfKey{"mode = \"overwrite\"", "overwrite", "convert"},
    FlagOfKey{"overwrite", "overwrite"},
    FlagOfKey{"tile", "tile"},
    FlagOfKey{"codec", "codec"},
    FlagOfKey{"unpack", "unpack"},
};

/// Messages write a key that is also a plain word as `vars`, or with a value, as in vars = ["t2m"].
bool names_key(std::string_view message, std::string_view key) {
  const auto holds = [&](std::string_view text) { return message.find(text) != std::string_view::npos; };
  const bool is_plain_word = key.find_first_of("._ ") == std::string_view::npos;
  return is_plain_word ? holds(fmt::format("`{}`", key)) || holds(fmt::format(" {} = ", key)) : holds(key);
}

}  // namespace

std::string with_flag_hints(std::string_view message, const Flags& usable) {
  std::vector<std::string> hints;
  for (const FlagOfKey& row : kFlagsOfKeys) {
    if (!names_key(message, row.key)) continue;
    if (const auto flag = std::ranges::find(usable, row.flag, &Flag::name); flag != usable.end()) {
      hints.push_back(fmt::format("--{}{}{}", flag->name, flag->value.empty() ? "" : " ", flag->value));
    } else if (!row.command.empty()) {
      hints.push_back(fmt::format("{} --{}", row.command, row.flag));
    }
  }
  if (hints.empty()) return std::string{message};
  return fmt::format("{} (on the command line: {})", message, join(hints, ", "));
}

}  // namespace gridstream::cli
