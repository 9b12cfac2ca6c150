#include "tools/words/files_words.hpp"

#include <algorithm>

#include "tools/command.hpp"
#include "tools/words/list_words.hpp"

namespace gridstream::cli {
namespace {

std::string axis_in_words(const AxisReport& axis) {
  if (!axis.has_coordinates) return axis.name;
  return fmt::format("{} {} to {}", axis.name, number_in_words(axis.first), number_in_words(axis.last));
}

void print_grid(const GridReport& grid) {
  const std::string_view with = grid.has_positions ? "with" : "without";
  if (grid.has_sites) {
    print_line("grid      {} along '{}', {} latitudes and longitudes", count_of(grid.x.size, "site"), grid.x.name,
               with);
  } else if (grid.is_flat) {
    print_line("grid      1 x {}, flat: {}, {} latitudes and longitudes", grid.x.size, axis_in_words(grid.x), with);
  } else {
    print_line("grid      {} x {}, {}{}: {}, {}", grid.y.size, grid.x.size, grid.is_global ? "global " : "", grid.kind,
               axis_in_words(grid.y), axis_in_words(grid.x));
  }
}

std::string time_in_words(Time time, const TimeReport& axis) {
  return axis.calendar ? format_time(time, *axis.calendar) : std::to_string(time);
}

std::string extent_in_words(const TimeReport& time) {
  return fmt::format("{} to {}", time_in_words(time.first, time), time_in_words(time.last, time));
}

void print_time(const TimeReport& time) {
  constexpr Index kGapsShown = 5;
  if (time.is_static) return print_line("time      none");
  if (time.calendar) {
    print_line("time      {}{}, {}, {} calendar", count_of(time.steps, "step"),
               time.spacing.empty() ? "" : " " + time.spacing + " apart", extent_in_words(time), name(*time.calendar));
  } else {
    print_line("time      {}, without dates", count_of(time.steps, "step"));
  }
  for (const TimeReport::Gap& gap : std::span{time.gaps}.first(std::min(time.gap_count, kGapsShown)))
    print_line("gap       between {} and {}", time_in_words(gap.after, time), time_in_words(gap.before, time));
  if (time.gap_count > kGapsShown) print_line("          and {} more", time.gap_count - kGapsShown);
}

void print_own_time(const VariableReport& variable, const TimeReport& field_time) {
  if (const auto& time = variable.time; time && !time->spacing.empty() && time->steps != field_time.steps)
    print_line("            its own steps: {}, {} apart, {}", time->steps, time->spacing, extent_in_words(*time));
  if (const auto& spans = variable.spans) {
    const bool has_name = variable.statistic == Statistic::sum || variable.statistic == Statistic::mean;
    print_line("            spans: {}s over {}, by {} {}", has_name ? name(variable.statistic) : "value", spans->cover,
               spans->source == "job" ? "the" : "its", spans->source);
  } else if (variable.statistic == Statistic::sum) {
    print_line("            spans: sums, over spans that the files do not tell");
  }
}

void print_storage(const std::vector<StorageReport>& ways) {
  for (const StorageReport& way : ways) {
    print_line("            {}{}, {}{}; read path: {}{}", way.is_packed ? "packed " : "", way.type,
               way.chunk ? "chunks of " + sizes_in_words(*way.chunk, " x ") : "contiguous",
               way.codecs.empty() ? "" : ", " + join(way.codecs, " + "), way.read_path,
               ways.size() > 1 ? " (" + count_of(way.files, "file") + ")" : "");
  }
}

void print_variable(const VariableReport& variable, const TimeReport& field_time) {
  constexpr Index kPositionsShown = 12;
  print_line("variable  {} {}", with_units(variable.name, variable.units), variable.long_name);
  for (const auto* axes : {&variable.dimensions, &variable.scalars}) {
    for (const ChannelAxis& axis : *axes) print_line("            {}", positions_in_words(axis, kPositionsShown));
  }
  if (!variable.parameter.empty()) print_line("            by its numbers: {}", variable.parameter);
  if (variable.kind == "class") print_line("            classes, which are never blended");
  if (variable.kind.starts_with("along_")) {
    print_line("            a vector's part along the grid's {} axis, not {}", variable.kind.back(),
               variable.kind == "along_x" ? "eastward" : "northward");
  }
  print_own_time(variable, field_time);
  if (!variable.has_grid) print_line("            a series with no grid");
  if (!variable.packing_rules.empty()) print_line("            values by {}", variable.packing_rules);
  print_storage(variable.storage);
}

}  // namespace

void print_files(const FieldFilesReport& field) {
  if (!field.computed.empty()) print_line("computed  {}", join(field.computed, ", "));
  if (field.variables.empty()) return;
  print_line("files     {}, {}{}", field.files, field.size_bytes ? format_bytes(*field.size_bytes) + ", " : "",
             join(field.formats, " and "));
  print_grid(field.grid);
  print_time(field.time);
  if (const auto& runs = field.runs) {
    print_line("runs      {}, begun from {} to {}, with leads up to {}", runs->count,
               format_time(runs->first, runs->calendar), format_time(runs->last, runs->calendar),
               format_duration(runs->longest_lead_microseconds));
  }
  if (!field.members.labels.empty()) print_line("members   {}", members_in_words(field.members));
  for (const VariableReport& variable : field.variables) print_variable(variable, field.time);
  for (const Derived& derived : field.derived) print_line("derived   {} = {}", derived.name, derived.expression);
  for (const OtherVariableReport& other : field.other_variables)
    print_line("not read  {}: {}", other.name, other.grid.empty() ? other.problem : "on a grid of " + other.grid);
}

}  // namespace gridstream::cli
