#include <algorithm>
#include <limits>

#include "config/transforms.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "gridstream/frozen.hpp"
#include "loader/fields/frozen/link.hpp"
#include "loader/fields/sites.hpp"
#include "loader/frozen/frozen_file.hpp"
#include "readers/formats/format.hpp"
#include "writers/frozen/job_record.hpp"
#include "writers/output/bands.hpp"
#include "writers/output/output_file.hpp"

namespace gridstream {
namespace {

/// NetCDF's names may not begin with a hyphen, as those of fields and parts may.
std::string name_in_netcdf(const std::string& name) { return name.starts_with('-') ? "_" + name : name; }

std::string group_of_job(const FrozenRecord& record) {
  return record.part.empty() ? "" : fmt::format("parts/{}/", name_in_netcdf(record.part));
}

std::string group_of_climatology(const FrozenRecord& record, const FrozenField& field) {
  return fmt::format("{}climatologies/{}/", group_of_job(record), name_in_netcdf(field.name));
}

/// A file's account of where it came from may hold a signed URL, or a command with a password.
void drop_origins(Attributes& attributes) {
  const Attributes all = attributes;
  for (const auto& [key, attribute] : all.all()) {
    if (is_one_of(key, {"history", "source"}) || attribute.text.find("://") != std::string::npos) attributes.erase(key);
  }
}

/// Writes one job's arrays, and notes in its record where they lie.
class JobFreezer {
 public:
  JobFreezer(Dataset::Impl& dataset, FrozenRecord& record, NetcdfWriter& out, const std::filesystem::path& path)
      : dataset_(dataset), opened_(dataset.opened()), record_(record), out_(out), path_(path) {}

  void write() {
    out_.enter_group(group_of_job(record_));
    out_.set_text(NetcdfWriter::kGlobal, "job", record_.job);
    for (const FrozenField& field : record_.fields) write_numbers(field);
    for (Index number = 0; number < std::ssize(record_.fields); ++number) {
      const FieldData& field = opened_.fields()[number];
      FrozenField& frozen = record_.fields[number];
      if (!field.series.variables.empty())
        write_arrays(schema_of(field, field), "fields/" + name_in_netcdf(frozen.name), frozen);
      if (find_transform<Anomaly>(*field.spec) != nullptr) write_climatology(number, frozen);
    }
    if (opened_.job().grid) write_stated_grid();
  }

 private:
  template <class Value>
  void write_list(const std::string& name, int dimension, DType type, const std::vector<Value>& values) {
    out_.write(out_.add_variable(name, type, {dimension}), std::array{Index{0}}, std::array{std::ssize(values)},
               values.data());
  }

  /// For people and their tools. gridstream reads the same numbers from the record.
  void write_numbers(const FrozenField& field) {
    std::vector<std::string> names;
    std::vector<std::string> units;
    std::vector<Index> counts;
    std::map<std::string, std::vector<double>> columns;
    constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
    for (const FrozenVariable& variable : field.variables) {
      for (std::size_t i = 0; variable.is_given && i < variable.channels.size(); ++i) {
        const FrozenChannel& channel = variable.channels[i];
        names.push_back(channel.name);
        units.push_back(variable.units);
        counts.push_back(channel.count.value_or(0));
        for (std::size_t column = 0; column < channel.statistics.size(); ++column)
          columns[FrozenChannel::kStatisticsNames[column]].push_back(channel.count ? channel.statistics[column]
                                                                                   : kNone);
        columns["centre"].push_back(channel.scaling ? channel.scaling->centre : kNone);
        columns["spread"].push_back(channel.scaling ? 1.0 / channel.scaling->factor : kNone);
      }
    }
    const std::string prefix = name_in_netcdf(field.name) + "_";
    const int channels = out_.add_dimension(prefix + "channel", std::ssize(names));
    out_.write_labels(out_.add_labels(prefix + "channel", {channels}), names);
    out_.write_labels(out_.add_labels(prefix + "units", {channels}), units);
    write_list(prefix + "count", channels, DType::int64, counts);
    for (const auto& [name, values] : columns) write_list(prefix + name, channels, DType::float64, values);
  }

