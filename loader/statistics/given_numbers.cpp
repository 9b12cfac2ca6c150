#include "loader/statistics/given_numbers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/catalogue/variables/channels.hpp"
#include "readers/cf/values/packing_rules.hpp"
#include "readers/cf/values/units.hpp"
#include "readers/formats/format.hpp"
#include "readers/formats/zarr/anemoi.hpp"
#include "readers/formats/zarr/store.hpp"

namespace gridstream {
namespace {

/// Where one channel lies along one dimension of its variable.
struct AxisPlace {
  const ChannelAxis* axis;
  Index position;
};

std::vector<AxisPlace> places_of(const FieldData& field, Index channel) {
  if (field.is_computed(channel)) return {};
  const Variable& variable = field.series.variables[field.series.channels[channel].variable];
  std::vector<AxisPlace> places;
  Index rest = channel - variable.channels.begin;
  for (auto axis = variable.axes.rbegin(); axis != variable.axes.rend(); ++axis) {
    places.push_back({&*axis, rest % axis->size()});
    rest /= axis->size();
  }
  for (const ChannelAxis& scalar : variable.description->scalars) places.push_back({&scalar, 0});
  return places;
}

/// The names that a file may know a channel's variable by, best first.
std::vector<std::string> names_in_files(const FieldData& field, Index channel) {
  if (field.is_computed(channel)) {
    const std::string name = field.channel_name(channel);
    return {name, name.substr(name.find('.') + 1)};  // Without its maker's, if it has one.
  }
  const Variable& variable = field.series.variables[field.series.channels[channel].variable];
  return {variable.name, variable.description->name};
}

/// What is known of the values of a channel as they reach a transform.
struct Quantity {
  std::string units;         ///< Empty if they are not known.
  bool is_change = false;    ///< A difference, an anomaly or a deviation, in which the zero of a scale plays no part.
  bool is_repacked = false;  ///< The job's `packing` scales it, so its files may no longer tell its units.
};

Quantity quantity_reaching(const FieldData& field, Index place, Index channel) {
  Quantity quantity{.units = field.units(channel)};
  for (const Transform& earlier : std::span{field.spec->transform}.first(place)) {
    if (!field.is_for(earlier, channel)) continue;
    if (std::holds_alternative<Difference>(earlier) || std::holds_alternative<Anomaly>(earlier)) {
      quantity.is_change = true;
    } else if (!std::holds_alternative<Clip>(earlier) && !std::holds_alternative<Fill>(earlier)) {
      quantity.units.clear();
    }
  }
  const std::string stored_name = names_in_files(field, channel)[1];
  for (const StatedPacking& entry : field.spec->packing) {
    const bool applies = entry.vars.empty() || std::count(entry.vars.begin(), entry.vars.end(), stored_name) > 0;
    if (applies && (entry.scale || entry.offset)) quantity.is_repacked = true;
  }
  return quantity;
}

/// In kelvin. Empty for other units than those two.
std::optional<double> zero_of_temperature(std::string_view units) {
  if (same_units(units, "K")) return 0;
  return same_units(units, "degC") ? std::optional{273.15} : std::nullopt;
}

/// A number in the units of a quantity. Empty if it cannot be told.
std::optional<double> in_units_of(const Quantity& quantity, double number, std::string_view units) {
  if (same_units(units, quantity.units)) return number;
  if (quantity.is_repacked) return std::nullopt;
  const auto zero = zero_of_temperature(units);
  const auto wanted_zero = zero_of_temperature(quantity.units);
  if (zero && wanted_zero) return quantity.is_change ? number : number + (*zero - *wanted_zero);
  if (zero || wanted_zero) return std::nullopt;
  const auto factor = conversion_factor(usual_spelling(units), usual_spelling(quantity.units));
  return factor ? std::optional{number * *factor} : std::nullopt;
}

/// One file of numbers. Its errors have the bare cause.
class NumbersFile {
 public:
  /// An anemoi dataset gives its statistic `usual`, unless the path goes on to name another.
  NumbersFile(const std::string& written, std::string_view usual, const JobOrigin& origin, Reporter& reporter) {
    const Location location = location_of(written, origin);
    const bool is_in_store = is_array_of_store(location);
    source_ = find_source(is_in_store ? location.parent() : location, reporter);
    file_ = open_container(*source_);
    const bool is_anemoi = std::any_of(file_->arrays().begin(), file_->arrays().end(),
                                       [](const Array& array) { return array.slice.has_value(); });
    if (is_in_store && !is_anemoi) refuse("is no anemoi dataset, so name it without one of its arrays");
    if (is_anemoi) read_statistic(is_in_store ? name_in_store(written) : std::string{usual});
  }

