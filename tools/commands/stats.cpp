#include "config/transforms.hpp"
#include "config/validate.hpp"
#include "gridstream/frozen.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/outputs/climatology_file.hpp"
#include "tools/words/report.hpp"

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

void save_climatology(const Arguments& arguments, const Job& job, const Dataset& data) {
  const auto has_anomaly = [](const Field& field) { return find_transform<Anomaly>(field) != nullptr; };
  const auto field = arguments.has("field") ? job.fields.begin() + find_field(job, arguments.required("field"))
                                            : std::find_if(job.fields.begin(), job.fields.end(), has_anomaly);
  if (field == job.fields.end() || !has_anomaly(*field))
    throw UsageError{"--climatology needs a field with an anomaly; add one, like --transform anomaly=day_of_year"};
  const std::string path = arguments.required("climatology");
  if (std::error_code ignored; std::filesystem::exists(path, ignored))
    throw UsageError{fmt::format("--climatology: {} exists already; remove it, or name another file", path)};
  write_climatology(data.climatology(field->name), find_transform<Anomaly>(*field)->period, path);
  if (arguments.has("json")) return print_json({{"field", field->name}, {"climatology", path}});
  print_line("{}: holds the climatology of '{}'", path, field->name);
}

void run_stats(const Arguments& arguments) {
  Job job = job_from(arguments);
  if (arguments.has("split")) job.statistics.split = split_from(arguments, job);
  if (arguments.has("area")) job.statistics.weight = Split::Weight::area;
  if (!arguments.has("device")) job.device = "cpu";
  job.batch = 1;  // No batch is made, so the budget need not hold large ones.
  const Dataset data{job, terminal_hooks()};
  job = job_of(data);
  if (arguments.has("climatology")) return save_climatology(arguments, job, data);
  const Index only_field = arguments.has("field") ? find_field(job, arguments.required("field")) : -1;
  Json channels = Json::array();
  for (const Field& field : job.fields) {
    if (only_field >= 0 && &field != &job.fields[only_field]) continue;
    for (const ChannelStatistics& channel : data.statistics(field.name))
      channels.push_back(describe_channel(field, channel));
  }
  if (!arguments.has("json")) return print_table(job, channels);
  const bool are_frozen = !job.statistics.file.empty();
  print_json({{"split", are_frozen ? Json() : Json(job.splits[training_split(job)].name)}, {"channels", channels}});
}

}  // namespace

Command stats_command() {
  return {"stats",
          "SOURCE",
          "Give each channel's count, mean, deviation and range over the training split.",
          {"data/*.nc", "job.toml --area --json", "era5/*.nc --statistics-steps 2000"},
          sampling_flags({{"area", "", "weight cells by their area"},
                          {"field", "NAME", "only this one"},
                          {"climatology", "FILE.nc", "instead, write what the first anomaly subtracts"}}),
          run_stats};
}

}  // namespace gridstream::cli
