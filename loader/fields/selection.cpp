#include "loader/fields/selection.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "loader/fields/series_geometry.hpp"
#include "loader/fields/sites.hpp"
#include "readers/cf/grids/same_cells.hpp"
#include "readers/geometry/axis_cells.hpp"

namespace gridstream {
namespace {

/// A split that names no range has one with open ends.
std::vector<TimeRange> time_ranges_of(const Split& split) {
  return split.time.empty() ? std::vector<TimeRange>(1) : split.time;
}

/// For a grid whose rows and columns are not latitudes and longitudes: the smallest box of them that holds the region.
void cut_to_bounding_box(View& view, const OpenedJob& opened, const Region& region) {
  const Series& series = opened.grid_field().series;
  const Grid& grid = *series.grid;
  const Geometry geometry = geometry_of(series);
  if (!geometry.has_positions()) {
    fail(ErrorCode::invalid_job, "{} {}, or give the region as y and x, in the units of '{}' and '{}'",
         series.files[0]->shown, geometry.why_no_positions(), grid.y.name, grid.x.name);
  }
  cut_to_region(view, grid, {.y = region.y, .x = region.x}, opened.grid_memory());
  const auto box = geometry.box_around(
      {region.lat, region.lon}, {{view.y.cells, view.x.cells}, view.y.size(), view.x.size()}, opened.grid_memory());
  if (!box) fail(ErrorCode::invalid_job, "no cell of {} lies in it; widen the region", series.files[0]->shown);
  view.y.cut((*box)[0].begin, (*box)[0].size());
  view.x.cut((*box)[1].begin, (*box)[1].size());
  view.is_global = view.is_global && view.x.size() == grid.x.size();
}

/// Whether the region's latitudes and longitudes are bounds on the grid's own axes, or on its list of cells.
bool runs_along_axes(const Region& region, const Grid& grid) {
  if (grid.is_flat || (!region.lat && !region.lon)) return true;
  return grid.coordinate_samples.empty() && grid.latitudes.empty() && (!region.lat || grid.y.geographic) &&
         (!region.lon || grid.x.geographic);
}

/// Those of the first, the middle and the last row of the view, where it lies at `cells` in the series' grid.
std::vector<Place> some_places(const Series& series, const GridMap& cells, const View& view, GridMemory& memory) {
  const Geometry geometry = geometry_of(series);
  const Index rows = view.y.size();
  std::vector<Place> places;
  for (const Index row : {Index{0}, rows / 2, rows - 1}) {
    geometry.scan_places({{cells.y.after({row, 1, rows}), cells.x}, 1, view.x.size()}, memory,
                         [&](Index /*row*/, Index /*column*/, std::span<const Place> some) {
                           places.insert(places.end(), some.begin(), some.end());
                         });
  }
  return places;
}

/// Equal axes, such as CMIP's i and j, do not show that two curvilinear grids have the same cells. Their positions do.
bool lies_elsewhere(const OpenedJob& opened, const View& view, const Series& series, const GridMap& cells) {
  constexpr double kSameChord = 1e-3 * kRadiansPerDegree;
  const Series& job_series = opened.grid_field().series;
  const auto is_placed_by_cell = [](const Series& one) {
    return one.grid->kind() == "curvilinear" && geometry_of(one).has_positions();
  };
  if (!is_placed_by_cell(job_series) || !is_placed_by_cell(series)) return false;
  const std::vector<Place> wanted = some_places(job_series, {view.y.cells, view.x.cells}, view, opened.grid_memory());
  const std::vector<Place> found = some_places(series, cells, view, opened.grid_memory());
  return !std::equal(wanted.begin(), wanted.end(), found.begin(),
                     [](Place a, Place b) { return !(chord_between(a, b) > kSameChord); });
}

GridMap match_grid(const OpenedJob& opened, const View& view, const FieldData& field) {
  const Grid& job_grid = *opened.grid_field().series.grid;
  const Grid& grid = *field.series.grid;
  if (&grid == &job_grid) return {view.y.cells, view.x.cells};
  const bool same_shape = grid.y.size() == job_grid.y.size() && grid.x.size() == job_grid.x.size();
  const bool by_value = job_grid.y.has_coordinates && job_grid.x.has_coordinates;
  std::string difference = fmt::format("it has {} cells, against {}", format_shape(grid), format_shape(job_grid));
  if (const auto map = same_shape ? find_cells(job_grid, grid, difference) : std::nullopt) {
    return {map->y.after(view.y.cells), map->x.after(view.x.cells)};
  }
  Grid region = job_grid;  // A larger or a shifted grid will do, if it holds the region.
  region.y.values = view.y.values;
  region.x.values = view.x.values;
  if (const auto map = by_value ? find_cells(region, grid, difference) : std::nullopt) {
    if (!lies_elsewhere(opened, view, field.series, *map)) return *map;
    difference = "its latitudes and longitudes differ";
  }
  if (!opened.job().frozen.empty()) {
    fail(ErrorCode::bad_data,
         "{}: field '{}' does not hold the cells that the job was frozen with: {}; name files that hold them, give the "
         "field grid = \"nearest\" or \"bilinear\", or give the job a split with a smaller region",
         field.series.files[0]->shown, field.spec->name, difference);
  }
  fail(ErrorCode::bad_data,
       "{}: field '{}' does not hold the cells of field '{}' in {}: {}; give it grid = \"own\", \"nearest\" or "
       "\"bilinear\", or narrow the split's region to what both hold",
       field.series.files[0]->shown, field.spec->name, opened.grid_field().spec->name,
       opened.grid_field().series.files[0]->shown, difference);
}

/// The first step at or after one end of a split's time range.
Index step_at(const std::string& bound, const Timeline& timeline, const Track& track) {
  if (!timeline.has_dates()) {
    const auto step = parse_integer(bound);
    if (!step || *step < 0)
      fail(ErrorCode::invalid_job, "the data has no dates; give step numbers from 0 to {} in place of '{}'",
           track.steps.size(), bound);
    return track.steps.begin + std::min(*step, track.steps.size());
  }
  auto date = parse_typed_date(bound);
  if (!date) fail(ErrorCode::invalid_job, "'{}' is not a date; write it year first, like 2020-01-31", bound);
  auto time = to_time(*date, timeline.calendar);
  if (!time &&
      to_time(*date, Calendar::proleptic_gregorian)) {  // A real day that this calendar lacks, such as the 31st.
    time = to_time({date->year, date->month, days_in_month(date->year, date->month, timeline.calendar), kDay},
                   timeline.calendar);
  }
  if (!time)
    fail(ErrorCode::invalid_job, "the {} calendar has no day '{}'; correct it", name(timeline.calendar), bound);
  const bool is_filed_earlier = timeline.filed_under(*time) < *time;
  return timeline.step_from(*time + (is_filed_earlier ? 1 : 0), track);
}

bool matches(const DateFilter& filter, const Date& date) {
  const auto allows = [](const std::vector<Index>& list, Index value) {
    return list.empty() || std::find(list.begin(), list.end(), value) != list.end();
  };
  return allows(filter.years, date.year) && allows(filter.months, date.month) && allows(filter.days, date.day) &&
         allows(filter.hours, date.microseconds / kHour);
}

bool passes_filters(const Split& split, const Date& date) {
  return (!split.only || matches(*split.only, date)) && !(split.except && matches(*split.except, date));
}

std::string describe_span(const Timeline& timeline) {
  if (!timeline.has_dates()) return fmt::format("from 0 to {}", timeline.steps() - 1);
  const auto [first, last] = timeline.span();
  return fmt::format("from {} to {}", format_time(first, timeline.calendar), format_time(last, timeline.calendar));
}

Extent with_members_of(const Split& split, const OpenedJob& opened, const FieldData& field, Extent extent) {
  if (field.series.members.names.empty()) return extent;
  const std::vector<bool> chosen = members_of_split(opened.anchor_axis(), split, opened.job().origin);
  std::vector<bool> is_used(field.series.members.count());
  for (std::size_t member = 0; member < chosen.size(); ++member) {
    if (chosen[member]) is_used[field.own_members[member]] = true;
  }
  std::vector<bool> kept = extent.kept ? *extent.kept : std::vector<bool>(field.series.timeline.steps(), true);
  std::fill(kept.begin(), kept.begin() + extent.steps.begin, false);
  std::fill(kept.begin() + extent.steps.end, kept.end(), false);
  for (const Track& track : field.series.timeline.tracks) {
    if (!is_used[track.member]) std::fill(kept.begin() + track.steps.begin, kept.begin() + track.steps.end, false);
  }
  extent.keep(std::move(kept));
  if (extent.steps.size() > 0) return extent;
  fail_at(
      opened.job().origin, key_of(split, "select"),
      fmt::format("these members of field '{}' have no step within the split's times; choose others, or widen those",
                  field.spec->name));
}

/// `except = { years = [19] }` would leave 2019 in.
void require_full_years(const Split& split, const OpenedJob& opened) {
  const Timeline& timeline = opened.anchor_axis().timeline;
  if (!timeline.has_dates() || to_date(timeline.times[0], timeline.calendar).year < 1000) return;
  for (const auto& [key, filter] : {std::pair{"only.years", &split.only}, {"except.years", &split.except}}) {
    for (const Index year : filter->value_or(DateFilter{}).years) {
      if (year >= 100) continue;
      fail_at(opened.job().origin, key_of(split, key),
              fmt::format("has the year {}, and the data runs {}; write it in full", year, describe_span(timeline)));
    }
  }
}

/// `extent` has all steps of the timeline.
Extent within_times_of(const Split& split, const OpenedJob& opened, const Timeline& timeline, Extent extent) {
  const std::vector<Range> ranges = step_ranges(opened, split, timeline);
  const bool filters = split.only || split.except;
  if (!filters && ranges.size() == 1) {
    extent.steps = ranges[0];
    return extent;
  }
  if (filters && !timeline.has_dates()) {
    const Series& series = extent.series != nullptr ? *extent.series : opened.anchor_field().series;
    fail_at(opened.job().origin, key_of(split, split.only ? "only" : "except"),
            fmt::format("{} has no dates; choose steps with time", series.files[0]->shown));
  }
  std::vector<bool> kept(timeline.steps());
  for (const Range range : ranges) {
    std::fill(kept.begin() + range.begin, kept.begin() + range.end, true);
    for (Index step = range.begin; filters && step < range.end; ++step)
      kept[step] = passes_filters(split, to_date(timeline.filed_under(timeline.times[step]), timeline.calendar));
  }
  extent.keep(std::move(kept));
  return extent;
}

Extent steps_of(const OpenedJob& opened, const Split& split, const FieldData& field) {
  const Timeline& timeline = field.series.timeline;
  const bool has_own_times = !field.is_static || &field == &opened.anchor_field();
  Extent extent = has_own_times ? steps_in(opened, split, field.series) : Extent::whole(field.series);
  if (extent.steps.size() > 0) return with_members_of(split, opened, field, std::move(extent));
  const auto ranges = step_ranges(opened, split, timeline);
  if (std::any_of(ranges.begin(), ranges.end(), [](Range range) { return range.size() > 0; })) {
    fail_at(
        opened.job().origin, key_of(split, split.only ? "only" : "except"),
        fmt::format("leaves no anchors: field '{}' has no step that `only` and `except` allow; it runs {}; let more "
                    "through",
                    field.spec->name, describe_span(timeline)));
  }
  const TimeRange first = time_ranges_of(split)[0];
  fail_at(opened.job().origin, key_of(split, "time"),
          fmt::format("field '{}' has no step{}{}{}; it runs {}", field.spec->name,
                      first.begin.empty() ? "" : fmt::format(" from '{}'", first.begin),
                      first.end.empty() ? " on" : fmt::format(" before '{}'", first.end),
                      split.time.size() > 1 ? ", nor in the other ranges" : "", describe_span(timeline)));
}

/// Beside others, a range that lies past the data would go unnoticed.
void note_empty_ranges(const OpenedJob& opened, const Split& split, Reporter& reporter) {
  const Timeline& timeline = opened.anchor_axis().timeline;
  const auto ranges = step_ranges(opened, split, timeline);
  for (std::size_t i = 0; i < split.time.size(); ++i) {
    if (ranges[i].size() > 0) continue;
    reporter.note(fmt::format("split '{}' has no step from '{}' to '{}'; the data runs {}", split.name,
                              split.time[i].begin, split.time[i].end, describe_span(timeline)));
  }
}

View view_of_region(const OpenedJob& opened, const Split& split) {
  const Grid& grid = *opened.grid_field().series.grid;
  const Interruptible by_user = opened.interruptible();
  std::string key = "patch";
  try {
    View view = orient(grid, opened.job().patch, opened.grid_memory());
    key = key_of(split, "region");
    if (runs_along_axes(split.region, grid)) {
      cut_to_region(view, grid, split.region, opened.grid_memory());
    } else {
      cut_to_bounding_box(view, opened, split.region);
    }
    return view;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_job) throw;
    fail_at(opened.job().origin, key, error.what());
  }
}

}  // namespace

