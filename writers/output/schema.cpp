#include "writers/output/schema.hpp"

#include <cstring>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/grids/coordinates.hpp"
#include "readers/catalogue/time/variable_spans.hpp"
#include "readers/cf/channel_axes.hpp"
#include "readers/cf/describe.hpp"
#include "readers/cf/grids/grids.hpp"
#include "readers/cf/roles.hpp"
#include "readers/cf/sites/orthogonal_file.hpp"
#include "readers/cf/values/packing_rules.hpp"
#include "readers/cf/values/spellings.hpp"
#include "readers/geometry/areas/cell_areas.hpp"

namespace gridstream {
namespace {

template <class T>
SharedList<std::byte> bytes_of(std::vector<T> values) {
  return SharedList<T>{std::move(values)}.bytes();
}

/// Whether they are 0, 1, 2...
bool are_positions(std::span<const double> values) {
  double position = 0;
  return std::all_of(values.begin(), values.end(), [&](double value) { return value == position++; });
}

/// Without what told how the source stored its values, or pointed at arrays that are not carried over.
Attributes meaning_of(const Attributes& stored) {
  Attributes kept;
  for (const auto& [key, attribute] : stored.all()) {
    const bool dropped =
        key.empty() || key.starts_with('_') || (attribute.text.empty() && attribute.numbers.empty()) ||
        (is_packing_attribute(key) && stored.number(key)) ||
        is_one_of(key, {"bounds", "climatology", "coordinates", "grid_mapping", "dtype", kSourcePositions,
                        "valid_time_start", "valid_time_stop", "valid_time_stop_era5t"}) ||
        is_one_of(attribute.name, {"CLASS", "NAME", "DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST"});
    if (!dropped) kept.set(attribute.name, attribute);
  }
  return kept;
}

/// Whether two packings of one type give the same value for each stored one that both call valid.
bool scales_alike(const Packing& a, const Packing& b) {
  return a.type == b.type && a.scale == b.scale && a.offset == b.offset && !a.has_zero_code && !b.has_zero_code;
}

bool covers_other_than_its_steps(const Variable& variable) {
  if (!variable.spans || !is_over_a_span(variable.statistic)) return false;
  return !has_one_length(*variable.spans) || !is_one_length(*variable.spans->lengths.begin(), variable.own->cadence);
}

class SchemaBuilder {
 public:
  SchemaBuilder(const SchemaRequest& request, GridMemory& memory)
      : request_(request),
        memory_(memory),
        series_(request.field.series),
        grid_field_(request.grid_field != nullptr ? *request.grid_field : request.field),
        grid_(*grid_field_.series.grid) {}

  Schema build() {
    const Variable& lead =
        *std::min_element(series_.variables.begin(), series_.variables.end(),
                          [](const Variable& a, const Variable& b) { return !a.is_static && b.is_static; });
    look_at(lead, request_.field);
    schema_.attributes = meaning_of(container_->group_attributes(""));
    add_time();
    if (grid_field_.series.variables.empty()) {
      array_ = nullptr;
      roles_ = {.y = 0, .x = 1, .coordinates = {nullptr, nullptr}};
    } else {
      look_at(grid_field_.series.variables[0], grid_field_);
    }
    y_ = add_grid_axis(grid_.y, request_.y, roles_.y, "latitude", "degrees_north");
    x_ = add_grid_axis(grid_.x, request_.x, roles_.x, "longitude", "degrees_east");
    add_grid_mapping();
    add_grid_coordinates();
    if (grid_.is_flat) add_cell_coordinates();
    const Index variables = request_.frozen ? std::ssize(series_.variables) : request_.field.given_variables();
    for (Index variable = 0; variable < variables; ++variable) add_variable(variable);
    return std::move(schema_);
  }

 private:
  /// A cache keeps the stored ones, so that the same job reads it.
  [[nodiscard]] bool has_names_of_job() const { return request_.predicted || request_.frozen; }

