#include "tools/words/starter_job.hpp"

#include <algorithm>

#include "config/packing.hpp"
#include "config/spans.hpp"
#include "core/fail.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "gridstream/reader.hpp"
#include "readers/catalogue/paths.hpp"
#include "storage/storage.hpp"
#include "tools/words/starter_budget.hpp"

namespace gridstream::cli {
namespace {

/// A TOML string.
std::string in_quotes(std::string_view text) {
  std::string out = "\"";
  for (std::string_view rest = text; !rest.empty();) {
    const int length = utf8_length(rest);
    if (length == 0) fail(ErrorCode::unsupported, "{}: is not UTF-8, which a job file must be; rename it", text);
    const std::string_view letter = rest.substr(0, length);
    if (printable(letter) != letter) {
      out += fmt::format("\\u{:04x}", static_cast<unsigned char>(letter.back()));
    } else {
      out.append(letter == "\"" || letter == "\\" ? "\\" : "").append(letter);
    }
    rest.remove_prefix(length);
  }
  return out + "\"";
}

std::string list_of(const std::vector<std::string>& items) {
  std::vector<std::string> quoted;
  quoted.reserve(items.size());
  for (const std::string& item : items) quoted.push_back(in_quotes(item));
  const std::string line = "[" + join(quoted, ", ") + "]";
  return line.size() <= 100 ? line : "[\n  " + join(quoted, ",\n  ") + ",\n]";
}

/// The glob that the shell probably expanded, if one names exactly these files.
std::string files_value(std::vector<std::string> files) {
  for (std::string& file : files) file = Location::of(file).shown;  // Without the secrets of URLs.
  if (files.size() == 1) return in_quotes(files[0]);
  const std::filesystem::path first{files[0]};
  std::string prefix = files[0];
  for (const std::string& file : files)
    prefix.erase(std::mismatch(prefix.begin(), prefix.end(), file.begin(), file.end()).first, prefix.end());
  for (const std::string& start : {(first.parent_path() / "").string(), prefix}) {
    const std::string pattern = start + "*" + first.extension().string();
    try {
      if (find_files({pattern}, {}) == find_files(files, {})) return in_quotes(pattern);
    } catch (const Error&) {
      continue;
    }
  }
  return list_of(files);
}

/// The field's own `spans`, and what the files leave open.
std::string spans_lines(const Field& field, const FieldFilesReport& found) {
  std::vector<std::string> stated;
  std::vector<std::string> unknown;
  std::vector<std::string> lengths;  // Running totals are of no use to a model as they are.
  bool lengths_differ = false;
  for (const VariableReport& variable : found.variables) {
    const std::string name = in_quotes(variable.stored_name);
    const bool is_sum = variable.statistic == Statistic::sum;
    if (const StatedSpan* span = span_for(field, variable.name)) {
      stated.push_back(fmt::format("{} = {}", name, span_in_toml(*span)));
      if (span->kind == StatedSpan::Kind::since && is_sum && !found.time.spacing.empty())
        lengths.push_back(name + " = 1");
    } else if (variable.spans && !variable.spans->have_one_length) {
      stated.push_back(name + " = \"as_stored\"");
      lengths_differ = true;
    } else if (!variable.spans && is_sum) {
      unknown.push_back(name + " = \"1h\"");
    }
  }
  std::string text;
  if (lengths_differ)
    text += "# \"as_stored\" lets spans of different lengths share a channel; accumulate or average give them one.\n";
  if (!stated.empty()) text += fmt::format("spans = {{ {} }}\n", join(stated, ", "));
  if (!lengths.empty()) text += fmt::format("accumulate = {{ {} }}\n", join(lengths, ", "));
  if (unknown.empty()) return text;
  return text +
         fmt::format(
             R"(# The files do not say what each sum covers, which accumulate needs: "1h" in ERA5, {{ since = "00:00" }} in ERA5-Land.
# spans = {{ {} }}
)",
             join(unknown, ", "));
}

std::string field_section(const Field& field, const FieldFilesReport& found) {
  std::vector<std::string> names;
  names.reserve(found.variables.size());
  for (const VariableReport& variable : found.variables) names.push_back(variable.stored_name);
  std::string text = fmt::format("[field.data]\nfiles = {}\nvars = {}\n", files_value(field.files), list_of(names));
  std::vector<std::string> selections;
  for (const auto& [dimension, selected] : field.select) {
    const std::string kept = selected.labels().empty() ? Json(selected.numbers()).dump() : list_of(selected.labels());
    selections.push_back(fmt::format("{} = {}", in_quotes(dimension), kept));
  }
  if (!selections.empty()) text += fmt::format("select = {{ {} }}\n", join(selections, ", "));
  std::vector<std::string> packing;
  packing.reserve(field.packing.size());
  for (const StatedPacking& entry : field.packing) packing.push_back(format_packing(entry));
  if (!packing.empty()) text += fmt::format("packing = {}\n", list_of(packing));
  std::vector<std::string> dimensions;
  for (const auto& [role, name] : {std::pair{"time", field.dims.time}, {"y", field.dims.y}, {"x", field.dims.x}}) {
    if (!name.empty()) dimensions.push_back(fmt::format("{} = {}", role, in_quotes(name)));
  }
  if (!dimensions.empty()) text += fmt::format("dims = {{ {} }}\n", join(dimensions, ", "));
  if (field.duplicates != Duplicates::refuse)
    text += fmt::format("duplicates = \"{}\"\n", field.duplicates == Duplicates::first ? "first" : "last");
  if (!field.time_from_name.empty()) text += fmt::format("time_from_name = {}\n", in_quotes(field.time_from_name));
  if (!field.samples.empty()) text += fmt::format("samples = {}\n", list_of(field.samples));
  if (field.runs == RunChoice::latest)
    text += fmt::format("runs = \"latest\"\ndelay = \"{}\"\n", format_duration(field.delay.count()));
  if (field.calendar) text += fmt::format("calendar = \"{}\"\n", name(*field.calendar));
  if (!field.static_vars.empty()) text += fmt::format("static = {}\n", list_of(field.static_vars));
  if (field.match) text += fmt::format("match = \"{}\"\n", format_match(*field.match));
  text += spans_lines(field, found);
  if (!found.time.is_static) text += "times = [0]  # steps from the anchor, or durations: [\"-6h\", \"0h\"]\n";
  return text + "transform = [{ normalise = \"mean_std\" }, { fill = 0 }]\n";
}

/// The last fifth of the steps is held out, if there are enough.
Index count_training_steps(Index steps) {
  constexpr Index kLeastSteps = 10;
  return steps < kLeastSteps ? steps : steps - steps / 5;
}

std::string split_sections(const Reader& reader, const FieldFilesReport& found) {
  // A reader has a time once for each member and each run.
  std::vector<Time> times = reader.times();
  std::sort(times.begin(), times.end());
  times.erase(std::unique(times.begin(), times.end()), times.end());
  const Index members = std::max<Index>(std::ssize(found.members.labels), 1);
  const Index steps = times.empty() ? reader.shape()[0] / members : std::ssize(times);
  const Index first_held_out = count_training_steps(steps);
  if (first_held_out == steps) return "[split.train]\n";
  const std::string cut =
      in_quotes(times.empty() ? std::to_string(first_held_out) : format_time(times[first_held_out], reader.calendar()));
  return fmt::format(R"([split.train]
time = ["", {0}]  # up to, and without; "" is open

[split.val]
time = [{0}, ""]
order = "tiles"
)",
                     cut);
}

