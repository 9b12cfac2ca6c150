#include "loader/find_key.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "loader/fields/series_geometry.hpp"
#include "loader/hold/cell_positions.hpp"
#include "loader/sampling/keys.hpp"

namespace gridstream {
namespace {

constexpr Index kShortestMonth = 28 * kDay;

/// Daily and monthly means are stamped anywhere within their day or month, so a date finds them there.
bool is_time_meant(const Date& wanted, Time found, const Timeline& timeline) {
  const Date date = to_date(timeline.filed_under(found), timeline.calendar);
  if (wanted.microseconds != 0 || date.year != wanted.year || date.month != wanted.month) return false;
  return timeline.cadence >= kShortestMonth ? wanted.day == 1 : timeline.cadence >= kDay && date.day == wanted.day;
}

/// The members that have the labels of a query.
std::vector<bool> members_meant(const Members& members, const KeyQuery& query) {
  std::vector<bool> meant(members.count(), true);
  for (const auto& [name, label] : query.labels) {
    const auto place = members.place_of(name);
    if (!place) {
      fail(ErrorCode::misuse, "key: no field has '{}' among its `samples`; {}", name,
           members.names.empty() ? "leave it out" : suggest(name, members.names));
    }
    for (Index member = 0; member < members.count(); ++member)
      meant[member] = meant[member] && is_same_label(members.labels[member][*place], label);
    if (std::find(meant.begin(), meant.end(), true) == meant.end())
      fail(ErrorCode::not_found, "key: there is no such member with {} '{}'; {}", name, label,
           suggest(label, members.labels_under(*place)));
  }
  return meant;
}

/// The steps of the split's anchors that belong to the one member that a query means.
StridedList steps_of_member(const SplitPlan& split, const KeyQuery& query) {
  const Anchors& anchors = split.anchors;
  const AnchorAxis& axis = anchors.axis();
  if (axis.members.names.empty() && query.labels.empty()) return anchors.steps();
  const std::vector<bool> meant = members_meant(axis.members, query);
  StridedList steps;
  for (const Index step : anchors.steps()) {
    if (!meant[axis.member_of(step)]) continue;
    if (!steps.empty() && axis.member_of(steps.front()) != axis.member_of(step)) {
      fail(ErrorCode::misuse, "key: split '{}' has several members; give the labels of one, such as {}",
           split.spec->name, axis.members.describe(axis.member_of(steps.front())));
    }
    steps.push_back(step);
  }
  if (steps.empty())
    fail(ErrorCode::not_found, "key: split '{}' has no sample of that member; take another split", split.spec->name);
  return steps;
}

Index step_at_time(const StridedList& steps, const SplitPlan& split, const std::string& text) {
  const AnchorAxis& axis = split.anchors.axis();
  const Timeline& timeline = axis.timeline;
  if (text == "first") return steps.front();
  if (text == "last") return steps.back();
  if (!timeline.has_dates()) fail(ErrorCode::misuse, "key: the data has no dates; give a step in place of a time");
  const auto date = parse_typed_date(text);
  const auto time = date ? to_time(*date, timeline.calendar) : std::nullopt;
  if (!time) {
    fail(ErrorCode::misuse, "key: '{}' is no time of the {} calendar; write it like 2020-01-31T06, or as first or last",
         text, name(timeline.calendar));
  }
  const auto time_of = [&](Index place) { return axis.time_of(steps[std::clamp<Index>(place, 0, steps.size() - 1)]); };
  // "2020-01" is the mean of January, though December's may be stamped 2020-01-01.
  const bool names_month = std::count(text.begin(), text.end(), '-') == 1 && timeline.filed_under(*time) < *time;
  const Index next = steps.count_below(axis.step_of(timeline.times.count_below(*time + (names_month ? 1 : 0)), 0));
  if (next < steps.size() && (time_of(next) == *time || is_time_meant(*date, time_of(next), timeline)))
    return steps[next];
  const Time nearest =
      std::abs(time_of(next) - *time) < std::abs(time_of(next - 1) - *time) ? time_of(next) : time_of(next - 1);
  fail(ErrorCode::not_found, "key: split '{}' has no sample at {}; take another split, or its nearest, at {}",
       split.spec->name, format_time(*time, timeline.calendar), format_time(nearest, timeline.calendar));
}

/// Up to half a cell past the ends.
Index nearest_on_axis(const SplitPlan& split, const ViewAxis& view, const GridAxis& axis, bool is_longitude,
                      double wanted) {
  const auto distance = [&](double a, double b) { return std::abs(is_longitude ? longitude_difference(a, b) : a - b); };
  const auto is_nearer = [&](double a, double b) { return distance(a, wanted) < distance(b, wanted); };
  const Index cell = std::min_element(view.values.begin(), view.values.end(), is_nearer) - view.values.begin();
  double spacing = 0;
  for (const Index neighbour : {std::max<Index>(cell - 1, 0), std::min(cell + 1, view.size() - 1)})
    spacing = std::max(spacing, distance(view.values[cell], view.values[neighbour]));
  if (distance(view.values[cell], wanted) <= spacing / 2 + axis.tolerance()) return cell;
  fail(ErrorCode::not_found,
       "key: {} lies outside split '{}', whose '{}' runs from {:.7g} to {:.7g}; take a place inside", wanted,
       split.spec->name, axis.name, view.values.front(), view.values.back());
}

/// Near an edge, the patch shifts inwards.
Index origin_around(const PatchAxis& axis, std::optional<Index> centre, std::string_view names) {
  if (!centre && axis.choices() > 1)
    fail(ErrorCode::misuse, "key: the patch is smaller than the region; give {} for its centre", names);
  const Index choice = floor_div(centre.value_or(0) - axis.patch / 2 + axis.align / 2, axis.align);
  return axis.align *
         (axis.wraps ? floor_mod(choice, axis.choices()) : std::clamp<Index>(choice, 0, axis.choices() - 1));
}

}  // namespace

Index KeyFinder::step_of(const KeyQuery& query) {
  if (query.step && !query.time.empty()) fail(ErrorCode::misuse, "key: has both a time and a step; give one");
  if (query.step && query.labels.empty()) return *query.step;
  StridedList& steps = steps_of_members_[query.labels];
  if (steps.empty()) steps = steps_of_member(split_, query);
  const AnchorAxis& axis = split_.anchors.axis();
  if (query.step) return axis.step_of(std::clamp<Index>(*query.step, -1, axis.steps()), axis.member_of(steps.front()));
  if (!query.time.empty()) return step_at_time(steps, split_, query.time);
  if (steps.size() > 1) fail(ErrorCode::misuse, "key: the split has several times; give a time or a step");
  return steps.front();
}

void KeyFinder::make_place_finder(const Geometry& geometry) {
  constexpr Index kOwnBytes = 16 * kMiB;  // Among the program's own memory.
  const View& view = split_.view;
  const Index needed_bytes = geometry.has_plane()
                                 ? 0
                                 : product({view.y.size(), view.x.size(), PlaceFinder::kBytesPerCell}) +
                                       bytes_to_scan_positions(geometry.grid());
  if (needed_bytes > kOwnBytes) {
    if (auto room = engine_.pool().reserve(needed_bytes - kOwnBytes)) memory_.emplace(std::move(*room));
    if (!memory_) {
      fail(ErrorCode::memory,
           "key: the memory budget has no room for the grid's positions; give y and x, or raise memory.host by {}",
           format_setting(needed_bytes + needed_bytes / 4));
    }
  }
  GridMemory reserved;
  // The site at a place is the nearest of all, and not its neighbour that happens to be in this split.
  const Index sites = geometry.grid().x.size();
  places_.emplace(geometry,
                  has_sites_as_samples(opened_)
                      ? CellWindow{{{}, {0, 1, sites}}, 1, sites}
                      : CellWindow{{view.y.cells, view.x.cells}, view.y.size(), view.x.size()},
                  reserved);
}

FoundCell KeyFinder::cell_at(const KeyQuery& query) {
  const Series& series = opened_.grid_field().series;
  if (!places_ || !query.lat || !query.lon) {
    const Geometry geometry = geometry_of(series);
    const std::string by_axes =
        series.grid->is_flat ? "the number of a cell as x"
                             : fmt::format("y and x, along '{}' and '{}'", series.grid->y.name, series.grid->x.name);
    if (!geometry.has_positions())
      fail(ErrorCode::misuse, "key: {} {}, or give {}", series.files[0]->shown, geometry.why_no_positions(), by_axes);
    if (!query.lat || !query.lon)
      fail(ErrorCode::misuse, "key: on this grid a place needs both lat and lon; give both, or {}", by_axes);
    try {
      make_place_finder(geometry);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_job) throw;
      fail(ErrorCode::misuse, "key: {} {}, or give {}", series.files[0]->shown, error.what(), by_axes);
    }
  }
  const FoundCell cell = places_->find({*query.lat, *query.lon});
  if (!cell.is_covered()) {
    fail(ErrorCode::not_found,
         "key: lat {}, lon {} lies outside split '{}', or in a hole of its grid; take a place inside", *query.lat,
         *query.lon, split_.spec->name);
  }
  return cell;
}

