#include "loader/cache/existing_cache.hpp"

#include <algorithm>
#include <set>

#include "config/packing.hpp"
#include "config/spans.hpp"
#include "core/fail.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/catalogue.hpp"
#include "readers/catalogue/variables/kinds.hpp"
#include "readers/cf/describe.hpp"
#include "readers/cf/grids/same_cells.hpp"
#include "readers/cf/values/units.hpp"
#include "readers/formats/zarr/metadata/metadata.hpp"

namespace gridstream::cache {

Job job_over(const Job& job, std::vector<Field> fields) {
  Job narrow{.threads = job.threads, .memory = job.memory, .fields = std::move(fields), .origin = job.origin};
  // A region says little of the cells that patches need from another grid, so that is kept whole.
  const bool has_job_grid = narrow.fields[0].grid == GridUse::same && !job.grid;
  narrow.fields[0].grid = GridUse::same;
  for (const Split& split : job.splits)
    narrow.splits.push_back({.name = split.name,
                             .time = split.time,
                             .only = split.only,
                             .except = split.except,
                             .region = has_job_grid ? split.region : Region{}});
  return narrow;
}

std::optional<zarr::CacheMarks> marks_at(const std::filesystem::path& path) {
  const Location store = Location::of(path);
  if (zarr::root_key(store).empty()) return std::nullopt;
  return zarr::read_marks(store);
}

ExistingCache::ExistingCache(const std::filesystem::path& path, const Job& job) : folder(absolute(path)) {
  const auto found = marks_at(path);
  if (!found) fail(ErrorCode::not_found, "{}: is not a gridstream cache; name one that convert wrote", path.string());
  marks = *found;
  root = zarr::read_document(Location::of(path).child("zarr.json")).value();

  const JobOrigin nowhere;
  Reporter quiet{{.note = [](std::string_view /*said when it is opened for use*/) {}}};
  const auto memory = std::make_shared<GridMemory>(job.memory.host_bytes);
  series = Catalogue{nowhere, quiet, {.grid_memory = memory}}.open(own_field());
  if (memory->is_short()) {
    series = {};
    // A job on the cache is refused too, and knows which budget would do.
    const OpenedJob opened{Job{.memory = job.memory, .fields = {own_field()}}, quiet};
    memory->refuse();
  }
}

bool ExistingCache::holds(const VariableName& variable) const {
  return std::any_of(marks.variables.begin(), marks.variables.end(), [&](const auto& entry) {
    return names_variable(without_qualifiers(variable.stored), without_qualifiers(entry.first));
  });
}

Field ExistingCache::own_field() const {
  Field field{.name = "cache", .files = {folder}, .runs = marks.reading.runs};
  for (const auto& entry : marks.variables) field.vars.push_back({entry.first});
  return field;
}

Field ExistingCache::source_field(Field files, bool with_static) const {
  files.vars.clear();
  files.static_vars.clear();
  files.spans.clear();
  files.select.clear();
  for (const Variable& variable : series.variables) {
    if (variable.is_static && !with_static) continue;
    files.vars.push_back({variable.name});
    if (variable.is_static) files.static_vars.push_back(variable.name);
    if (const StatedSpan* span = span_for(marks.reading, variable.name)) files.spans[variable.name] = *span;
    const std::string_view name = without_qualifiers(variable.name);
    const std::string now = format_packing(packing_for(files.packing, name));
    if (!now.empty() && now != format_packing(packing_for(marks.reading.packing, name))) {
      fail(ErrorCode::invalid_job,
           "{}: holds '{}' with another packing than {}; leave that out, or use mode = \"overwrite\"", folder,
           variable.name, now);
    }
    for (const ChannelAxis& axis : variable.description->channel_axes) {
      if (!axis.labels.empty()) {
        files.select[axis.name] = axis.labels;
        continue;
      }
      // A lone level may have no dimension in other files, and repeated values cannot be chosen by value.
      const bool distinct = std::set(axis.values.begin(), axis.values.end()).size() == axis.values.size();
      if (distinct && (axis.values.size() > 1 || marks.reading.select.contains(axis.name)))
        files.select[axis.name] = axis.values;
    }
  }
  files.packing = marks.reading.packing;
  files.runs = marks.reading.runs;
  if (marks.reading.calendar) files.calendar = marks.reading.calendar;
  return files;
}

GridMap match_sources(const Series& cached, const Series& sources) {
  const auto refuse = [&](const std::string& difference) {
    fail(ErrorCode::bad_data,
         "{}: does not fit the cache {}: {}; name the cache's own kind of files, or convert to another",
         sources.files[0]->shown, cached.files[0]->shown, difference);
  };
  if (cached.timeline.has_dates() &&
      (!sources.timeline.has_dates() || !same_timeline(cached.timeline.calendar, sources.timeline.calendar)))
    refuse(fmt::format("it has no dates of the {} calendar", name(cached.timeline.calendar)));
  for (const Variable& source : sources.variables) {
    const Variable* own = cached.variable_named(source.name);
    const std::string& units = own->description->units;
    if (!units.empty() && !same_units(units, source.description->units))
      refuse(fmt::format("'{}' is in '{}', not '{}'", source.name, source.description->units, units));
    if (own->channels.size() != source.channels.size() || own->is_static != source.is_static)
      refuse(fmt::format("'{}' has other dimensions", source.name));
    if (!are_one_kind(*own->description, *source.description))
      refuse(fmt::format("'{}' is of another level, band or member", source.name));
    for (std::size_t i = 0; i < std::min(own->axes.size(), source.axes.size()); ++i) {
      if (own->axes[i].name == source.axes[i].name && conversion_factor(own->axes[i].units, source.axes[i].units) != 1)
        refuse(fmt::format("its '{}' is in '{}', not '{}'", source.axes[i].name, source.axes[i].units,
                           own->axes[i].units));
    }
  }
  Grid wanted = *cached.grid;  // A region of numbered cells has its numbers as coordinates.
  wanted.y.has_coordinates = wanted.y.has_coordinates && sources.grid->y.has_coordinates;
  wanted.x.has_coordinates = wanted.x.has_coordinates && sources.grid->x.has_coordinates;
  std::string difference;
  const auto cells = find_cells(wanted, *sources.grid, difference);
  if (!cells) refuse(difference);
  return *cells;
}

}  // namespace gridstream::cache
