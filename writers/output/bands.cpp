#include "writers/output/bands.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {

Index rows_in_band(Index rows, Index columns) {
  constexpr Index kBandCells = 64 * kKiB;
  return ceil_div(rows, ceil_div(rows * columns, kBandCells));
}

std::vector<Index> band_shape(const OutMaps& maps, Index rows) {
  std::vector<Index> shape(maps.rank(), 1);
  shape[maps.rank() - 2] = rows;
  shape.back() = maps.columns();
  return shape;
}

Position first_cell_of_band(const OutMaps& maps, Index map, Index row) {
  Position first{};
  first[maps.rank() - 2] = row;
  for (int axis = maps.rank() - 3; axis >= 0; --axis) {
    first[axis] = map % maps.shape[axis];
    map /= maps.shape[axis];
  }
  return first;
}

OutArray as_stored(const Schema& schema, const OutMaps& maps) {
  return {maps.name, as_stored(schema, maps.dimensions), as_stored(schema, maps.shape), maps.type, maps.attributes};
}

ThreadLease lease_writing_threads(Engine& engine, const std::filesystem::path& output, Index bytes_each, Index most) {
  const Index threads = std::clamp<Index>(engine.pool().spare_bytes() / 2 / bytes_each, 1, most);
  auto memory = engine.pool().reserve(threads * bytes_each);
  if (!memory) {
    fail(ErrorCode::memory, "{}: the memory budget has no room for writing it; raise memory.host by {}",
         output.string(), format_setting(bytes_each));
  }
  return {threads, std::move(memory)};
}

void copy_bands(Engine& engine, const std::filesystem::path& output, const OutMaps& maps, Index band_rows,
                FunctionRef<void(const Position& first_cell, std::span<const std::byte> cells)> put) {
  // Latitudes and longitudes get a pool of their own, since the dataset's was not planned for their chunks.
  const auto memory = maps.is_coordinate ? std::optional{plan_least_memory({.series = {maps.series}})} : std::nullopt;
  const Index band_bytes = band_rows * maps.columns() * size_bytes(maps.type);
  const ThreadLease lease =
      lease_writing_threads(engine, output, (memory ? memory->budget_bytes : 0) + 2 * band_bytes, 1);
  const auto own_pieces = memory ? std::make_unique<PieceCache>(*memory, 1) : nullptr;
  std::vector<std::byte> cells(band_bytes);
  const Range channels = maps.source().channels;
  for (Index map = 0; map < product(std::span{maps.shape}.first(maps.rank() - 2)); ++map) {
    for (Index row = 0; row < maps.rows(); row += band_rows) {
      engine.reporter().poll();
      const Walk rows = Walk::over(maps.cells.y, {row, std::min(row + band_rows, maps.rows())});
      maps.read(own_pieces ? *own_pieces : engine.pieces(),
                {maps.series, 0, channels.begin + map, rows, {maps.cells.x, maps.columns()}}, cells.data(),
                maps.columns());
      put(first_cell_of_band(maps, map, row), cells);
    }
  }
}

NetcdfArrays::NetcdfArrays(NetcdfWriter& out, const Schema& schema, Index band_rows)
    : out_(out), schema_(schema), band_rows_(band_rows) {
  set_attributes(NetcdfWriter::kGlobal, schema.attributes);
  std::vector<int> coordinates;
  coordinates.reserve(schema.coordinates.size());
  for (const OutCoordinate& coordinate : schema.coordinates) coordinates.push_back(define_coordinate(coordinate));
  for (const OutMaps& maps : schema.maps) {
    variables_.push_back(define(as_stored(schema, maps), as_stored(schema, band_shape(maps, band_rows))));
    if (!is_integer(maps.type)) out_.fill_with_nan(variables_.back(), maps.type);
  }
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const OutCoordinate& coordinate = schema.coordinates[i];
    if (coordinate.labels.empty()) {
      out_.write(coordinates[i], std::vector<Index>(coordinate.rank()), coordinate.shape, coordinate.bytes.data());
    } else {
      out_.write_labels(coordinates[i], coordinate.labels);
    }
  }
}

void NetcdfArrays::put(Index array, const Position& first_cell, std::span<const std::byte> cells) {
  const OutMaps& maps = schema_.maps[array];
  const Index rows = std::min(band_rows_, maps.rows() - first_cell[maps.rank() - 2]);
  const std::vector<Index> start(first_cell.begin(), first_cell.begin() + maps.rank());
  out_.write(variables_[array], as_stored(schema_, start), as_stored(schema_, band_shape(maps, rows)), cells.data());
}

std::vector<int> NetcdfArrays::dimensions_of(const OutArray& array) {
  std::vector<int> dimensions;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const std::string& name = array.dimensions[axis];
    if (!dimensions_.contains(name)) dimensions_[name] = out_.add_dimension(name, array.shape[axis]);
    dimensions.push_back(dimensions_[name]);
  }
  return dimensions;
}

int NetcdfArrays::define_coordinate(const OutCoordinate& coordinate) {
  if (coordinate.labels.empty()) return define(coordinate, {});
  const int variable = out_.add_labels(coordinate.name, dimensions_of(coordinate));
  set_attributes(variable, coordinate.attributes);
  return variable;
}

int NetcdfArrays::define(const OutArray& array, const std::vector<Index>& chunk) {
  const int variable = out_.add_variable(array.name, array.type, dimensions_of(array), chunk);
  set_attributes(variable, array.attributes);
  return variable;
}

void NetcdfArrays::set_attributes(int variable, const Attributes& attributes) {
  for (const auto& [key, attribute] : attributes.all()) {
    // HDF5 and Zarr allow names that NetCDF does not.
    if (printable(key) != key || trim(key) != key || key.find('/') != std::string::npos ||
        std::ispunct(static_cast<unsigned char>(key[0])) != 0)
      continue;
    if (attribute.numbers.empty()) {
      out_.set_text(variable, attribute.name, attribute.text);
    } else {
      out_.set_numbers(variable, attribute.name, attribute.type,
                       std::vector<double>(attribute.numbers.begin(), attribute.numbers.end()));
    }
  }
}

}  // namespace gridstream