  /// Opens the variable's first file.
  void look_at(const Variable& variable, const FieldData& field) {
    if (variable.is_derived)
      return look_at(field.series.variables[field.derivation_of(variable.channels.begin)->model], field);
    const Source& source = variable.segments[0].source;
    if (std::exchange(file_, source.file.get()) != source.file.get()) {
      index_.reset();
      container_.reset();
      stored_.reset();
      stored_ = open_container(*source.file);
      container_ = in_orthogonal_form(*source.file, *stored_, memory_, [](const Array& /*array*/) { return false; });
      if (!container_) container_ = std::move(stored_);
      index_ = std::make_unique<CoordinateIndex>(*container_);
    }
    const Container& file = *container_;
    array_ = file.find(variable.description->slice_at ? without_qualifiers(variable.description->name)
                                                      : source.layout->array);
    if (array_ == nullptr) fail_as_changed(source.file->shown, Change::rewritten);
    roles_ = find_roles(*index_, *array_, file.known_dimensions(*array_).value_or(field.spec->dims));
  }

  /// For an array that an attribute may list, between spaces.
  std::string claim(std::string wanted) {
    std::replace(wanted.begin(), wanted.end(), ' ', '_');
    return claim_dimension(wanted);
  }

  /// A name that nothing else has, and that is safe in NetCDF and as a folder. Jobs select by a dimension's name, so
  /// its spaces stay.
  std::string claim_dimension(const std::string& wanted) {
    constexpr std::size_t kLongestNameBytes = 200;
    std::string plain{trim(decode_text(printable(wanted).substr(0, kLongestNameBytes)))};
    std::replace_if(
        plain.begin(), plain.end(), [](char c) { return c == '/' || c == '\\' || c == '@' || c == '='; }, '_');
    if (plain.empty() || plain == "zarr.json" || plain.starts_with("__") ||
        (std::ispunct(static_cast<unsigned char>(plain[0])) != 0 && plain[0] != '_'))
      plain.insert(0, "v");
    std::string name = plain;
    for (Index count = 2; !names_.insert(name).second; ++count) name = fmt::format("{}_{}", plain, count);
    return name;
  }

  void add_time() {
    const Timeline& timeline = request_.timeline;
    if (timeline.kind == TimeAxis::Kind::none) return;
    schema_.time_dimension =
        claim_dimension(roles_.time >= 0 && !request_.field.has_runs() ? roles_.names[roles_.time] : "time");
    if (timeline.kind != TimeAxis::Kind::steps)
      schema_.coordinates.push_back(time_coordinate(schema_.time_dimension, timeline));
  }

  /// Cells that are only numbered get a coordinate once their numbers are no longer their places.
  std::string add_axis(const std::string& wanted, const SharedList<double>& values, bool has_coordinates, int axis) {
    const auto [known, is_new] = axes_.emplace(std::pair{wanted, values}, "");
    if (!is_new && axis != roles_.x) return known->second;
    std::string name = known->second = claim_dimension(wanted);
    if (!has_coordinates && are_positions(values)) return name;
    OutCoordinate coordinate{{name, {name}, {std::ssize(values)}}, values.bytes()};
    if (has_coordinates && roles_.coordinates[axis] != nullptr)
      coordinate.attributes = meaning_of(roles_.coordinates[axis]->attributes);
    coordinate.attributes.erase("actual_range");
    schema_.coordinates.push_back(std::move(coordinate));
    return name;
  }

  /// A dimension or a scalar coordinate. Variables that agree in it share it.
  std::string add_channel_axis(const ChannelAxis& axis) {
    const bool is_scalar = axis.axis < 0;
    if (!is_scalar && !axis.has_coordinates && axis.labels.empty())
      return add_axis(axis.name, axis.values, axis.has_coordinates, axis.axis);
    std::string& name = channel_axes_[{axis.name, is_scalar, axis.values, axis.labels, axis.units}];
    if (!name.empty()) return name;
    name = is_scalar ? claim(axis.name) : claim_dimension(axis.name);
    OutCoordinate coordinate{{name}, {}, axis.labels};
    if (!is_scalar) {
      coordinate.dimensions = {name};
      coordinate.shape = {axis.size()};
    }
    if (const Array* stored = container_->find(axis.coordinate)) coordinate.attributes = meaning_of(stored->attributes);
    coordinate.attributes.erase("actual_range");
    if (axis.labels.empty()) {
      coordinate.bytes = bytes_of(axis.values);
    } else if (!are_positions(axis.values)) {
      coordinate.attributes.set(
          kSourcePositions,
          {.numbers = std::vector<Number>(axis.values.begin(), axis.values.end()), .type = DType::int32});
    }
    schema_.coordinates.push_back(std::move(coordinate));
    return name;
  }

