#include "tools/words/frozen_words.hpp"

#include <utility>

#include "core/text.hpp"
#include "tools/command.hpp"
#include "tools/words/report.hpp"

namespace gridstream::cli {
namespace {

void print_frozen_variable(const Json& variable) {
  const std::string source = variable["source"];
  const std::string units = variable["units"];
  const std::string name = plain(variable["name"]) + (units.empty() ? "" : " [" + units + "]");
  if (source == "computed") return print_line("computed  {}", name);
  if (source == "derived") return print_line("derived   {} = {}", name, plain(variable["stored"]));
  const std::string use = variable["in_batches"] ? "" : ", for expressions only";
  if (source == "frozen_file") return print_line("holds     {}, static{}", name, use);
  const Json& span = variable["span"];
  print_line("expects   {}, stored as {}{}{}", name, plain(variable["stored"]),
             span["kind"] == "untold" ? "" : ", " + plain(span["in_words"]), use);
  for (const char* kind : {"axes", "scalars"}) {
    for (const Json& axis : variable[kind]) {
      if (std::string_view{kind} == "scalars" && !axis["vertical"]) continue;
      const std::string axis_units = axis["units"];
      print_line("            {}: {}{}", plain(axis["name"]),
                 abridge(plain_items(axis[axis["labels"].empty() ? "values" : "labels"]), 40),
                 axis_units.empty() ? "" : " [" + axis_units + "]");
    }
  }
}

void print_frozen_field(const Json& field) {
  print("\n");
  print_line("field     {}", plain(field["name"]));
  if (const Json& grid = field["grid"]; !plain(grid["extent"]).empty()) {
    print_line("grid      {} x {}, {}: {}", plain(grid["rows"]), plain(grid["columns"]), plain(grid["kind"]),
               plain(grid["extent"]));
  }
  if (const Json& step = field["step"]; step["microseconds"] > 0) {
    print_line("step      {}",
               step["months"] > 0 ? count_of(step["months"], "month") : format_duration(step["microseconds"]));
  }
  for (const Json& variable : field["variables"]) print_frozen_variable(variable);
  if (field.contains("climatology"))
    print_line("holds     a climatology of {}", count_of(std::ssize(field["climatology"]["periods"]), "period"));
}

}  // namespace

void print_frozen(const Json& report) {
  print_line("frozen    version {}", plain(report["frozen_version"]));
  for (const Json& job : report["jobs"]) {
    if (const std::string part = job["part"]; !part.empty()) {
      print("\n");
      print_line("part      {}", part);
    }
    const char* heading = "job";
    for (const std::string& line : split(plain(job["job"]), "\n"))
      print_line("{:<9} {}", std::exchange(heading, ""), line);
    for (const Json& field : job["fields"]) print_frozen_field(field);
  }
}

}  // namespace gridstream::cli
