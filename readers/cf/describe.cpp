#include "readers/cf/describe.hpp"

#include "config/packing.hpp"
#include "config/spans.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/cf/channel_axes.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/grids/grids.hpp"
#include "readers/cf/producers/producers.hpp"
#include "readers/cf/sites/orthogonal_file.hpp"
#include "readers/cf/time/bounds.hpp"
#include "readers/cf/time/time_axes.hpp"
#include "readers/cf/values/packing_rules.hpp"
#include "readers/cf/values/value_kinds.hpp"
#include "readers/formats/zarr/cache_marks.hpp"
#include "readers/formats/zarr/store.hpp"
#include "readers/geometry/projections/disc.hpp"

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

/// A series with no grid is small, so its values are read at once. It is then one cell at each step.
void read_gridless(const Container& file, const Array& array, const Roles& roles, Description& description) {
  if (array.cells() > kMaxAxisLength || array.cells() == 0)
    fail(ErrorCode::unsupported, "it has no grid, and {} values; choose another variable", array.cells());
  const std::vector<Number> values = read_coordinate(file, array);
  description.gridless_values.reserve(values.size());
  for (const Number value : values) description.gridless_values.push_back(static_cast<float>(value));
  description.grid = std::make_shared<const Grid>(Grid{.y = {"y", {0}}, .x = {"x", {0}}});
  Layout& layout = description.layout = {};
  layout.array = array.name();
  layout.stored_type = layout.type;
  layout.shape = array.layout.shape;
  layout.shape.insert(layout.shape.end(), 2, 1);
  layout.extent = layout.shape;
  layout.chunk.assign(layout.shape.size(), 1);
  layout.time_axis = roles.time;
  layout.y_axis = array.rank();
  layout.x_axis = array.rank() + 1;
}

/// The axis of a file's one step, with the span that its producer gives it.
std::shared_ptr<const TimeAxis> with_span(const std::shared_ptr<const TimeAxis>& plain, Range span) {
  const bool holds_it = plain->kind == TimeAxis::Kind::dates && plain->times.size() == 1 &&
                        span.begin <= plain->times[0] && plain->times[0] <= span.end;
  if (!holds_it) return plain;
  TimeAxis axis = *plain;
  axis.spans = {};
  axis.spans.push_back(axis.times[0] - span.begin, span.end - axis.times[0]);
  return std::make_shared<const TimeAxis>(std::move(axis));
}

class Describer {
 public:
  /// `marks` are those of a cache.
  Describer(const CoordinateIndex& index, const Field& field, const std::optional<zarr::CacheMarks>& marks,
            TimeAxes::Options time_options, GridMemory& memory)
      : index_(index),
        file_(index.file()),
        field_(field),
        marks_(marks),
        memory_(memory),
        times_(index, time_options),
        channels_(index) {}

  StoredVariable describe(const Array& array) {
    Description description{.name = variable_name(array),
                            .units = array.attributes.text("units"),
                            .long_name = array.attributes.text("long_name"),
                            .parameter = array.maps ? array.attributes.text("grib_parameter") : "",
                            .remark = array.remark,
                            .lost_windows = array.attributes.find(kLostWindows) != nullptr,
                            .auxiliary = index_.is_auxiliary(array)};
    StoredVariable variable{.offset = array.offset, .maps = array.maps};
    try {
      check_limits(array);
      interpret(array, description, variable);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      description = {.name = description.name, .auxiliary = description.auxiliary, .problem = error.what()};
      variable = {.time = times_.none()};
    }
    variable.description = std::make_shared<const Description>(std::move(description));
    return variable;
  }