  std::string add_grid_axis(const GridAxis& axis, const SharedList<double>& values, int place,
                            const char* standard_name, const char* units) {
    std::string name = add_axis(axis.name, values, axis.has_coordinates, place);
    if (!axis.geographic) return name;
    schema_.coordinates.back().attributes.set("standard_name", {.text = standard_name});
    schema_.coordinates.back().attributes.set("units", {.text = units});
    return name;
  }

  void add_grid_mapping() {
    const Array* mapping = array_ != nullptr ? find_grid_mapping(*container_, *array_) : nullptr;
    if (mapping == nullptr && grid_.mapping_numbers.empty() && grid_.projection == Projection{}) return;
    mapping_ = claim(mapping != nullptr ? std::string{base_name(mapping->name())} : "projection");
    OutCoordinate scalar{{.name = mapping_, .type = DType::int32}, std::vector<std::byte>(4)};
    if (mapping != nullptr) scalar.attributes = meaning_of(mapping->attributes);
    for (const auto& [name, value] : grid_.mapping_numbers) {
      if (mapping == nullptr) scalar.attributes.set(name, {.numbers = {value}});
    }
    complete_grid_mapping(grid_, scalar.attributes);
    schema_.coordinates.push_back(std::move(scalar));
  }

  void add_grid_coordinates() {
    if (grid_.coordinate_samples.empty()) return;
    if (grid_.moves) {
      fail(ErrorCode::unsupported, "{}: {}", grid_field_.series.files[0]->shown,
           Geometry{grid_field_.series.grid}.why_no_positions());
    }
    schema_.grid_coordinates = std::make_unique<const Series>(open_coordinates(grid_field_.series));
    for (Index i = 0; i < 2; ++i) {
      const Variable& variable = schema_.grid_coordinates->variables[i];
      const Packing& stored = variable.segments[0].source.packing;
      const bool precise = stored.type == DType::float64 && !stored.scaled;
      OutMaps maps{{claim(std::string{base_name(variable.name)}),
                    {y_, x_},
                    {std::ssize(request_.y), std::ssize(request_.x)},
                    precise ? DType::float64 : DType::float32},
                   schema_.grid_coordinates.get(),
                   i,
                   request_.cells,
                   false,
                   true,
                   precise ? stored : to_packing({}),
                   precise};
      if (const Array* array = i == 0 ? roles_.latitude : roles_.longitude)
        maps.attributes = meaning_of(array->attributes);
      maps.attributes.set("standard_name", {.text = i == 0 ? "latitude" : "longitude"});
      auxiliaries_.push_back(maps.name);
      schema_.maps.push_back(std::move(maps));
    }
  }

  /// `values` are those of the whole grid.
  template <class Value>
  void add_along_cells(const std::string& name, const SharedList<Value>& values, const char* standard_name,
                       const char* units) {
    const SharedList<Value> kept = memory_.pick(values, request_.cells.x, std::ssize(request_.x));
    const DType type = std::is_same_v<Value, float> ? DType::float32 : DType::float64;
    OutCoordinate coordinate{{claim(name), {x_}, {std::ssize(kept)}, type}, kept.bytes()};
    if (standard_name != nullptr) coordinate.attributes.set("standard_name", {.text = standard_name});
    coordinate.attributes.set("units", {.text = units});
    auxiliaries_.push_back(coordinate.name);
    schema_.coordinates.push_back(std::move(coordinate));
  }

  /// A model's output has them as the coordinate of their dimension too, if that has none, so that they select.
  void add_site_names() {
    OutCoordinate names{{x_, {x_}, {std::ssize(request_.x)}}};
    for (Index i = 0; i < std::ssize(request_.x); ++i) names.labels.push_back(grid_.site_name(request_.cells.x(i)));
    const std::string stored{base_name(grid_.sites.name_variable)};
    if (has_names_of_job() && !grid_.x.has_coordinates && !stored.empty()) {
      std::erase_if(schema_.coordinates, [&](const OutCoordinate& numbers) { return numbers.name == x_; });
      schema_.coordinates.push_back(names);
      if (stored == x_) return schema_.coordinates.back().attributes.set("cf_role", {.text = "timeseries_id"});
    }
    names.name = claim(stored.empty() || stored == x_ ? x_ + "_name" : stored);
    names.attributes.set("cf_role", {.text = "timeseries_id"});
    auxiliaries_.push_back(names.name);
    schema_.coordinates.push_back(std::move(names));
  }

