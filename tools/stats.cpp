#include "config/validate.hpp"
#include "tools/job_flags.hpp"
#include "tools/report.hpp"

namespace gridstream::cli {
namespace {

void run_stats(const Arguments& arguments) {
  Job job = job_from(arguments);
  if (arguments.has("split")) job.statistics.split = split_from(arguments, job);
  if (arguments.has("area")) job.statistics.weight = Split::Weight::area;
  if (!arguments.has("device")) job.device = "cpu";
  job.batch = 1;  // No batch is made, so the budget need not hold large ones.
  const Dataset data{job, terminal_hooks()};
  Json channels = Json::array();
  for (const Field& field : job.fields) {
    for (const ChannelStatistics& c : data.statistics(field.name)) {
      channels.push_back({{"name", c.name},
                          {"field", field.name},
                          {"count", c.count},
                          {"mean", c.mean},
                          {"std", c.std},
                          {"min", c.min},
                          {"max", c.max}});
    }
  }
  if (arguments.has("json"))
    return print_json({{"split", job.splits[training_split(job)].name}, {"channels", channels}});

  const auto label = [&](const Json& c) {
    return (job.fields.size() > 1 ? plain(c["field"]) + ": " : "") + plain(c["name"]);
  };
  std::size_t width = 7;
  for (const Json& c : channels) width = std::max(width, label(c).size());
  print_line("{:<{}} {:>14} {:>14} {:>14} {:>14} {:>14}", "channel", width, "count", "mean", "std", "min", "max");
  for (const Json& c : channels) {
    print_line("{:<{}} {:>14} {:>14} {:>14} {:>14} {:>14}", label(c), width, plain(c["count"]), plain(c["mean"]),
               plain(c["std"]), plain(c["min"]), plain(c["max"]));
  }
}

}  // namespace

Command stats_command() {
  return {"stats",
          "SOURCE",
          "Give each channel's count, mean, deviation and range over the training split.",
          {"data/*.nc", "job.toml --area --json"},
          sampling_flags({{"area", "", "weight cells by their area"}}),
          run_stats};
}

}  // namespace gridstream::cli