  [[nodiscard]] double number_for(const FieldData& field, Index channel, const Quantity& quantity) const {
    const Array& array = array_for(field, channel);
    const auto number = static_cast<double>(array.slice ? statistic_of(array) : number_in(array, field, channel));
    if (!std::isfinite(number)) refuse(fmt::format("its number for '{}' is missing", field.channel_name(channel)));
    const std::string units = array.attributes.text("units");
    if (const auto converted = in_units_of(quantity, number, units)) return *converted;
    fail(ErrorCode::invalid_job,
         "{}: its number for '{}' is in {}, and the data is in {}; bring the data into those units with a scale or an "
         "offset before normalise, or with {{ scale = 1 }} if it has them already",
         source_->shown, field.channel_name(channel), units, quantity.units);
  }

 private:
  static Location location_of(const std::string& written, const JobOrigin& origin) {
    if (is_url(written)) return Location::of(written);
    return Location::of(origin.file.parent_path() / expand_home(written));
  }

  static std::string name_in_store(std::string_view path) {
    return std::string{base_name(path.substr(0, path.find_last_not_of('/') + 1))};
  }

  /// Or would be, if it were there. A group in a store is a store of its own.
  static bool is_array_of_store(const Location& location) {
    return location.status().kind != Status::Kind::object && !location.child(".zgroup").exists() &&
           zarr::root_key(location.parent()) == ".zgroup";
  }

  void read_statistic(const std::string& name) {
    auto numbers = zarr::read_anemoi_statistic(*source_, name);
    if (!numbers) {
      fail(
          ErrorCode::invalid_job,
          "{}: has no statistic '{}'; name one of its folders, such as stdev or statistics_tendencies_6h_stdev, or let "
          "gridstream compute them",
          source_->shown, name);
    }
    statistic_ = std::move(*numbers);
  }

  [[nodiscard]] Number statistic_of(const Array& variable) const {
    if (std::ssize(statistic_) != variable.layout.shape[variable.slice->axis])
      refuse("what is named in it has not one number for each variable");
    return statistic_[variable.slice->position];
  }

  [[nodiscard]] Number number_in(const Array& array, const FieldData& field, Index channel) const {
    const std::vector<AxisPlace> places = places_of(field, channel);
    Position position{};
    for (int dimension = 0; dimension < array.rank(); ++dimension)
      position[dimension] = position_along(axis_of(array, dimension), places, field.channel_name(channel));
    return read_coordinate(*file_, array, position, 1)[0];
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail(ErrorCode::invalid_job, "{}: {}; name another file, or leave the channel out with normalise's vars",
         source_->shown, cause);
  }

  [[nodiscard]] const Array& array_for(const FieldData& field, Index channel) const {
    const std::vector<std::string> names = names_in_files(field, channel);
    for (const std::string& name : names) {
      const Array* array = file_->find(name);
      if (array == nullptr) continue;
      if (array->kind != Array::Kind::numbers) refuse(fmt::format("its '{}' holds no numbers", name));
      if (!array->problem.empty()) refuse(fmt::format("its '{}' cannot be read: {}", name, array->problem));
      return *array;
    }
    std::vector<std::string> present;
    for (const Array& array : file_->arrays()) present.push_back(array.name());
    fail(ErrorCode::invalid_job,
         "{}: has no variable '{}', only {}; rename the field's variable to match, like vars = {{ NAME = \"{}\" }}, or "
         "leave it out with normalise's vars",
         source_->shown, names[0], abridge(present), names[1]);
  }