  void add_cell_coordinates() {
    schema_.is_flat = true;
    if (request_.has_sites || grid_.sites.are_marked || !grid_.sites.names.empty()) add_site_names();
    if (grid_.latitudes.empty()) return;
    const auto name_of = [](const std::string& stored, const char* otherwise) {
      return stored.empty() ? otherwise : std::string{base_name(stored)};
    };
    add_along_cells(name_of(grid_.latitude_variable, "lat"), grid_.latitudes, "latitude", "degrees_north");
    add_along_cells(name_of(grid_.longitude_variable, "lon"), grid_.longitudes, "longitude", "degrees_east");
    // A cache must weigh its cells as its source does, though those at the edge of a region have lost neighbours.
    if (!request_.predicted && (!grid_.areas.empty() || std::ssize(request_.x) < grid_.x.size()))
      add_along_cells("cell_area", flat_cell_areas(grid_, memory_), nullptr, "1");
  }

  void choose_storage(OutMaps& maps) const {
    const Packing& stored = maps.source().segments[0].source.packing;
    const bool has_values =
        !request_.predicted && (!request_.frozen || (maps.source().holds_at_all_times && !maps.source().is_derived));
    maps.keeps_stored = has_values && !request_.unpack && packs_like(maps.source().segments, stored);
    maps.packing = maps.keeps_stored ? stored : to_packing({});
    maps.type = maps.packing.type;
    if (!maps.keeps_stored) return;
    if (stored.scaled) {
      maps.attributes.set("scale_factor", {.numbers = {stored.scale}});
      maps.attributes.set("add_offset", {.numbers = {stored.offset}});
    }
    if (!maps.missing()) return;
    const Number fill =
        visit_stored(maps.type, [&]<class T>(T /*tag*/) { return static_cast<Number>(from_word<T>(*maps.missing())); });
    maps.attributes.set("_FillValue", {.numbers = {fill}, .type = maps.type});
  }

  void add_variable(Index index) {
    const Variable& variable = series_.variables[index];
    const Description& description = *variable.description;
    const auto is_it = [&](const Variable& other) { return other.description->name == description.name; };
    if (std::any_of(series_.variables.begin(), series_.variables.begin() + index, is_it) && !has_names_of_job()) return;
    look_at(variable, request_.field);
    OutMaps maps{{.attributes = variable.is_derived ? Attributes{} : meaning_of(array_->attributes)},
                 &series_,
                 index,
                 request_.cells,
                 !schema_.time_dimension.empty() && (request_.predicted || !variable.is_static)};
    const auto add_dimension = [&](const std::string& name, Index length) {
      maps.dimensions.push_back(name);
      maps.shape.push_back(length);
    };
    if (maps.has_steps) add_dimension(schema_.time_dimension, request_.timeline.steps());
    for (const ChannelAxis& axis : variable.axes) add_dimension(add_channel_axis(axis), axis.size());
    std::vector<std::string> coordinates = auxiliaries_;
    for (const ChannelAxis& scalar : description.scalars) coordinates.push_back(add_channel_axis(scalar));
    add_dimension(y_, std::ssize(request_.y));
    add_dimension(x_, std::ssize(request_.x));
    if (maps.rank() > kMaxRank) {
      fail(ErrorCode::unsupported, "{}: variable '{}' would have over {} dimensions; drop some with ncwa", file_->shown,
           description.name, kMaxRank);
    }
    maps.name = claim(has_names_of_job() ? variable.name : description.name);
    for (const auto& [name, text] : {std::pair{"units", description.units},
                                     {"long_name", description.long_name},
                                     {"grid_mapping", mapping_},
                                     {"coordinates", join(coordinates, " ")}}) {
      if (!text.empty()) maps.attributes.set(name, {.text = text});
    }
    if (request_.predicted) maps.attributes.erase("actual_range");
    if (grid_.is_flat) {  // They point at arrays that are not carried over.
      for (const char* name : {"mesh", "location", "cell_measures"}) maps.attributes.erase(name);
    }
    if (!has_names_of_job() && covers_other_than_its_steps(variable))
      maps.attributes.set(kLostWindows, {.text = "Its steps cover other spans than the time between them."});
    choose_storage(maps);
    schema_.maps.push_back(std::move(maps));
  }

