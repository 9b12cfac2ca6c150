#include "tools/outputs/climatology_file.hpp"

#include <algorithm>
#include <array>

#include "core/threads/reporter.hpp"
#include "tools/command.hpp"
#include "writers/output/netcdf_writer.hpp"
#include "writers/output/output_file.hpp"

namespace gridstream::cli {
namespace {

void copy_means(const Reader& means, NetcdfWriter& file, int variable) {
  const auto [periods, channels, rows, columns] = means.shape();
  const Index band = std::clamp<Index>(kMiB / columns, 1, rows);
  std::vector<float> cells(band * columns);
  const Reporter reporter{terminal_hooks()};
  Progress progress{reporter, "writing the climatology", periods * channels};
  for (Index map = 0; map < periods * channels; ++map) {
    for (Index row = 0; row < rows; row += band) {
      const Reader::Shape start{map / channels, map % channels, row, 0};
      const Reader::Shape count{1, 1, std::min(band, rows - row), columns};
      means.read(start, count, std::span{cells}.first(product(count)));
      file.write(variable, start, count, cells.data());
    }
    progress.update(map + 1);
  }
}

}  // namespace

void write_climatology(const ClimatologyMaps& maps, Anomaly::Period period, const std::string& path) {
  const Reader::Shape shape = maps.means.shape();
  const std::array<std::string, 4> names{period == Anomaly::Period::month ? "month" : "dayofyear", "channel", "y", "x"};
  const OutputScratch scratch{path};
  OutputFile out{path, [](const File& /*earlier*/) { return false; }, scratch};
  NetcdfWriter file{out.file().path(), path, NetcdfWriter::Format::netcdf4};
  std::vector<int> dimensions(names.size());
  for (std::size_t axis = 0; axis < names.size(); ++axis)
    dimensions[axis] = file.add_dimension(names[axis], shape[axis]);
  const int periods = file.add_variable(names[0], DType::int32, {dimensions[0]});
  const int channels = file.add_labels(names[1], {dimensions[1]});
  const bool has_positions = std::ssize(maps.means.y()) != shape[2];  // Of the cells of a flat grid.
  const int y = file.add_variable(has_positions ? "lat" : "y", DType::float64, {dimensions[has_positions ? 3 : 2]});
  const int x = file.add_variable(has_positions ? "lon" : "x", DType::float64, {dimensions[3]});
  const int means = file.add_variable("climatology", DType::float32, dimensions);
  file.end_definitions();

  const auto write_axis = [&](int variable, Index length, const void* values) {
    file.write(variable, std::array{Index{0}}, std::array{length}, values);
  };
  write_axis(periods, shape[0], maps.periods.data());
  file.write_labels(channels, maps.means.channels());
  write_axis(y, std::ssize(maps.means.y()), maps.means.y().data());
  write_axis(x, shape[3], maps.means.x().data());
  copy_means(maps.means, file, means);
  file.close();
  out.publish();
}

}  // namespace gridstream::cli