 private:
  void interpret(const Array& array, Description& description, StoredVariable& variable) {
    const auto known = file_.known_dimensions(array);
    const Roles roles = find_roles(index_, array, known.value_or(field_.dims));
    for (int axis = 0; axis < array.rank(); ++axis) {
      if (array.layout.shape[axis] == 0 && axis != roles.time)
        fail(ErrorCode::unsupported,
             "its dimension '{}' is empty, as after a selection that matched nothing; make the file with one that does",
             roles.names[axis]);
    }
    const ProducerMeaning meaning = meaning_of(array);
    const std::optional<RadarImage>& radar = meaning.radar;
    description.channel_axes = channels_.dimensions_of(array, roles);
    description.scalars = channels_.scalars_of(array, roles);
    description.statistic = array.maps ? array.maps->statistic : meaning.statistic;
    description.span_rule = meaning.span ? format_span(*meaning.span) : "";
    description.bucket = meaning.bucket;
    description.is_invariant = meaning.is_invariant;
    description.is_class = holds_classes(array);
    if (roles.is_gridless) {
      variable = {.time = times_of(array, roles, meaning, description), .packing = to_packing({})};
      return read_gridless(file_, array, roles, description);
    }
    description.grid = grid_of(array, roles, radar);
    description.by_position = roles.by_position && !radar;
    description.vector_part = find_vector_part(array, index_.file_attributes(), *description.grid);
    if (radar) {
      description.units = radar->units;
      description.long_name = radar->quantity;
      description.auxiliary = radar->auxiliary;
    }

    if (roles.time < 0 && known) {
      variable.time = times_.none();
    } else if (roles.time < 0 && radar && radar->time) {
      variable.time = TimeAxes::at(*radar->time);
    } else {
      variable.time = times_of(array, roles, meaning, description);
    }
    if (meaning.covered) variable.time = with_span(variable.time, *meaning.covered);

    Encoding encoding = encoding_of(array, radar);
    description.other_spellings = join(encoding.other_spellings, ", ");
    Layout& layout = description.layout = array.layout;
    if (array.slice) {
      layout.array = array.slice->array;
      layout.holds_variables = true;
      description.slice_at = Position{};
      (*description.slice_at)[array.slice->axis] = array.slice->position;
    }
    layout.stored_type = encoding.type;
    // A cache holds what was read, and GRIB has a bitmap for that.
    if (!marks_ && !array.maps) layout.columns_on_disc = find_columns_on_disc(description.grid);
    if (!missing_word(to_packing(encoding)) && (!layout.columns_on_disc.empty() || file_.has_holes(array)))
      widen(encoding);
    variable.packing = to_packing(encoding);
    layout.type = encoding.type;
    layout.time_axis = roles.time;
    layout.y_axis = roles.y;
    layout.x_axis = roles.x;
    layout.merge_axis = roles.merge;
    if (layout.chunk.empty()) cut_into_bands(layout);
  }

  /// Null but in a cache that says.
  [[nodiscard]] const zarr::CacheMarks::Times* cached_times(const Array& array) const {
    if (!marks_) return nullptr;
    const auto found = marks_->times.find(variable_name(array));
    return found != marks_->times.end() ? &found->second : nullptr;
  }

  /// A cache has the attributes of its first source, and marks for what all of its sources meant.
  [[nodiscard]] ProducerMeaning meaning_of(const Array& array) const {
    ProducerMeaning meaning = meaning_by_producers(index_, array);
    if (!marks_) return meaning;
    meaning.calendar.reset();
    meaning.covered.reset();
    if (const auto* times = cached_times(array)) {
      meaning.run_start.reset();
      meaning.statistic = times->statistic;
      meaning.span = times->rule.empty() ? std::nullopt : std::optional{parse_span(times->rule)};
    }
    return meaning;
  }

  /// Its dates were counted anew, so another calendar would not give those that it gives the sources.
  void require_cached_calendar(const TimeAxis& axis) const {
    if (!marks_ || !field_.calendar || axis.kind != TimeAxis::Kind::dates ||
        same_timeline(*field_.calendar, axis.calendar))
      return;
    fail(ErrorCode::unsupported,
         "it was cached in the {} calendar, and not the {}; convert the files again with mode = \"overwrite\"",
         name(axis.calendar), name(*field_.calendar));
  }

  std::shared_ptr<const TimeAxis> times_of(const Array& array, const Roles& roles, const ProducerMeaning& meaning,
                                           Description& description) {
    TimeAxes::Found found = times_.of(array, roles, meaning);
    for (const ChannelAxis& axis : description.channel_axes) {
      const Array* coordinate = roles.coordinates[axis.axis];
      if (!found.gives_run_starts || coordinate == nullptr || !lead_time_unit(*coordinate)) continue;
      description.lead_dimension = axis.name;
      found.coordinate = coordinate;
    }
    std::vector<std::string> names;
    if (roles.time >= 0) names.push_back(roles.names[roles.time]);
    if (found.coordinate != nullptr) names.emplace_back(base_name(found.coordinate->name()));
    if (const Statistic statistic = statistic_by_cell_methods(array, names); statistic != Statistic::unknown) {
      description.statistic = statistic;
      description.has_cell_method = true;
    }
    require_cached_calendar(*found.axis);
    if (const auto* times = cached_times(array))
      found.coordinate = times->coordinate.empty() ? nullptr : file_.find(times->coordinate);
    return times_.completed(found, description.statistic != Statistic::instant, meaning);
  }