  /// The variables of one field, on the whole grid of another.
  [[nodiscard]] Schema schema_of(const FieldData& field, const FieldData& grid_field) const {
    const Grid& grid = *grid_field.series.grid;
    Schema schema = make_schema({.field = field,
                                 .cells = {{0, 1, grid.y.size()}, {0, 1, grid.x.size()}},
                                 .y = grid.y.values,
                                 .x = grid.x.values,
                                 .grid_field = &grid_field,
                                 .has_sites = has_sites(opened_) && grid_field.spec->grid == GridUse::same,
                                 .frozen = true},
                                opened_.grid_memory());
    schema.attributes = {};
    for (OutCoordinate& coordinate : schema.coordinates) drop_origins(coordinate.attributes);
    for (OutMaps& maps : schema.maps) drop_origins(maps.attributes);
    return schema;
  }

  /// Only static variables get values. The others tell their coordinates and attributes, and take no room.
  void write_arrays(const Schema& schema, const std::string& name, FrozenField& field) {
    const std::string group = group_of_job(record_) + name + "/";
    const Index band_rows = rows_in_band(field.grid.rows, field.grid.columns);
    out_.enter_group(group);
    NetcdfArrays arrays{out_, schema, band_rows};
    for (Index array = 0; array < std::ssize(schema.maps); ++array) {
      const OutMaps& maps = schema.maps[array];
      if (!maps.is_coordinate) {
        FrozenVariable& variable = field.variables[maps.variable];
        variable.array = group + maps.name;
        field.grid.y = schema.is_flat ? "" : maps.dimensions[maps.rank() - 2];
        field.grid.x = maps.dimensions.back();
        if (variable.source != FrozenVariable::Source::frozen_file) continue;
      }
      copy_bands(dataset_.engine(), path_, maps, band_rows,
                 [&](const Position& first, std::span<const std::byte> cells) { arrays.put(array, first, cells); });
    }
  }

  /// A grid is read from a variable that lies on it, so it gets one.
  void write_stated_grid() {
    const std::vector<FieldData>& fields = opened_.fields();
    const auto has_variables = [](const FieldData& field) { return !field.series.variables.empty(); };
    Schema schema = schema_of(*std::find_if(fields.begin(), fields.end(), has_variables), opened_.grid_field());
    std::erase_if(schema.maps, [](const OutMaps& maps) { return !maps.is_coordinate && maps.variable > 0; });
    OutMaps& maps = schema.maps.back();
    maps.dimensions.erase(maps.dimensions.begin(), maps.dimensions.end() - 2);
    maps.shape.erase(maps.shape.begin(), maps.shape.end() - 2);
    record_.stated_grid = FrozenField{.name = "grid",
                                      .grid = describe_for_record(*opened_.grid_field().series.grid),
                                      .variables = {{.name = "cells", .channels = {{"cells"}}}}};
    write_arrays(schema, "grid", *record_.stated_grid);
  }

