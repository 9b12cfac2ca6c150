#include "readers/formats/zarr/anemoi.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/formats/zarr/chunks/chunks.hpp"
#include "readers/formats/zarr/chunks/list_as_map.hpp"
#include "readers/formats/zarr/metadata/metadata.hpp"

namespace gridstream::zarr {
namespace {

enum DataAxis : int { kDates, kVariables, kMembers, kCells, kDataRank };

/// On the dates: those that are missing, in seconds, sorted.
constexpr const char* kMissingDates = "_missing_dates";

/// Lists of text and tables are kept as their JSON.
Json json_in(const Attributes& attributes, std::string_view name) {
  return Json::parse(attributes.text(name), nullptr, false);
}

Array* find_named(std::vector<Array>& arrays, std::initializer_list<std::string_view> names) {
  const auto found =
      std::find_if(arrays.begin(), arrays.end(), [&](const Array& array) { return is_one_of(array.name(), names); });
  return found != arrays.end() ? &*found : nullptr;
}

/// Cuts the last axis into rows and columns. Each chunk must hold whole rows.
void add_columns(Array& array, Index columns) {
  Layout& layout = array.layout;
  auto scheme = std::make_shared<Scheme>(scheme_of(layout));
  scheme->has_added_axis = true;
  layout.scheme = std::move(scheme);
  for (std::vector<Index>* lengths : {&layout.shape, &layout.extent, &layout.chunk}) {
    lengths->back() /= columns;
    lengths->push_back(columns);
  }
  array.dimensions.back() = "y";
  array.dimensions.emplace_back("x");
}

bool can_add_columns(const Array& array, Index columns) {
  const Layout& layout = array.layout;
  const auto transposes = [](const Filter& filter) { return filter.id == Filter::transpose; };
  return array.problem.empty() && layout.chunk.back() % columns == 0 && scheme_of(layout).shard.empty() &&
         std::none_of(layout.filters.begin(), layout.filters.end(), transposes);
}

class AnemoiDataset {
 public:
  AnemoiDataset(const SourceFile& store, const Attributes& root, std::vector<Array>& arrays)
      : store_(store),
        root_(root),
        data_(find_named(arrays, {"data"})),
        dates_(find_named(arrays, {"dates"})),
        latitudes_(find_named(arrays, {"latitudes", "latitude"})),
        longitudes_(find_named(arrays, {"longitudes", "longitude"})) {}

  [[nodiscard]] bool is_one() const {
    const std::string layout = root_.text("layout");
    if (data_ == nullptr || !names_variables(root_)) return false;
    if (is_one_of(layout, {"tabular", "trajectories"})) {
      fail(ErrorCode::unsupported,
           "{}: is an anemoi dataset with the layout '{}', and only 'gridded' is read; use the anemoi-datasets package",
           store_.shown, layout);
    }
    return data_->rank() == kDataRank && dates_ != nullptr && latitudes_ != nullptr && longitudes_ != nullptr;
  }

  /// Describes the coordinates in place, and returns the arrays that take the place of `data`.
  std::vector<Array> present() {
    const std::vector<std::string> names = variable_names();
    require_length(*dates_, kDates);
    require_length(*latitudes_, kCells);
    require_length(*longitudes_, kCells);
    data_->dimensions = {"time", "variable", "member", "cell"};
    describe_dates();
    describe_position(*latitudes_, "latitude", "degrees_north");
    describe_position(*longitudes_, "longitude", "degrees_east");
    std::vector<Array> added = restore_rows();

    const Json metadata = json_in(root_, "variables_metadata");
    for (Index i = 0; i < std::ssize(names); ++i) {
      Array& variable = added.emplace_back(*data_);
      variable.layout.array = names[i];
      variable.slice = ArraySlice{data_->name(), kVariables, i};
      variable.attributes = {};  // Only NaN is missing, whatever an absent chunk holds.
      variable.attributes.set("_FillValue", to_attribute("NaN"));
      const Json& units = member(member(metadata, names[i].c_str()), "units");
      if (units.is_string()) variable.attributes.set("units", {.text = units});
    }
    return added;
  }

 private:
  [[noreturn]] void fail_damaged(std::string_view cause) const {
    fail_as_damaged(store_.shown, fmt::format("is a damaged anemoi dataset: {}", cause));
  }

  void require_length(const Array& array, DataAxis axis) const {
    if (array.kind != Array::Kind::numbers || array.layout.shape != std::vector{data_->layout.shape[axis]})
      fail_damaged(
          fmt::format("'{}' is not a list of {} values, as 'data' needs", array.name(), data_->layout.shape[axis]));
  }

  /// Early datasets have a table in place of the list.
  [[nodiscard]] std::vector<std::string> variable_names() const {
    const Index count = data_->layout.shape[kVariables];
    std::map<Index, std::string> by_place;
    if (const Json list = json_in(root_, "variables"); list.is_array()) {
      for (Index place = 0; place < std::ssize(list); ++place)
        by_place[place] = list[place].is_string() ? list[place] : "";
    } else if (const Json table = json_in(root_, "name_to_index"); table.is_object()) {
      for (const auto& entry : table.items())
        by_place[entry.value().is_number_integer() ? entry.value().get<Index>() : -1] = entry.key();
    }
    std::vector<std::string> names;
    for (const auto& [place, name] : by_place) {
      if (place == std::ssize(names) && !name.empty()) names.push_back(name);
    }
    if (std::ssize(by_place) != count || std::ssize(std::set(names.begin(), names.end())) != count)
      fail_damaged(fmt::format("its attributes do not give the {} of 'data' a name each", count_of(count, "variable")));
    if (count > kMaxChannels)
      fail(ErrorCode::unsupported, "{}: has more than {} variables; split it", store_.shown, kMaxChannels);
    return names;
  }

