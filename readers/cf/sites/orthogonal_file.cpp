#include "readers/cf/sites/orthogonal_file.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "core/values/hash.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/grids/coordinate_index.hpp"
#include "readers/cf/grids/flat_grids.hpp"
#include "readers/cf/sites/observation_scheme.hpp"
#include "readers/cf/sites/site_lists.hpp"
#include "readers/cf/values/packing_rules.hpp"

namespace gridstream {
namespace {

using Form = ObservationTable::Form;

/// The arrays that tell the site and the time of each observation.
struct ObservationArrays {
  Form form = Form::contiguous;
  const Array* time = nullptr;
  const Array* link = nullptr;  ///< The counts or the indices of a ragged form.
  std::string site_dimension;
};

bool is_numeric_dates(const Array& array) { return array.kind == Array::Kind::numbers && holds_dates(array); }

/// Of the arrays with just these dimensions, the one with the best claim to be the time.
const Array* dates_along(const Container& file, const std::vector<std::string>& dimensions) {
  const Array* best = nullptr;
  for (const Array& array : file.arrays()) {
    if (array.dimensions != dimensions || !is_numeric_dates(array)) continue;
    if (best == nullptr || meaning_of_dates(array) > meaning_of_dates(*best)) best = &array;
  }
  return best;
}

std::optional<ObservationArrays> as_link_of_ragged_form(const Container& file, const Array& link) {
  if (link.rank() != 1 || link.kind != Array::Kind::numbers) return std::nullopt;
  const std::string group{group_of(link.dimensions[0])};
  ObservationArrays found{.link = &link};
  if (const std::string name = link.attributes.text("sample_dimension"); !name.empty()) {
    found.time = dates_along(file, {group + name});
    found.site_dimension = link.dimensions[0];
  } else if (const std::string sites = link.attributes.text("instance_dimension"); !sites.empty()) {
    found.form = Form::indexed;
    found.time = dates_along(file, link.dimensions);
    found.site_dimension = group + sites;
  }
  return found.time != nullptr ? std::optional{found} : std::nullopt;
}

/// Beside a time axis that all sites share, the exact time of each report is only one more variable.
std::optional<ObservationArrays> as_time_of_incomplete_form(const CoordinateIndex& index, const Array& time) {
  if (time.rank() != 2 || !is_numeric_dates(time) || looks_auxiliary(time)) return std::nullopt;
  for (const int axis : {0, 1}) {
    if (lists_sites(index, time, axis) && dates_along(index.file(), {time.dimensions[1 - axis]}) == nullptr &&
        dates_along(index.file(), time.dimensions) == &time)
      return ObservationArrays{axis == 0 ? Form::site_by_row : Form::site_by_column, &time, nullptr,
                               time.dimensions[axis]};
  }
  return std::nullopt;
}

/// Tracks and profiles are stored in the same forms, but have no fixed places.
bool has_fixed_sites(const CoordinateIndex& index, const ObservationArrays& arrays) {
  const std::string feature = lower(index.file_attributes().text("featuretype"));
  if (!feature.empty()) return feature == "timeseries";
  const auto& all = index.file().arrays();
  return std::none_of(all.begin(), all.end(), [&](const Array& array) {
    return identifies_other_features(array) || (is_cell_latitude(array) && array.dimensions == arrays.time->dimensions);
  });
}

std::vector<ObservationArrays> find_observations(const Container& file) {
  std::optional<CoordinateIndex> index;
  std::vector<ObservationArrays> found;
  for (const Array& array : file.arrays()) {
    std::optional<ObservationArrays> one = as_link_of_ragged_form(file, array);
    if (!one && (array.rank() != 2 || !is_numeric_dates(array))) continue;
    if (!index) index.emplace(file);
    if (!one) one = as_time_of_incomplete_form(*index, array);
    if (one && has_fixed_sites(*index, *one)) found.push_back(std::move(*one));
  }
  return found;
}

/// Null unless it has a pair for each observation.
const Array* bounds_of_observations(const Container& file, const Array& time) {
  const std::string name = time.attributes.text("bounds");
  const Array* bounds = name.empty() ? nullptr : file.resolve(name, time);
  const bool fits = bounds != nullptr && bounds->kind == Array::Kind::numbers && bounds->rank() == time.rank() + 1 &&
                    bounds->layout.shape.back() == 2 && bounds->cells() == 2 * time.cells();
  return fits ? bounds : nullptr;
}

/// Goes once through the times of all observations, and makes their table. Errors have the bare cause.
class ObservationScan {
 public:
  ObservationScan(const Container& file, const ObservationArrays& arrays, GridMemory& memory)
      : file_(file),
        arrays_(arrays),
        time_(*arrays.time),
        bounds_(bounds_of_observations(file, time_)),
        memory_(memory) {
    table_.form = arrays.form;
    table_.time_array = time_.name();
    if (arrays.form == Form::indexed) table_.index_array = arrays.link->name();
    table_.has_whole_times = is_integer(time_.layout.stored_type) && time_.attributes.find("scale_factor") == nullptr &&
                             time_.attributes.find("add_offset") == nullptr;
    count_sites();
    const GridMemory::Hold working = memory.hold(bytes_to_read_from(time_));
    // Reading a compressed chunk costs the same for a part as for all of it.
    constexpr Index kObservationsInRead = 16 * ObservationTable::kStretchObservations;
    for (Index first = 0; first < time_.cells(); first += kObservationsInRead)
      scan({first, std::min(first + kObservationsInRead, time_.cells())});
    if (times_.empty())
      fail(ErrorCode::unsupported, "its '{}' holds no time; give its reports their times, or leave the file out",
           time_.name());
    for (const auto& entry : times_) table_.time_keys.push_back(entry.first);
    for (ObservationTable::Stretch& stretch : table_.stretches)
      stretch.steps = {table_.time_keys.count_below(stretch.steps.begin),
                       table_.time_keys.count_below(stretch.steps.end) + 1};
  }

