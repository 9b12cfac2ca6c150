#include "config/transforms.hpp"
#include "config/validate.hpp"
#include "gridstream/frozen.hpp"
#include "loader/statistics/statistics_json.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/outputs/climatology_file.hpp"
#include "tools/outputs/print_json.hpp"
#include "tools/words/list_words.hpp"

namespace gridstream::cli {
namespace {

struct FieldChannel {
  std::string field;
  ChannelStatistics numbers;
};

Json channels_as_json(const std::vector<FieldChannel>& channels) {
  Json list = Json::array();
  for (const FieldChannel& channel : channels) {
    Json entry{{"name", channel.numbers.name}, {"field", channel.field}};
    entry.update(json_of(channel.numbers));
    list.push_back(std::move(entry));
  }
  return list;
}

void print_table(const Job& job, const std::vector<FieldChannel>& channels) {
  const auto label = [&](const FieldChannel& channel) {
    return job.fields.size() > 1 ? channel.field + ": " + channel.numbers.name : channel.numbers.name;
  };
  std::size_t width = std::string_view{"channel"}.size();
  for (const FieldChannel& channel : channels) width = std::max(width, label(channel).size());

  const std::size_t columns = job.statistics.steps ? 7 : 5;  // Only a sample of the steps has errors.
  const auto print_row = [&](const std::string& name, const std::vector<std::string>& cells) {
    std::string row;
    for (std::size_t i = 0; i < columns; ++i) row += fmt::format(" {:>14}", cells[i]);
    print_line("{:<{}}{}", name, width, row);
  };
  print_row("channel", {"count", "mean", "std", "min", "max", "mean_error", "std_error"});
  for (const FieldChannel& channel : channels) {
    const ChannelStatistics& own = channel.numbers;
    std::vector<std::string> cells{std::to_string(own.count)};
    for (const double number : {own.mean, own.std, own.min, own.max, own.mean_error, own.std_error})
      cells.push_back(number_in_words(number));
    print_row(label(channel), cells);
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
  std::vector<FieldChannel> channels;
  for (const Field& field : job.fields) {
    if (only_field >= 0 && &field != &job.fields[only_field]) continue;
    for (const ChannelStatistics& channel : data.statistics(field.name)) channels.push_back({field.name, channel});
  }
  if (!arguments.has("json")) return print_table(job, channels);
  const bool are_frozen = !job.statistics.file.empty();
  print_json({{"split", are_frozen ? Json() : Json(job.splits[training_split(job)].name)},
              {"channels", channels_as_json(channels)}});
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