/// From a cell of the whole grid to its place in the split.
Index KeyFinder::place_of_site(Index cell) const {
  if (const std::optional<Index> place = split_.view.x.find_key(cell)) return *place;
  const Grid& grid = *opened_.grid_field().series.grid;
  fail(ErrorCode::not_found, "key: split '{}' has no {} '{}'; take another split", split_.spec->name, grid.x.name,
       grid.site_name(cell));
}

Index KeyFinder::site_named(const std::string& name) {
  const Grid& grid = *opened_.grid_field().series.grid;
  if (!sites_) sites_.emplace(grid);
  std::vector<Index> cells;
  try {
    cells = sites_->find(name);
  } catch (const Error& error) {
    fail(error.code(), "key: {}", error.what());
  }
  if (cells.size() > 1) {
    fail(ErrorCode::misuse, "key: {} sites have the name '{}'; give lat and lon, or x = {:.0f} for the first",
         cells.size(), name, grid.x.values[cells[0]]);
  }
  return place_of_site(cells[0]);
}

Key KeyFinder::find(const KeyQuery& query) {
  const std::string& dimension = opened_.grid_field().series.grid->x.name;
  const bool has_place = query.lat || query.lon || query.x;
  if (!query.labels.contains(dimension) || !names_sites(opened_, dimension)) {
    if (!has_place && has_sites_as_samples(opened_) && split_.view.x.size() > 1)
      fail(ErrorCode::misuse, "key: split '{}' has several sites; give the label '{}', or lat and lon",
           split_.spec->name, dimension);
    return find_at(query, std::nullopt);
  }
  if (has_place) fail(ErrorCode::misuse, "key: has both a site and a place; give one");
  KeyQuery rest = query;
  rest.labels.erase(dimension);
  return find_at(rest, site_named(query.labels.at(dimension)));
}