  [[nodiscard]] const ObservationTable& table() const { return table_; }
  [[nodiscard]] const Array* bounds() const { return bounds_; }
  [[nodiscard]] Index digest() const { return digest_.value(); }

  /// [steps, 2]
  [[nodiscard]] std::vector<Number> bounds_of_steps() const {
    std::vector<Number> pairs;
    for (const auto& entry : times_) pairs.insert(pairs.end(), entry.second.begin(), entry.second.end());
    return pairs;
  }

 private:
  using Bounds = std::array<Number, 2>;

  void count_sites() {
    for (const Array& array : file_.arrays()) {
      const auto place = std::find(array.dimensions.begin(), array.dimensions.end(), arrays_.site_dimension);
      if (place != array.dimensions.end()) table_.sites = array.layout.shape[place - array.dimensions.begin()];
    }
    if (table_.sites < 1 || table_.sites > kMostSites) {
      fail(ErrorCode::unsupported, "its '{}' has {} sites; give it from 1 to {}, each with its position",
           arrays_.site_dimension, table_.sites, kMostSites);
    }
    if (arrays_.form != Form::contiguous) return;
    Number sum = 0;
    for (const Number count : read_coordinate(file_, *arrays_.link)) {
      sum += std::isnan(count) ? 0 : count;
      if (count < 0 || sum > static_cast<Number>(time_.cells())) {
        fail(ErrorCode::unsupported, "the counts in its '{}' do not fit its {}; correct them", arrays_.link->name(),
             count_of(time_.cells(), "observation"));
      }
      table_.site_ends.push_back(static_cast<Index>(sum));
    }
  }

  /// Until all times are known, the `steps` of a stretch are the keys of its first time and its last.
  void scan(Range numbers) {
    Interruptible::poll();
    const std::vector<ObservationTable::Observation> observations = table_.read(file_, numbers);
    digest_.add(std::as_bytes(std::span{observations}));
    std::vector<Number> pairs;
    if (bounds_ != nullptr) pairs = read_coordinate_in_order(file_, *bounds_, {2 * numbers.begin, 2 * numbers.end});
    for (Index i = 0; i < numbers.size(); ++i) {
      const auto [site, key] = observations[i];
      if (site == ObservationTable::kNone) continue;
      add_time(key, pairs.empty() ? Bounds{} : Bounds{pairs[2 * i], pairs[2 * i + 1]});
      const Index number = numbers.begin + i;
      std::vector<ObservationTable::Stretch>& all = table_.stretches;
      if (all.empty() || number - all.back().observations.begin >= ObservationTable::kStretchObservations)
        all.push_back({{number, number}, {key, key}, {site, site}});
      auto& [own, keys, sites] = all.back();
      own.end = number + 1;
      keys = {std::min(keys.begin, key), std::max(keys.end, key)};
      sites = {std::min(sites.begin, site), std::max(sites.end, site + 1)};
    }
  }