  void describe_dates() {
    dates_->dimensions = {"time"};
    dates_->attributes.erase("_fillvalue");
    dates_->attributes.set("standard_name", {.text = "time"});
    const Json missing = json_in(root_, "missing_dates");
    if (!missing.is_array() || missing.empty()) return;
    if (dates_->attributes.text("units") != "seconds since 1970-01-01") fail_damaged("its dates do not count seconds");
    Attribute seconds{.type = DType::int64};
    for (const Json& text : missing) {
      const auto date = text.is_string() ? parse_date(text.get<std::string>()) : std::nullopt;
      const auto time = date ? to_time(*date, Calendar::proleptic_gregorian) : std::nullopt;
      if (!time) fail_damaged(fmt::format("its missing date {} is no date", to_text(text, -1)));
      const Index whole_seconds = *time / kSecond;
      seconds.numbers.push_back(static_cast<Number>(whole_seconds));
    }
    std::sort(seconds.numbers.begin(), seconds.numbers.end());
    dates_->attributes.set(kMissingDates, std::move(seconds));
  }

  static void describe_position(Array& array, const char* standard_name, const char* units) {
    array.dimensions = {"cell"};
    array.attributes = {};
    array.attributes.set("standard_name", {.text = standard_name});
    array.attributes.set("units", {.text = units});
  }

  /// Returns the positions as maps. It does nothing if the chunks cut through rows.
  std::vector<Array> restore_rows() {
    const std::vector<Number> shape = root_.numbers("field_shape");
    const Index cells = data_->layout.shape[kCells];
    if (shape.size() != 2 || !(shape[0] >= 2 && shape[1] >= 2) || shape[0] * shape[1] != static_cast<Number>(cells))
      return {};
    const auto columns = static_cast<Index>(shape[1]);
    if (cells % columns != 0 || !can_add_columns(*data_, columns)) return {};
    add_columns(*data_, columns);
    std::vector<Array> maps{list_as_map(*latitudes_, columns), list_as_map(*longitudes_, columns)};
    for (Array& map : maps) {
      map.dimensions = {"y", "x"};
      map.attributes.set(kAsList, {.text = map.name()});
      map.layout.array = "cell_" + map.name();
    }
    return maps;
  }

  const SourceFile& store_;
  const Attributes& root_;
  Array* data_;
  Array* dates_;
  Array* latitudes_;
  Array* longitudes_;
};

}  // namespace

bool names_variables(const Attributes& root) {
  return root.find("variables") != nullptr || root.find("name_to_index") != nullptr;
}

bool present_as_anemoi(const SourceFile& store, Attributes& root, std::vector<Array>& arrays) {
  AnemoiDataset dataset{store, root, arrays};
  if (!dataset.is_one()) return false;
  const std::vector<Array> added = dataset.present();
  std::erase_if(arrays, [](const Array& array) { return array.name() == "data"; });
  arrays.insert(arrays.begin(), added.begin(), added.end());

  Attributes kept;
  for (const char* name : {"description", "attribution", "licence"}) {
    if (const Attribute* attribute = root.find(name)) kept.set(name, *attribute);
  }
  root = std::move(kept);
  return true;
}

void blank_missing_dates(const Array& array, std::span<Number> values) {
  const Attribute* missing = array.attributes.find(kMissingDates);
  if (missing == nullptr) return;
  for (Number& value : values) {
    if (std::binary_search(missing->numbers.begin(), missing->numbers.end(), value))
      value = std::numeric_limits<Number>::quiet_NaN();
  }
}

std::optional<std::vector<Number>> read_anemoi_statistic(const SourceFile& store, const std::string& name) {
  const bool is_version_3 = store_of(store).is_version_3();
  const Location place = store.child(name + (is_version_3 ? "/zarr.json" : "/.zarray"));
  const std::optional<Json> document = read_document(place);
  if (!document) return std::nullopt;
  Array array;
  try {
    array = is_version_3 ? array_from_v3(name + "/", *document) : array_from_v2(name + "/", *document, Json::object());
  } catch (const std::exception& error) {
    fail_as_damaged(place.shown, fmt::format("is damaged: {}", error.what()));
  }
  const bool is_short_list =
      array.rank() == 1 && array.cells() <= kMaxChannels && array.layout.chunk_bytes() <= kMaxHeaderBytes;
  if (array.kind != Array::Kind::numbers || !array.problem.empty() || !is_short_list) return std::nullopt;
  return read_numbers_from_chunks(store, array, {}, array.cells());
}

DimensionNames anemoi_dimensions(const Array& variable) {
  return variable.rank() == kDataRank ? DimensionNames{"time", "none", "cell"} : DimensionNames{"time", "y", "x"};
}

}  // namespace gridstream::zarr