  [[nodiscard]] ChannelAxis axis_of(const Array& array, int dimension) const {
    ChannelAxis axis{.name = std::string{base_name(array.dimensions[dimension])}};
    const Index length = array.layout.shape[dimension];
    if (length < 1 || length > kMaxChannels)
      refuse(fmt::format("its '{}' has {} positions along '{}'", array.name(), length, axis.name));
    axis.values.resize(length);
    std::iota(axis.values.begin(), axis.values.end(), 0);
    const Array* coordinate = file_->find(array.dimensions[dimension]);
    if (coordinate == nullptr || coordinate->rank() == 0 || coordinate->layout.shape[0] != length) return axis;
    if (coordinate->kind == Array::Kind::characters || coordinate->kind == Array::Kind::strings) {
      axis.labels = file_->read_text(*coordinate);
    } else if (coordinate->kind == Array::Kind::numbers && coordinate->rank() == 1) {
      const std::vector<Number> values = read_coordinate(*file_, *coordinate);
      std::transform(values.begin(), values.end(), axis.values.begin(),
                     [](Number x) { return static_cast<double>(x); });
      axis.has_coordinates = true;
      axis.units = coordinate->attributes.text("units");
    }
    return axis;
  }

  /// Levels go by many names, so a dimension that has no namesake is taken for the vertical one, or the only one.
  [[nodiscard]] Index position_along(const ChannelAxis& stored, std::span<const AxisPlace> places,
                                     const std::string& channel) const {
    auto place = std::find_if(places.begin(), places.end(), [&](AxisPlace p) { return p.axis->name == stored.name; });
    if (place == places.end() && stored.size() == 1 && !is_level(stored)) return 0;  // Left from taking the mean.
    if (place == places.end()) {
      place = std::find_if(places.begin(), places.end(),
                           [&](AxisPlace p) { return p.axis->is_vertical || places.size() == 1; });
    }
    if (place == places.end()) refuse(fmt::format("its numbers for '{}' vary along '{}'", channel, stored.name));
    if (place->axis->has_coordinates && !stored.has_coordinates && stored.labels.empty())
      refuse(fmt::format("its '{}' has no coordinate to match that of '{}' with", stored.name, channel));
    const std::optional<Index> found = find_same_position(stored, *place->axis, place->position);
    if (!found) refuse(fmt::format("has no number for '{}' along its '{}'", channel, stored.name));
    return *found;
  }

  static bool is_level(const ChannelAxis& axis) {
    return axis.name.find("lev") != std::string::npos || (!axis.units.empty() && conversion_factor(axis.units, "Pa"));
  }

  std::shared_ptr<SourceFile> source_;
  std::unique_ptr<Container> file_;
  std::vector<Number> statistic_;  ///< Of an anemoi dataset.
};

}  // namespace

Normalise with_numbers_from_files(const FieldData& field, Index place, const JobOrigin& origin, Reporter& reporter) {
  std::vector<Index> channels;
  const Transform& step = field.spec->transform[place];
  const auto& normalise = std::get<Normalise>(step);
  for (Index channel = 0; channel < field.channels(); ++channel) {
    if (field.is_for(step, channel)) channels.push_back(channel);
  }
  const auto read = [&](const std::string& path, std::string_view statistic) {
    std::vector<double> numbers(channels.size());
    if (path.empty()) return numbers;
    try {
      const NumbersFile file{path, statistic, origin, reporter};
      for (std::size_t i = 0; i < numbers.size(); ++i) {
        Quantity quantity = quantity_reaching(field, place, channels[i]);
        if (statistic == "stdev") quantity.is_change = true;
        numbers[i] = file.number_for(field, channels[i], quantity);
      }
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", locate(origin, key_of(*field.spec, "transform")), error.what());
    }
    return numbers;
  };

  const StatisticsFiles& files = normalise.files;
  const bool by_range = !files.min.empty();
  const std::string& spread_file = by_range ? files.max : files.std;
  Normalise given{.method = Normalise::Method::given,
                  .centre = by_range ? read(files.min, "minimum") : read(files.mean, "mean"),
                  .spread = read(spread_file, by_range ? "maximum" : "stdev"),
                  .vars = normalise.vars};
  for (std::size_t i = 0; i < channels.size(); ++i) {
    if (by_range) given.spread[i] -= given.centre[i];
    if (given.spread[i] >= std::numeric_limits<float>::min()) continue;
    fail_at(origin, key_of(*field.spec, "transform"),
            fmt::format("{}: gives '{}' a spread of {}, which cannot be divided by; leave it out with normalise's vars",
                        spread_file, field.channel_name(channels[i]), given.spread[i]));
  }
  return given;
}

}  // namespace gridstream