  void add_time(Index key, const Bounds& bounds) {
    // Mostly it is the time of the observation before, or the next one.
    if (last_ != times_.end() && last_->first != key) ++last_;
    if (last_ == times_.end() || last_->first != key) last_ = times_.try_emplace(key, bounds).first;
    if (last_->second != bounds && !std::isnan(bounds[0])) {
      if (!std::isnan(last_->second[0])) {
        fail(ErrorCode::unsupported,
             "by its '{}', values of one time cover different spans at different sites; give each kind its own file",
             bounds_->name());
      }
      last_->second = bounds;
    }
    constexpr Index kTimesInHold = 64 * kKiB;
    constexpr Index kBytesPerTime = 176;  // Its node, and its places in the lists that are made from the nodes.
    if (std::ssize(times_) < kTimesInHold * (std::ssize(holds_) + 1)) return;
    if (std::ssize(times_) > kMaxAxisLength) {
      fail(ErrorCode::unsupported, "its sites have over {} different times; round them to a clock that they share",
           kMaxAxisLength);
    }
    holds_.push_back(memory_.hold(kTimesInHold * kBytesPerTime));
  }

  const Container& file_;
  const ObservationArrays& arrays_;
  const Array& time_;
  const Array* bounds_;
  GridMemory& memory_;
  ObservationTable table_;
  Digest digest_;
  std::map<Index, Bounds> times_;  ///< By key.
  std::map<Index, Bounds>::iterator last_ = times_.end();
  std::vector<GridMemory::Hold> holds_;
};

Index digest_of_values(const Container& file, const Array& array, Index start_with) {
  constexpr Index kValuesAtOnce = 128 * kKiB;
  Digest digest = Digest{}.add(start_with);
  for (Index first = 0; first < array.cells(); first += kValuesAtOnce) {
    Interruptible::poll();
    const std::vector<Number> numbers =
        read_in_order(array, {first, std::min(first + kValuesAtOnce, array.cells())},
                      [&](const Position& start, Index count) { return file.read_numbers(array, start, count); });
    const std::vector<double> values(numbers.begin(), numbers.end());
    digest.add(std::as_bytes(std::span{values}));
  }
  return digest.value();
}

/// A coordinate that is held in memory, and has physical values, in the place of a stored one.
Array held_in_place_of(const Array& stored, std::vector<std::string> dimensions, const std::vector<Index>& shape) {
  Array held{.kind = Array::Kind::numbers, .dimensions = std::move(dimensions), .attributes = stored.attributes};
  const bool is_packed =
      held.attributes.find("scale_factor") != nullptr || held.attributes.find("add_offset") != nullptr;
  for (const char* name : {"scale_factor", "add_offset", "_fillvalue", "missing_value", "_unsigned"})
    held.attributes.erase(name);
  held.layout.array = variable_name(stored);
  held.layout.type = held.layout.stored_type = is_packed ? DType::float64 : stored.layout.stored_type;
  held.layout.shape = held.layout.extent = shape;
  return held;
}

class OrthogonalFile final : public Container {
 public:
  OrthogonalFile(const SourceFile& source, const Container& file, std::span<const ObservationArrays> lists,
                 GridMemory& memory, FunctionRef<bool(const Array&)> is_wanted)
      : file_(file), is_store_(source.store != nullptr) {
    std::vector<Array> arrays = file.arrays();
    for (const ObservationArrays& list : lists) {
      try {
        rearrange(list, ObservationScan{file, list, memory}, is_wanted, arrays);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unsupported) throw;
        fail(ErrorCode::bad_data, "{}: {}", source.shown, error.what());
      }
    }
    std::erase_if(arrays, [&](const Array& array) {
      return std::any_of(lists.begin(), lists.end(), [&](const ObservationArrays& list) {
        return list.link != nullptr && list.link->name() == array.name();
      });
    });
    set_contents(file.format(), file.is_netcdf(), std::move(arrays));
  }