  void write_climatology(Index number, FrozenField& field) {
    Engine& engine = dataset_.engine();
    const std::shared_ptr<const Climatology> climatology = dataset_.calibrator().climatology(number);
    const Series& means = climatology->tested_series(engine.reporter());
    const Grid& grid = *means.grid;
    const std::vector<int>& periods = climatology->periods().numbers();
    std::vector<std::string> names;
    for (const Channel& channel : means.channels) names.push_back(channel.name);
    field.climatology = FrozenClimatology{periods, std::ssize(names)};

    out_.enter_group(group_of_climatology(record_, field));
    const bool is_monthly = find_transform<Anomaly>(opened_.job().fields[number])->period == Anomaly::Period::month;
    const std::string period = is_monthly ? "month" : "dayofyear";
    const std::vector dimensions{out_.add_dimension(period, std::ssize(periods)),
                                 out_.add_dimension("channel", std::ssize(names)),
                                 out_.add_dimension("y", grid.y.size()), out_.add_dimension("x", grid.x.size())};
    write_list(period, dimensions[0], DType::int32, periods);
    out_.write_labels(out_.add_labels("channel", {dimensions[1]}), names);
    if (grid.y.has_coordinates) write_list("y", dimensions[2], DType::float64, grid.y.values.to_vector());
    if (grid.x.has_coordinates && !grid.is_flat)
      write_list("x", dimensions[3], DType::float64, grid.x.values.to_vector());
    const int variable = out_.add_variable("mean", DType::float32, dimensions);

    const Index rows = grid.y.size();
    const Index columns = grid.x.size();
    const Index band_rows = rows_in_band(rows, columns);
    const ThreadLease lease = lease_writing_threads(engine, path_, band_rows * columns * Index{sizeof(float)}, 1);
    std::vector<float> cells(band_rows * columns);
    Progress progress{engine.reporter(), "freezing the climatology", std::ssize(periods) * std::ssize(names)};
    for (Index map = 0; map < std::ssize(periods) * std::ssize(names); ++map) {
      for (Index row = 0; row < rows; row += band_rows) {
        const Range band{row, std::min(row + band_rows, rows)};
        const MapWindow window{&means, map / std::ssize(names), map % std::ssize(names), Walk::over({0, 1, rows}, band),
                               Walk::over({0, 1, columns}, {0, columns})};
        read_window(engine.pieces(), window, cells.data());
        out_.write(variable, std::array{window.step, window.channel, row, Index{0}},
                   std::array{Index{1}, Index{1}, band.size(), columns}, cells.data());
      }
      progress.update(map + 1);
    }
  }

  Dataset::Impl& dataset_;
  const OpenedJob& opened_;
  FrozenRecord& record_;
  NetcdfWriter& out_;
  const std::filesystem::path& path_;
};

/// Only the finished file tells where the library has put them.
void locate_climatologies(const std::string& path, std::vector<FrozenRecord>& records, Reporter& reporter) {
  const std::shared_ptr<SourceFile> source = find_source(Location::of(path), reporter);
  const std::unique_ptr<Container> file = open_container(*source);
  for (FrozenRecord& record : records) {
    for (FrozenField& field : record.fields) {
      if (field.climatology)
        field.climatology->offset = file->find(group_of_climatology(record, field) + "mean")->offset;
    }
  }
}

void require_freezable(const OpenedJob& opened, const std::filesystem::path& path) {
  if (const Reopening* reopening = opened.reopening())
    fail(ErrorCode::misuse, "{}: this job is frozen already; copy {}", path.string(), reopening->path());
  for (const FieldData& field : opened.fields()) {
    if (std::error_code ignored; field.frozen && equivalent(field.frozen->file->path(), path, ignored))
      fail(ErrorCode::misuse, "{}: is the job's own statistics.file; name another output", path.string());
  }
}

}  // namespace

void freeze(const Dataset& data, const std::filesystem::path& path) {
  require_unforked();
  std::vector<Dataset> jobs;
  for (const std::string& part : data.parts()) jobs.push_back(data.part(part));
  if (jobs.empty()) jobs = {data};
  const std::filesystem::path target = expand_home(on_local_disk(path));
  for (const Dataset& job : jobs) require_freezable(Dataset::Impl::of(job).opened(), target);
  require_replaceable(target, is_frozen_file);  // Before any long pass.

  std::vector<FrozenRecord> records;
  records.reserve(jobs.size());
  for (const Dataset& job : jobs) records.push_back(record_of(Dataset::Impl::of(job)));

  const OutputScratch scratch{target};
  OutputFile output{target, is_frozen_file, scratch};
  NetcdfWriter out{output.file().path(), target.string(), NetcdfWriter::Format::netcdf4};
  out.set_number(NetcdfWriter::kGlobal, "gridstream_frozen_version", DType::int32, kFrozenVersion);
  for (std::size_t i = 0; i < jobs.size(); ++i) JobFreezer{Dataset::Impl::of(jobs[i]), records[i], out, target}.write();
  out.close();

  Reporter& reporter = Dataset::Impl::of(jobs[0]).engine().reporter();
  locate_climatologies(output.file().path(), records, reporter);
  seal_frozen_file(output.file(), records, reporter);
  output.publish();
}

}  // namespace gridstream