View view_of(const OpenedJob& opened, const Split& split) {
  check_use_of_sites(opened);
  View view = view_of_region(opened, split);
  cut_to_selected_sites(view, opened, split);
  return view;
}

std::vector<Range> step_ranges(const OpenedJob& opened, const Split& split, const Timeline& timeline) {
  std::vector<Range> ranges;
  const auto add = [&](const TimeRange& bounds) {
    for (Index number = 0; number < timeline.track_count(); ++number) {
      const Track track = timeline.track(number);
      const Index begin = bounds.begin.empty() ? track.steps.begin : step_at(bounds.begin, timeline, track);
      const Index end = bounds.end.empty() ? track.steps.end : step_at(bounds.end, timeline, track);
      if (end < begin && split.time.size() > 1) {
        fail(ErrorCode::invalid_job, "the range from '{}' to '{}' ends before it begins; swap its ends", bounds.begin,
             bounds.end);
      }
      ranges.push_back({begin, std::max(begin, end)});
    }
  };
  try {
    for (const TimeRange& bounds : time_ranges_of(split)) add(bounds);
  } catch (const Error& error) {
    fail_at(opened.job().origin, key_of(split, "time"), error.what());
  }
  return ranges;
}

Extent steps_in(const OpenedJob& opened, const Split& split, const Series& series) {
  return within_times_of(split, opened, series.timeline, Extent::whole(series));
}

