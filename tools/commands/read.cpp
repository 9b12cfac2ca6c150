#include <utility>

#include "core/json.hpp"
#include "core/threads/reporter.hpp"
#include "tools/command.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/outputs/npy.hpp"
#include "tools/words/list_words.hpp"

namespace gridstream::cli {
namespace {

/// It is printed piece by piece: as one document, a long series' times or a flat grid's positions would not fit the
/// budget.
void print_report(const Reader& reader) {
  constexpr Index kPieceBytes = 64 * kKiB;
  const Reporter reporter{terminal_hooks()};
  const std::vector<Time> times = reader.times();
  const auto member = [](std::string_view key, const Json& value) {
    return fmt::format("  \"{}\": {}", key, to_text(value, -1));
  };
  std::string text = fmt::format(
      "{{\n{},\n{},\n{},\n  \"times\": {}", member("shape", reader.shape()), member("channels", reader.channels()),
      member("calendar", times.empty() ? Json() : Json(name(reader.calendar()))), times.empty() ? "null" : "[");
  for (std::size_t i = 0; i < times.size(); ++i) {
    text +=
        fmt::format("\n    \"{}\"{}", format_time(times[i], reader.calendar()), i + 1 < times.size() ? "," : "\n  ]");
    if (std::ssize(text) >= kPieceBytes) print(std::exchange(text, {}));
  }
  print(text);
  for (const auto& [key, values] : {std::pair{"y", reader.y()}, {"x", reader.x()}}) {
    constexpr std::size_t kValuesInPiece = 4096;
    print(fmt::format(",\n  \"{}\": [", key));
    for (std::size_t first = 0; first < values.size(); first += kValuesInPiece) {
      reporter.poll();
      const std::string piece = to_text(values.subspan(first, std::min(kValuesInPiece, values.size() - first)), -1);
      print((first > 0 ? "," : "") + piece.substr(1, piece.size() - 2));  // Without its brackets.
    }
    print("]");
  }
  print("\n}\n");
}

void run_read(const Arguments& arguments) {
  const std::string path = arguments.required("output");
  const Job job = job_from(arguments);
  const Reader reader{job, arguments.has("field") ? arguments.required("field") : "", split_from(arguments, job),
                      terminal_hooks()};
  const Reader::Shape shape = reader.shape();
  const OutputScratch scratch{path};
  NpyFile out{path, DType::float32, shape, scratch};
  reader.scan([&](const Reader::Shape& start, const Reader::Shape& count, std::span<const float> cells) {
    const Index run_cells = count[3] == shape[3] ? count[2] * count[3] : count[3];
    for (Index done = 0; done < std::ssize(cells); done += run_cells) {
      const Index row = done / count[3];
      const Index plane = row / count[2];
      const Index map = (start[0] + plane / count[1]) * shape[1] + start[1] + plane % count[1];
      out.write((map * shape[2] + start[2] + row % count[2]) * shape[3] + start[3],
                std::as_bytes(cells.subspan(done, run_cells)));
    }
  });
  out.publish();
  if (arguments.has("json")) return print_report(reader);
  print_line("{}: float32 [{}] (steps, channels, rows, columns) of {}", path, sizes_in_words(shape, ", "),
             abridge(reader.channels()));
}

}  // namespace

Command read_command() {
  return {"read",
          "SOURCE -o FILE.npy",
          "Write physical values as one array [steps, channels, rows, columns].",
          {"data/*.nc --vars t2m -o t2m.npy",
           "data --time 2020-01-01,2020-01-02 --region lat=35:70,lon=-10:30 -o europe.npy"},
          reading_flags(
              {{"output", "FILE", "the array to write", "o"}, {"field", "NAME", "of a job file (default: the first)"}}),
          run_read};
}

}  // namespace gridstream::cli