  [[nodiscard]] Encoding encoding_of(const Array& array, const std::optional<RadarImage>& radar) const {
    const std::string_view name = without_qualifiers(variable_name(array));
    const StatedPacking stated = packing_for(field_.packing, name);
    if (radar) return with_stated_packing(radar->encoding, stated);
    if (array.has_unknown_missing_values && !stated.missing && !stated.valid) {
      fail(ErrorCode::unsupported,
           "its producer marks missing cells by numbers that the file does not state; look them up, and give them as "
           "in packing = {{ missing = [-99, -999] }}");
    }
    // No stored value would mean the same in two maps that are packed one by one, so all applies to physical ones.
    if (const auto missing = array.attributes.numbers("missing_value");
        array.maps && (!missing.empty() || !format_packing(stated).empty())) {
      return with_stated_packing({.type = DType::float32, .missing = missing}, stated);
    }
    if (!marks_) return read_encoding(array, {.netcdf = file_.is_netcdf(), .file = &index_.file_attributes()}, stated);
    // A cache holds the values as they were read, so nothing may be applied a second time.
    const std::string now = format_packing(stated);
    const std::string then = format_packing(packing_for(marks_->reading.packing, name));
    if (!now.empty() && now != then) {
      fail(ErrorCode::unsupported,
           "it was cached {}, and not with {}; convert the files again with mode = \"overwrite\"",
           then.empty() ? "without a packing" : "with the packing " + then, now);
    }
    return read_encoding(array, {.cf_only = true}, {});
  }

  std::shared_ptr<const Grid> grid_of(const Array& array, const Roles& roles, const std::optional<RadarImage>& radar) {
    const bool has_rows = !roles.is_flat;
    const GridKey key{has_rows ? roles.names[roles.y] + "/" + roles.names[roles.x] : array.dimensions[roles.x],
                      {has_rows ? array.layout.shape[roles.y] : 0, array.layout.shape[roles.x]},
                      {has_rows ? roles.coordinates[roles.y] : nullptr, roles.coordinates[roles.x], roles.latitude,
                       roles.longitude, find_grid_mapping(file_, array)}};
    auto& known = grids_[key];
    if (!known) {
      Grid grid = read_grid(index_, array, roles, memory_);
      if (radar) {
        grid.projection = radar->projection;
        grid.mapping_numbers = radar->mapping_numbers;
      }
      known = std::make_shared<const Grid>(std::move(grid));
    }
    return known;
  }

  using GridKey = std::tuple<std::string, std::array<Index, 2>, Arrays>;

  const CoordinateIndex& index_;
  const Container& file_;
  const Field& field_;
  const std::optional<zarr::CacheMarks>& marks_;
  GridMemory& memory_;
  TimeAxes times_;
  ChannelAxes channels_;
  std::map<GridKey, std::shared_ptr<const Grid>> grids_;
};

}  // namespace

void WantedArrays::add(std::string_view name) { last_parts.emplace(base_name(without_qualifiers(name))); }

void WantedArrays::add(const Field& field) {
  all_data = all_data || field.vars.empty();
  for (const VariableName& name : field.vars) add(name.stored);
}

bool WantedArrays::has(const ArrayName& array) const {
  return (all_data && !array.auxiliary) || last_parts.contains(base_name(without_qualifiers(array.name)));
}

Opening opening_for(const WantedArrays& wanted, const Reporter& reporter) {
  return {[&wanted](const std::string& name, bool is_second_name) {
            return wanted.has({name, is_second_name});
          },
          &reporter};
}

FileInfo describe_file(const SourceFile& file, const Container& stored, const Field& field, const WantedArrays& wanted,
                       GridMemory& memory, const Reporter& reporter) {
  const auto marks = zarr::is_cache(file) ? zarr::read_marks(file) : std::nullopt;
  const auto is_wanted = [&](const Array& array) { return wanted.has({variable_name(array)}); };
  const std::unique_ptr<Container> rearranged = in_orthogonal_form(file, stored, memory, is_wanted);
  const Container& container = rearranged ? *rearranged : stored;
  const CoordinateIndex index{container};
  Describer describer{index,
                      field,
                      marks,
                      {.may_be_bounded = file.store && !marks, .calendar = marks ? std::nullopt : field.calendar},
                      memory};
  FileInfo info{.format = container.format(),
                .fingerprint = container.fingerprint(),
                .has_steps = index.most_steps() > 0 && field.dims.time != "none",
                .is_self_contained = container.is_self_contained()};
  std::vector<ArrayName> skipped;
  for (const Array& array : container.arrays()) {
    reporter.poll();
    ArrayName name{variable_name(array), index.is_auxiliary(array)};
    if (wanted.has(name)) {
      info.variables.push_back(describer.describe(array));
      // No stamp of a store vouches for the values of its arrays.
      if (file.store && info.variables.back().description->is_gridless()) info.is_self_contained = false;
    } else {
      skipped.push_back(std::move(name));
    }
  }
  info.skipped = std::make_shared<const std::vector<ArrayName>>(std::move(skipped));
  return info;
}

std::string_view without_qualifiers(std::string_view name) { return name.substr(0, name.find('@', 1)); }

std::shared_ptr<const Description> under_name(std::shared_ptr<const Description> description, const std::string& name) {
  if (description->name == name) return description;
  auto renamed = std::make_shared<Description>(*description);
  renamed->name = name;
  return renamed;
}

}  // namespace gridstream