Extent own_steps_in(const OpenedJob& opened, const Split& split, const Timeline& timeline) {
  return within_times_of(split, opened, timeline, {.steps = {0, timeline.steps()}});
}

Extent anchor_moments_in(const OpenedJob& opened, const Split& split) {
  return own_steps_in(opened, split, opened.anchor_axis().timeline);
}

Selection select(const OpenedJob& opened, const Split& split, View view, Reporter& reporter) {
  require_full_years(split, opened);
  Selection selection;
  if (opened.job().patch.lon != Patch::Longitude::stored &&
      !std::is_sorted(view.x.values.begin(), view.x.values.end())) {
    reporter.note(
        fmt::format("split '{}' crosses the seam of the longitude convention, so its longitudes jump there; the other "
                    "patch.lon would keep them rising",
                    split.name));
  }
  for (const FieldData& field : opened.fields()) {
    Extent& extent = selection.fields.emplace_back(steps_of(opened, split, field));
    if (field.spec->grid != GridUse::same) continue;
    extent.cells = match_grid(opened, view, field);
    extent.rows = view.y.size();
    extent.columns = view.x.size();
  }
  selection.view = std::move(view);
  note_empty_ranges(opened, split, reporter);
  return selection;
}

void require_one_piece(const OpenedJob& opened, const Split& split, const View& view, std::array<Index, 2> patch) {
  const Series& series = opened.grid_field().series;
  const auto check = [&](const GridAxis& axis, const ViewAxis& cells, Index side, bool is_longitude) {
    if (!axis.geographic || side == 1) return;
    const auto hole = AxisSpacing{cells.values, is_longitude}.first_hole();
    if (!hole) return;
    fail_at(opened.job().origin, key_of(split, "region"),
            fmt::format("{} has no cells between {:.7g} and {:.7g} of its '{}', and a patch would join the two sides; "
                        "give the split a region on one side",
                        series.files[0]->shown, cells.values[*hole], cells.values[*hole + 1], axis.name));
  };
  check(series.grid->y, view.y, patch[0], false);
  check(series.grid->x, view.x, patch[1], true);
}

}  // namespace gridstream
