#include "config/validate.hpp"
#include "tools/job_flags.hpp"
#include "tools/report.hpp"

namespace gridstream::cli {
namespace {

Json describe_channel(const Field& field, const ChannelStatistics& channel) {
  return {{"name", channel.name},
          {"field", field.name},
          {"count", channel.count},
          {"mean", channel.mean},
          {"std", channel.std},
          {"min", channel.min},
          {"max", channel.max},
          {"mean_error", channel.mean_error},
          {"std_error", channel.std_error}};
}

void print_table(const Job& job, const Json& channels) {
  std::vector<std::string> columns{"count", "mean", "std", "min", "max"};
  if (job.statistics.steps) columns.insert(columns.end(), {"mean_error", "std_error"});
  const auto label = [&](const Json& channel) {
    return job.fields.size() > 1 ? plain(channel["field"]) + ": " + plain(channel["name"]) : plain(channel["name"]);
  };
  std::size_t width = std::string_view{"channel"}.size();
  for (const Json& channel : channels) width = std::max(width, label(channel).size());

  std::string heading;
  for (const std::string& column : columns) heading += fmt::format(" {:>14}", column);
  print_line("{:<{}}{}", "channel", width, heading);
  for (const Json& channel : channels) {
    std::string numbers;
    for (const std::string& column : columns) numbers += fmt::format(" {:>14}", plain(channel[column]));
    print_line("{:<{}}{}", label(channel), width, numbers);
  }
}

void run_stats(const Arguments& arguments) {
  Job job = job_from(arguments);
  if (arguments.has("split")) job.statistics.split = split_from(arguments, job);
  if (arguments.has("area")) job.statistics.weight = Split::Weight::area;
  if (!arguments.has("device")) job.device = "cpu";
  job.batch = 1;  // No batch is made, so the budget need not hold large ones.
  const Dataset data{job, terminal_hooks()};
  Json channels = Json::array();
  for (const Field& field : job.fields) {
    for (const ChannelStatistics& channel : data.statistics(field.name))
      channels.push_back(describe_channel(field, channel));
  }
  if (!arguments.has("json")) return print_table(job, channels);
  print_json({{"split", job.splits[training_split(job)].name}, {"channels", channels}});
}

}  // namespace

Command stats_command() {
  return {"stats",
          "SOURCE",
          "Give each channel's count, mean, deviation and range over the training split.",
          {"data/*.nc", "job.toml --area --json", "era5/*.nc --statistics-steps 2000"},
          sampling_flags({{"area", "", "weight cells by their area"}}),
          run_stats};
}

}  // namespace gridstream::cli
