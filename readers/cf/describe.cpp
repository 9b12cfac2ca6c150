#include "readers/cf/describe.hpp"

#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/grids.hpp"
#include "readers/cf/radar.hpp"
#include "readers/cf/time_axes.hpp"

namespace gridstream {
namespace {

void check_limits(const Array& array) {
  if (!array.problem.empty()) fail(ErrorCode::unsupported, "it {}", array.problem);
  if (array.kind != Array::Kind::numbers)
    fail(ErrorCode::unsupported, "it does not hold plain numbers; choose another variable");
  if (array.rank() > kMaxRank) {
    fail(ErrorCode::unsupported, "its rank of {} is past the limit of {} dimensions; drop some with ncks or ncwa",
         array.rank(), kMaxRank);
  }
  if (array.rank() < 2) {
    fail(ErrorCode::unsupported,
         "it has {}, and a grid needs two; choose another variable, or regrid it first if it lies on an unstructured "
         "mesh",
         count_of(array.rank(), "dimension"));
  }
  for (const Index length : array.layout.shape) {
    if (length > kMaxAxisLength || array.cells() >= kHuge) {
      fail(ErrorCode::unsupported,
           "its size is past the limit of {} cells along a dimension and 2^58 in all; if the file is not damaged, "
           "split it",
           kMaxAxisLength);
    }
  }
  if (!array.layout.chunk.empty() && array.layout.chunk_bytes() > kMaxChunkBytes) {
    fail(ErrorCode::unsupported, "its chunks are past the limit of {}; rechunk it with nccopy -c",
         format_bytes(kMaxChunkBytes));
  }
}

class Describer {
 public:
  Describer(const Container& file, const DimensionNames& dimensions)
      : file_(file), dimensions_(dimensions), times_(file) {
    for (const Array& array : file.arrays()) {
      for (const char* attribute : {"coordinates", "bounds", "climatology"}) {
        for (const std::string& name : split(array.attributes.text(attribute), " ,"))
          auxiliaries_.insert(file.resolve(name, array));
      }
    }
  }

  StoredVariable describe(const Array& array) {
    Description description{.name = variable_name(array),
                            .units = array.attributes.text("units"),
                            .long_name = array.attributes.text("long_name"),
                            .auxiliary = array.rank() < 2 || array.kind != Array::Kind::numbers ||
                                         auxiliaries_.contains(&array) || is_latitude(array) || is_longitude(array)};
    StoredVariable variable{.offset = array.offset};
    try {
      check_limits(array);
      interpret(array, description, variable);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      description = {.name = description.name, .auxiliary = description.auxiliary, .problem = error.what()};
      variable = {.time = no_time_};
    }
    variable.description = std::make_shared<const Description>(std::move(description));
    return variable;
  }

 private:
  void interpret(const Array& array, Description& description, StoredVariable& variable) {
    const auto known = file_.known_dimensions(array);
    const Roles roles = find_roles(file_, array, known.value_or(dimensions_));
    for (int axis = 0; axis < array.rank(); ++axis) {
      if (array.layout.shape[axis] == 0 && axis != roles.time) {
        fail(ErrorCode::unsupported, "its dimension '{}' is empty; download the file again", roles.names[axis]);
      }
    }
    const auto radar = read_radar_image(file_, array);
    description.channel_axes = read_channel_axes(file_, array, roles);
    description.grid = grid_of(array, roles, radar);
    description.by_position = roles.by_position && !radar;
    variable.time = radar && radar->time && roles.time < 0 ? TimeAxes::at(*radar->time) : times_.of(array, roles);
    if (known && roles.time < 0) variable.time = no_time_;
    if (radar) {
      description.units = radar->units;
      description.long_name = radar->quantity;
      description.auxiliary = radar->auxiliary;
    }

    Encoding encoding = radar ? radar->encoding : cf_encoding(array, file_.is_netcdf());
    Layout& layout = description.layout = array.layout;
    layout.stored_type = encoding.type;
    if (!missing_word(to_packing(encoding)) && file_.has_holes(array)) widen(encoding);
    variable.packing = to_packing(encoding);
    layout.type = encoding.type;
    layout.time_axis = roles.time;
    layout.y_axis = roles.y;
    layout.x_axis = roles.x;
    layout.merge_axis = roles.merge;
    if (layout.chunk.empty()) cut_into_bands(layout);
  }

  std::shared_ptr<const Grid> grid_of(const Array& array, const Roles& roles, const std::optional<RadarImage>& radar) {
    const GridKey key{roles.names[roles.y] + "/" + roles.names[roles.x] + "/" + array.attributes.text("grid_mapping"),
                      {array.layout.shape[roles.y], array.layout.shape[roles.x]},
                      {roles.coordinates[roles.y], roles.coordinates[roles.x], roles.latitude, roles.longitude}};
    auto& known = grids_[key];
    if (!known) {
      Grid grid = read_grid(file_, array, roles);
      if (radar) grid.projection = radar->projection;
      known = std::make_shared<const Grid>(std::move(grid));
    }
    return known;
  }

  using GridKey = std::tuple<std::string, std::array<Index, 2>, std::array<const Array*, 4>>;

  const Container& file_;
  const DimensionNames& dimensions_;
  TimeAxes times_;
  std::shared_ptr<const TimeAxis> no_time_ = std::make_shared<const TimeAxis>();
  std::set<const Array*> auxiliaries_;
  std::map<GridKey, std::shared_ptr<const Grid>> grids_;
};

}  // namespace

FileInfo describe_file(const SourceFile& file, const DimensionNames& dimensions) {
  const auto container = open_container(file);
  FileInfo info{.format = container->format(),
                .fingerprint = container->fingerprint(),
                .is_self_contained = container->is_self_contained()};
  Describer describer{*container, dimensions};
  for (const Array& array : container->arrays()) info.variables.push_back(describer.describe(array));
  return info;
}

}  // namespace gridstream