/// Empty unless exact statistics would take minutes.
std::string statistics_section(const Reader& reader) {
  constexpr Index kQuickPassBytes = 16 * kGiB;
  constexpr Index kQuickPassSteps = 20'000;
  constexpr Index kLeastSampled = 200;
  constexpr Index kMostSampled = 2000;
  const auto [all_steps, channels, rows, columns] = reader.shape();
  const Index steps = count_training_steps(all_steps);
  const Index quick_steps = kQuickPassBytes / product({channels, rows, columns, Index{sizeof(float)}});
  const Index sampled = std::clamp(quick_steps / 100 * 100, kLeastSampled, kMostSampled);
  if (steps <= std::min(quick_steps, kQuickPassSteps) || steps < 2 * sampled) return {};
  return fmt::format("\n[statistics]\nsteps = {}  # of {}, spread over seasons and hours; remove it for exact ones\n",
                     sampled, steps);
}

std::string patch_section(const Reader& reader, const FieldFilesReport& found) {
  constexpr Index kPatch = 128;
  if (found.grid.is_flat) return "[patch]\nsize = \"full\"  # or [1, CELLS]\n";
  std::string text = fmt::format("[patch]\nsize = [{}, {}]  # rows, columns; or \"full\"\n",
                                 std::min(kPatch, reader.shape()[2]), std::min(kPatch, reader.shape()[3]));
  if (found.grid.is_global) text += "wrap = true  # patches may cross the seam\n";
  return text;
}

}  // namespace

bool is_in_starter_job(std::string_view flag) {
  return is_one_of(flag, {"vars", "select", "packing", "dims", "duplicates", "time-from-name", "samples", "runs",
                          "delay", "calendar", "static", "match", "spans"});
}

std::string starter_job(const Field& field, const FieldFilesReport& found) {
  const Job just_the_field{.memory = {.host_bytes = kHuge / 2}, .fields = {field}};
  const Reader reader{just_the_field, {}, {}, {.note = [](std::string_view /*said already*/) {}}};
  const std::string settings = R"(# Paths are relative to this file. `gridstream check` shows what it loads.
seed = 0
# batch = 16
memory = { host = "1GiB" }
)";
  const std::string sections = fmt::format("\n{}\n{}\n{}{}", patch_section(reader, found), field_section(field, found),
                                           split_sections(reader, found), statistics_section(reader));
  return settings + budget_comment(settings + sections) + sections;
}

}  // namespace gridstream::cli