Key KeyFinder::find_at(const KeyQuery& query, std::optional<Index> site) {
  const Grid& grid = *opened_.grid_field().series.grid;
  const SplitPlan& split = split_;
  const View& view = split.view;
  if ((query.lat && query.y) || (query.lon && query.x))
    fail(ErrorCode::misuse, "key: has two places; give lat and lon, or y and x");
  const Interruptible by_user = opened_.interruptible();
  const Index step = step_of(query);
  std::optional<Index> row;
  std::optional<Index> column = site;
  const bool is_on_axes = !grid.has_stored_positions() && grid.latitudes.empty() && (!query.lat || grid.y.geographic) &&
                          (!query.lon || grid.x.geographic);
  if ((query.lat || query.lon) && !is_on_axes) {
    const FoundCell cell = cell_at(query);
    row = cell.row;
    column = has_sites_as_samples(opened_) ? place_of_site(cell.column) : cell.column;
  } else {
    const auto y = query.lat ? query.lat : query.y;
    const auto x = query.lon ? query.lon : query.x;
    if (y) row = nearest_on_axis(split, view.y, grid.y, /*is_longitude=*/false, *y);
    if (x) column = nearest_on_axis(split, view.x, grid.x, grid.x.geographic, *x);
  }
  const Key key{step, view.y.key(origin_around(split.sampler.y(), row, "lat or y")),
                view.x.key(origin_around(split.sampler.x(), column, "lon or x"))};
  pick_at(split, key);  // Refuses a step that is no anchor.
  return key;
}

}  // namespace gridstream
