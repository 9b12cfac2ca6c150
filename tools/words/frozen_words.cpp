#include "tools/words/frozen_words.hpp"

#include <utility>

#include "core/text.hpp"
#include "loader/frozen/record.hpp"
#include "tools/command.hpp"
#include "tools/words/list_words.hpp"

namespace gridstream::cli {
namespace {

void print_frozen_variable(const FrozenVariable& variable) {
  using Source = FrozenVariable::Source;
  constexpr Index kPositionsShown = 40;
  const std::string name = with_units(variable.name, variable.units);
  if (variable.source == Source::computed) return print_line("computed  {}", name);
  if (variable.source == Source::derived) return print_line("derived   {} = {}", name, variable.stored);
  const std::string_view use = variable.is_given ? "" : ", for expressions only";
  if (variable.source == Source::frozen_file) return print_line("holds     {}, static{}", name, use);
  print_line("expects   {}, stored as {}{}{}", name, variable.stored,
             variable.span.kind == FrozenSpan::Kind::untold ? "" : ", " + format_span(variable.span), use);
  for (const ChannelAxis& axis : variable.axes) print_line("            {}", positions_in_words(axis, kPositionsShown));
  for (const ChannelAxis& scalar : variable.scalars) {
    if (scalar.is_vertical) print_line("            {}", positions_in_words(scalar, kPositionsShown));
  }
}

void print_frozen_field(const FrozenField& field) {
  print("\n");
  print_line("field     {}", field.name);
  if (const FrozenGrid& grid = field.grid; !grid.extent.empty())
    print_line("grid      {} x {}, {}: {}", grid.rows, grid.columns, grid.kind, grid.extent);
  if (const FrozenStep& step = field.step; step.length > 0)
    print_line("step      {}", step.months > 0 ? count_of(step.months, "month") : format_duration(step.length));
  for (const FrozenVariable& variable : field.variables) print_frozen_variable(variable);
  if (field.climatology)
    print_line("holds     a climatology of {}", count_of(std::ssize(field.climatology->periods), "period"));
}

}  // namespace

void print_frozen(const FrozenReport& report) {
  print_line("frozen    version {}", report.version);
  for (const FrozenRecord& record : report.jobs) {
    if (!record.part.empty()) {
      print("\n");
      print_line("part      {}", record.part);
    }
    const char* heading = "job";
    for (const std::string& line : split(record.job, "\n")) print_line("{:<9} {}", std::exchange(heading, ""), line);
    for (const FrozenField& field : record.fields) print_frozen_field(field);
  }
}

}  // namespace gridstream::cli