  [[nodiscard]] Attributes group_attributes(const std::string& group) const override {
    return file_.group_attributes(group);
  }

  [[nodiscard]] std::vector<Number> read_numbers(const Array& array, const Position& start,
                                                 Index count) const override {
    const auto held = held_.find(array.name());
    if (held == held_.end()) return file_.read_numbers(as_stored(array), start, count);
    const auto first = held->second.begin() + start[0] * strides_of(array.layout.shape)[0] + start[1];
    return {first, first + count};
  }

  [[nodiscard]] std::vector<std::string> read_text(const Array& array) const override {
    return file_.read_text(as_stored(array));
  }

  [[nodiscard]] Index fingerprint() const override { return file_.fingerprint(); }
  [[nodiscard]] bool is_self_contained() const override { return !is_store_ && file_.is_self_contained(); }

  [[nodiscard]] bool has_holes(const Array& array) const override {
    return !is_as_stored(array) || file_.has_holes(as_stored(array));
  }

 private:
  [[nodiscard]] bool is_as_stored(const Array& array) const {
    const Array* stored = file_.find(array.name());
    return stored != nullptr && stored->layout.scheme == array.layout.scheme;
  }

  [[nodiscard]] const Array& as_stored(const Array& array) const {
    if (!is_as_stored(array))
      fail(ErrorCode::unsupported, "its coordinate '{}' changes from report to report; remove it", array.name());
    return *file_.find(array.name());
  }

  /// `arrays` has the file's, in their order.
  void rearrange(const ObservationArrays& list, const ObservationScan& scan, FunctionRef<bool(const Array&)> is_wanted,
                 std::vector<Array>& arrays) {
    const auto table = std::make_shared<const ObservationTable>(scan.table());
    const Array& time = *list.time;
    const std::string& steps = variable_name(time);
    const std::string& own_dimension = time.dimensions[list.form == Form::site_by_row ? 1 : 0];
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const Array& stored = file_.arrays()[i];
      Array& array = arrays[i];
      if (std::count(stored.dimensions.begin(), stored.dimensions.end(), own_dimension) == 0) continue;
      if (&stored == &time) {
        array = held_in_place_of(time, {steps}, {table->time_keys.size()});
        for (const Index key : table->time_keys) held_[steps].push_back(table->time_of(key));
      } else if (&stored == scan.bounds()) {
        array = held_in_place_of(stored, {steps, stored.dimensions.back()}, {table->time_keys.size(), 2});
        held_[array.name()] = scan.bounds_of_steps();
      } else if (stored.kind != Array::Kind::numbers || !stored.problem.empty() || stored.rank() >= kMaxRank) {
        continue;
      } else if (stored.rank() >= time.rank() &&
                 std::equal(time.dimensions.begin(), time.dimensions.end(), stored.dimensions.begin())) {
        std::optional<Index> contents;
        if (is_store_) contents = is_wanted(stored) ? digest_of_values(file_, stored, scan.digest()) : 0;
        array.layout = layout_by_time_and_site(file_, stored, table, contents);
        array.offset = -1;
        array.dimensions.erase(array.dimensions.begin(), array.dimensions.begin() + time.rank());
        array.dimensions.insert(array.dimensions.begin(), steps);
        array.dimensions.push_back(list.site_dimension);
      } else if (stored.name() != own_dimension) {
        array.problem = fmt::format("does not begin with the dimensions of its times, {}; transpose it",
                                    join(time.dimensions, " and "));
      }
    }
  }

  const Container& file_;
  bool is_store_;
  std::map<std::string, std::vector<Number>> held_;  ///< The values of the time axes and their bounds, by name.
};

}  // namespace

std::unique_ptr<Container> in_orthogonal_form(const SourceFile& source, const Container& file, GridMemory& memory,
                                              FunctionRef<bool(const Array&)> is_wanted) {
  const std::vector<ObservationArrays> lists = find_observations(file);
  if (lists.empty()) return nullptr;
  return std::make_unique<OrthogonalFile>(source, file, lists, memory, is_wanted);
}

}  // namespace gridstream