  const SchemaRequest& request_;
  GridMemory& memory_;
  const Series& series_;
  const FieldData& grid_field_;
  const Grid& grid_;
  Schema schema_;

  const SourceFile* file_ = nullptr;
  std::unique_ptr<Container> stored_;  ///< Where the next is a rearranged view of it.
  std::unique_ptr<Container> container_;
  std::unique_ptr<CoordinateIndex> index_;
  const Array* array_ = nullptr;
  Roles roles_;

  std::set<std::string> names_;
  std::map<std::pair<std::string, SharedList<double>>, std::string> axes_;
  std::map<std::tuple<std::string, bool, std::vector<double>, std::vector<std::string>, std::string>, std::string>
      channel_axes_;
  std::string y_, x_, mapping_;
  std::vector<std::string> auxiliaries_;
};

}  // namespace

std::optional<Word> OutMaps::missing() const { return missing_word(packing); }

void OutMaps::read(PieceCache& pieces, const MapWindow& window, std::byte* out, Index stride) const {
  ReadCounters unused;
  gather(pieces, window, true, unused, [&](const Rect& rect) {
    if (!keeps_stored) return convert_rect(rect, {.cells = out, .columns = stride});
    copy_rect(rect, out, stride);
    if (!missing()) return;
    visit_stored(type, [&]<class T>(T /*tag*/) {
      const Validity<T> valid{*rect.packing};
      const T fill = from_word<T>(*missing());
      for (Index row = rect.rows.begin; row < rect.rows.end; ++row) {
        for (T& cell : std::span{reinterpret_cast<T*>(out) + row * stride + rect.columns.begin,
                                 static_cast<std::size_t>(rect.columns.size())})
          cell = (valid.is_quick() ? valid.quick(cell) : valid(cell)) ? cell : fill;
      }
    });
  });
}

Schema make_schema(const SchemaRequest& request, GridMemory& memory) { return SchemaBuilder{request, memory}.build(); }

bool packs_like(std::span<const Segment> segments, const Packing& packing) {
  const std::optional<Word> fill = missing_word(packing);
  return is_integer(packing.type) && std::all_of(segments.begin(), segments.end(), [&](const Segment& segment) {
           const Packing& own = segment.source.packing;
           if (segment.source.packs_each_map() || !scales_alike(own, packing)) return false;
           // The output has one value for missing cells, which must not be a valid one here.
           if (!fill) return !missing_word(own);
           return visit_stored(own.type, [&]<class T>(T /*tag*/) { return !Validity<T>{own}(from_word<T>(*fill)); });
         });
}

OutCoordinate time_coordinate(const std::string& name, const Timeline& timeline) {
  OutCoordinate coordinate{{name, {name}, {timeline.steps()}}};
  coordinate.grows = true;
  coordinate.attributes.set("axis", {.text = "T"});
  if (!timeline.has_dates()) {
    std::vector<double> numbers;
    for (const Time time : timeline.times) numbers.push_back(ratio(time, kSecond));
    coordinate.bytes = bytes_of(numbers);
    return coordinate;
  }
  std::vector<Time> times(timeline.times.begin(), timeline.times.end());
  const bool whole = std::all_of(times.begin(), times.end(), [](Time time) { return time % kSecond == 0; });
  for (Time& time : times) time /= whole ? kSecond : 1;
  coordinate.type = DType::int64;
  coordinate.bytes = bytes_of(times);
  coordinate.attributes.set("standard_name", {.text = "time"});
  coordinate.attributes.set("units", {.text = whole ? "seconds since 1970-01-01" : "microseconds since 1970-01-01"});
  coordinate.attributes.set("calendar", {.text = std::string{gridstream::name(timeline.calendar)}});
  return coordinate;
}

}  // namespace gridstream
