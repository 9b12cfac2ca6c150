#include "loader/fields/opened_job.hpp"

#include <atomic>

#include "config/derived.hpp"
#include "config/spans.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/memory.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "loader/fields/channels/matched_times.hpp"
#include "loader/fields/channels/seam.hpp"
#include "loader/fields/frozen/taken_numbers.hpp"
#include "loader/fields/series_geometry.hpp"
#include "loader/fields/sufficient_budget.hpp"
#include "loader/fields/view.hpp"
#include "loader/hold/engine.hpp"
#include "loader/read/workers.hpp"
#include "readers/catalogue/catalogue.hpp"
#include "readers/catalogue/grids/stated_grid.hpp"
#include "readers/catalogue/time/field_times.hpp"
#include "readers/catalogue/time/matching.hpp"
#include "readers/cf/grids/same_cells.hpp"
#include "readers/geometry/areas/cell_areas.hpp"

namespace gridstream {
namespace {

std::atomic<Index> next_id = 0;

/// How much a field changes with time, from least to most.
enum class Variation { no_files, no_time, one_step, several_steps };

Variation variation_of(const FieldData& field) {
  if (field.spec->files.empty()) return Variation::no_files;
  const Timeline& timeline = field.series.timeline;
  if (timeline.steps() > field.series.members.count() || field.has_runs()) return Variation::several_steps;
  return timeline.kind == TimeAxis::Kind::none ? Variation::no_time : Variation::one_step;
}

/// Empty unless the field's times are the starts of forecast runs.
std::string lead_dimension_of(const FieldData& field) {
  for (const Variable& variable : field.series.variables) {
    if (!variable.description->lead_dimension.empty()) return variable.description->lead_dimension;
  }
  return {};
}

bool holds_at_all_times(const FieldData& field) {
  const std::vector<Variable>& variables = field.series.variables;
  return std::all_of(variables.begin(), variables.end(), [](const Variable& one) { return one.holds_at_all_times; });
}

/// Beside `derived`, empty `vars` become the variables that the files give by default, and then the derived ones.
Series open_series(Catalogue& catalogue, Field& field) {
  Series series = catalogue.open(with_stored_vars(field));
  if (field.derived.empty() || !field.vars.empty()) return series;
  for (const Variable& variable : series.variables) field.vars.push_back({variable.name});
  for (const Derived& derived : field.derived) {
    const auto is_it = [&](const VariableName& name) { return name.stored == derived.name; };
    if (std::none_of(field.vars.begin(), field.vars.end(), is_it)) field.vars.push_back({derived.name});
  }
  const Field stored = with_stored_vars(field);
  return stored.vars.size() > series.variables.size() ? catalogue.open(stored) : std::move(series);
}

template <class Test>
bool any_computed(const FieldData& field, Test test) {
  return std::any_of(field.computed.begin(), field.computed.end(),
                     [&](const ComputedChannel* channel) { return test(*channel); });
}

std::optional<Reopening> reopening_of(const Job& job, const Reporter& reporter) {
  if (job.frozen.empty()) return std::nullopt;
  return Reopening{validated(job), reporter};
}

}  // namespace

OpenedJob::OpenedJob(Job unchecked, Reporter& reporter)
    : id_(next_id++),
      reopening_(reopening_of(unchecked, reporter)),
      job_(reopening_ ? validated(reopening_->job()) : validated(std::move(unchecked))),
      reporter_(reporter) {
  require_unforked();
  const Interruptible by_user = interruptible();
  open_files(reporter);
  if (job_.grid && !reopening_) lay_fields_under_stated_grid(reporter);
  release_free_heap();
  if (!reopening_) give_gridless_fields_their_cell();
  choose_leading_fields();
  require_room_for_grids();
  find_static_fields();
  check_forecasts();
  match_members(reporter);
  join_seams(reporter);
  if (weighs_by_area(job_)) prepare_area_weights();
  for (FieldData& field : fields_) {
    if (field.is_output && !anchor_field().is_static) follow_anchors(field);
    if (!field.spec->computed.empty()) add_computed(field);
    if (!field.spec->derived.empty()) {
      index_bytes_ -= field.series.size_bytes;
      add_derived(field, job_.origin, reporter);
      if (reopening_) reopening_->name_derived_channels(field);
      index_bytes_ += field.series.size_bytes;
    }
    fit_to_series(field, job_.origin);
    if (field.series.is_matched && !field.is_static && !field.follows_anchors) {
      require_anchor_clock(field);
      match_to_anchors(field, anchor_axis_.timeline, job_.origin);
      index_bytes_ += field.series.size_bytes + field.series.timeline.size_bytes();
    }
    index_bytes_ += field.spacing.size_bytes();
  }
  number_own_steps();
  if (reopening_) {
    reopening_->link(fields_);
  } else if (!job_.statistics.file.empty()) {
    take_numbers_from_file(job_, fields_, grid_memory_, reporter);
  }
}

Index OpenedJob::field_or_default(std::string_view name) const {
  if (!name.empty()) return find_field(job_, name);
  return reopening_ ? find_field(job_, reopening_->record().fields[0].name) : 0;
}

void OpenedJob::require_anchor_clock(const FieldData& field) const {
  const Timeline& own = field.series.timeline;
  const Timeline& anchors = anchor_field().series.timeline;
  if (field.is_static || (own.kind == anchors.kind && same_timeline(own.calendar, anchors.calendar))) return;
  const auto clock = [](const Timeline& timeline) {
    return timeline.has_dates() ? fmt::format("the {} calendar", name(timeline.calendar)) : "no dates";
  };
  fail(ErrorCode::bad_data, "{} and {}: fields '{}' and '{}' cannot be matched in time, having {} and {}; {}",
       anchor_field().series.files[0]->shown, field.series.files[0]->shown, anchor_field().spec->name, field.spec->name,
       clock(anchors), clock(own),
       own.has_dates() && anchors.has_dates()
           ? "if the files of one misname their calendar, give it the true one, like calendar = \"standard\""
           : "give them the same time axis");
}

/// A field that does not say how is interpolated, unless it has the very cells.
void OpenedJob::lay_fields_under_stated_grid(Reporter& reporter) {
  stated_grid_ = {.spec = &grid_spec_, .series = open_stated_grid(*job_.grid, job_.origin, grid_memory_, reporter)};
  if (job_.patch.wrap) drop_repeated_columns(stated_grid_->series);
  const Grid& wanted = *stated_grid_->series.grid;
  index_bytes_ += wanted.latitudes.size_bytes() + wanted.longitudes.size_bytes() + wanted.areas.size_bytes();
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    Field& spec = job_.fields[i];
    if (spec.files.empty() || spec.grid != GridUse::same || fields_[i].is_gridless()) continue;
    const Grid& grid = *fields_[i].series.grid;
    const bool may_be_it = format_shape(grid) == format_shape(wanted) && !grid.is_outline && !wanted.is_outline;
    if (std::string difference; may_be_it && find_cells(wanted, grid, difference)) continue;
    const bool can_blend = !grid.is_flat && geometry_of(fields_[i].series).has_plane();
    spec.grid = job_.grid->method.value_or(can_blend ? GridUse::bilinear : GridUse::nearest);
    if (job_.grid->method) continue;
    reporter.note(fmt::format("field '{}' is interpolated from its {} cells to the job's {}, with grid = \"{}\"",
                              spec.name, format_shape(grid), format_shape(wanted), format_grid_use(spec.grid)));
  }
}

/// Beside maps, a field of series with no grid is one cell, on a grid of its own.
void OpenedJob::give_gridless_fields_their_cell() {
  const auto has_maps = [](const FieldData& field) { return !field.spec->files.empty() && !field.is_gridless(); };
  if (!job_.grid && std::none_of(fields_.begin(), fields_.end(), has_maps)) return;
  const auto gives_grid = [&](const FieldData& field) { return has_maps(field) && field.spec->grid == GridUse::same; };
  if (!job_.grid && std::none_of(fields_.begin(), fields_.end(), gives_grid)) {
    fail_at(job_.origin, key_of(*std::find_if(fields_.begin(), fields_.end(), has_maps)->spec, "grid"),
            "every field of maps has this key, so none gives the job its grid; remove it from one");
  }
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    if (fields_[i].is_gridless() && job_.fields[i].grid == GridUse::same) job_.fields[i].grid = GridUse::own;
  }
}

/// Variables that have the same own steps give them the same numbers in all fields, so that what one field keeps of a
/// decoded chunk serves the others.
void OpenedJob::number_own_steps() {
  std::vector<const Timeline*> known;
  for (FieldData& field : fields_) {
    for (Variable& variable : field.series.variables) {
      if (!variable.own_steps) continue;
      const auto is_it = [&](const Timeline* other) { return other == variable.own.get() || *other == *variable.own; };
      const Index place = std::find_if(known.begin(), known.end(), is_it) - known.begin();
      if (place == std::ssize(known)) known.push_back(variable.own.get());
      variable.first_own_step = (place + 1) * Variable::kStepsOfAxis;
    }
  }
}

void OpenedJob::open_files(Reporter& reporter) {
  std::vector<Field> stored;
  stored.reserve(job_.fields.size());
  for (const Field& field : job_.fields) stored.push_back(with_stored_vars(field));
  Catalogue catalogue{job_.origin,
                      reporter,
                      {.threads = threads_for(job_),
                       .fields = stored,
                       .grid_memory = grid_memory_,
                       .budget_bytes = job_.memory.host_bytes}};
  if (reopening_) {
    fields_ = reopening_->open(job_, catalogue, grid_memory_, reporter);
    stated_grid_ = {.spec = &grid_spec_, .series = reopening_->open_grid(fields_, grid_memory_, reporter)};
  } else {
    for (Field& field : job_.fields) {
      fields_.push_back({.spec = &field,
                         .series = field.files.empty() ? Series{} : open_series(catalogue, field),
                         .offsets = field.times.empty() ? std::vector<TimeOffset>{Index{0}} : field.times});
    }
  }
  for (const FieldData& field : fields_) index_bytes_ += field.series.size_bytes;
  index_bytes_ += catalogue.size_bytes();
}

void OpenedJob::choose_leading_fields() {
  const auto first_with_highest = [&](auto rank) {
    const auto is_lower = [&](const FieldData& a, const FieldData& b) { return rank(a) < rank(b); };
    return std::max_element(fields_.begin(), fields_.end(), is_lower) - fields_.begin();
  };
  const auto has_job_grid = [](const FieldData& field) {
    return !field.spec->files.empty() && field.spec->grid == GridUse::same;
  };
  anchor_field_number_ = first_with_highest([&](const FieldData& field) {
    return std::tuple{reopening_ ? reopening_->claim_to_anchors(field) : 0,
                      variation_of(field),
                      !field.has_runs(),
                      !field.series.is_matched,
                      has_job_grid(field),
                      !holds_at_all_times(field)};
  });
  grid_field_number_ = first_with_highest([&](const FieldData& field) {
    return std::tuple{has_job_grid(field), variation_of(field), !field.has_runs()};
  });
}

void OpenedJob::find_static_fields() {
  const Timeline& anchors = anchor_field().series.timeline;
  for (FieldData& field : fields_) {
    field.is_static = variation_of(field) <= Variation::no_time;
    if (reopening_) {  // One step is all that a forecast may need.
      field.is_static =
          field.is_static || (variation_of(field) == Variation::one_step && field.frozen->field->is_static);
      continue;
    }
    if (variation_of(field) != Variation::one_step || &field == &anchor_field() || !field.spec->times.empty()) continue;
    const Timeline& own = field.series.timeline;
    const bool has_the_only_time = variation_of(anchor_field()) == Variation::one_step &&
                                   paired_step(own, own.track(0), anchors, anchors.times[0], 0);
    field.is_static = holds_at_all_times(field) || has_the_only_time;
    if (field.is_static || match_of(*field.spec) != Match::exact) continue;
    const std::vector<Variable>& variables = field.series.variables;
    const auto is_timed = [](const Variable& variable) { return !variable.holds_at_all_times; };
    fail_for_lone_step(*std::find_if(variables.begin(), variables.end(), is_timed), *field.spec, job_.origin);
  }
}

void OpenedJob::require_room_for_grids() {
  // Grids that were read but are not the job's, such as others of its files, must fit as well while it opens.
  const Index held_bytes = grid_memory_->held_bytes();
  const Index files_bytes = grid_memory_->is_short() ? index_bytes_ + held_bytes : std::max(index_bytes_, held_bytes);
  grid_memory_->advise([this, files_bytes] { return sufficient_budget_bytes(*this, files_bytes); });
  if (grid_memory_->is_short()) grid_memory_->refuse();
  index_memory_ = grid_memory_->hold(std::clamp<Index>(index_bytes_ - held_bytes, 0, job_.memory.host_bytes));
}

SharedList<float> OpenedJob::find_areas(const Grid& grid) {
  if (const auto known = areas_.find(&grid); known != areas_.end()) return known->second;
  const SharedList<float>& areas = areas_[&grid] = flat_cell_areas(grid, *grid_memory_);
  if (grid.areas.empty()) index_bytes_ += areas.size_bytes();
  return areas;
}

/// Now, while the budget is still free for working out Voronoi areas. A pass has a weight for each cell besides, and so
/// has each split of a flat grid.
void OpenedJob::prepare_area_weights() {
  const Grid& job_grid = *grid_field().series.grid;
  Index weights = 0;
  const auto prepare_pass_over = [&](const Grid& grid) {
    if (grid.is_flat) find_areas(grid);
    if (!grid.has_rows_of_latitude()) weights = std::max(weights, grid.y.size() * grid.x.size());
  };
  for (const FieldData& field : fields_) {
    if (job_.statistics.weight != Split::Weight::area) break;
    if (!field.spec->files.empty()) prepare_pass_over(*field.series.grid);
    if (field.spec->files.empty() || (field.is_interpolated() && !field.spec->computed.empty()))
      prepare_pass_over(job_grid);
  }
  for (const Split& split : job_.splits) {
    if (job_grid.is_flat && split.weight == Split::Weight::area) weights += std::ssize(find_areas(job_grid));
  }
  index_bytes_ += weights * Index{sizeof(double)};
}

void OpenedJob::check_forecasts() const {
  for (const FieldData& field : fields_) {
    if (field.has_runs() && field.series.timeline.track(0).run == kNoTime) {
      fail_at(job_.origin, key_of(*field.spec, "runs"),
              fmt::format("{} holds no forecast runs; remove it", field.series.files[0]->shown));
    }
    const std::string leads = lead_dimension_of(field);
    const auto has_valid_times = [](const FieldData& other) {
      return !other.is_static && lead_dimension_of(other).empty();
    };
    const auto other = std::find_if(fields_.begin(), fields_.end(), has_valid_times);
    if (leads.empty() || other == fields_.end()) continue;
    fail_at(job_.origin, key_of(*field.spec, "runs"),
            fmt::format("the times of {} are the starts of forecast runs, each of whose maps is valid later, by its "
                        "'{}', and those of field '{}' are valid times; add runs = \"latest\", and give the leads as "
                        "its times",
                        field.series.files[0]->shown, leads, other->spec->name));
  }
}

void OpenedJob::match_members(Reporter& reporter) {
  anchor_axis_ = make_anchor_axis(anchor_field(), fields_, job_.origin, reporter);
  if (reopening_) reopening_->fit_anchors(anchor_axis_, anchor_field());
  const Members& members = anchor_axis_.members;
  index_bytes_ += anchor_axis_.timeline.times.size_bytes() + anchor_axis_.spacing.size_bytes();
  for (FieldData& field : fields_) {
    for (Index member = 0; member < members.count(); ++member)
      field.own_members.push_back(field.series.members.find(members, member).value());
  }
}

/// A column that repeats the first would shift all that lies past the seam. The job's own grid keeps it unless patches
/// wrap, and then the others need theirs too.
void OpenedJob::join_seams(Reporter& reporter) {
  for (FieldData& field : fields_) {
    if (field.spec->grid != GridUse::same) drop_repeated_columns(field.series);
  }
  const Series& anchors = grid_field().series;
  if (const Index repeats = repeated_columns(*anchors.grid); repeats > 0) {
    if (!job_.patch.wrap) return;
    reporter.note(fmt::format("{}: its longitudes go past a full circle by {}, which wrapping patches leave out",
                              anchors.files[0]->shown, count_of(repeats, "column")));
  }
  for (FieldData& field : fields_) {
    if (!field.spec->files.empty()) drop_repeated_columns(field.series);
  }
}

void OpenedJob::follow_anchors(FieldData& field) const {
  field.is_static = false;
  field.follows_anchors = true;
  field.series.timeline = anchor_axis_.timeline;
  for (Variable& variable : field.series.variables) {
    variable.is_static = true;
    variable.own = nullptr;
    variable.own_steps = nullptr;
    variable.first_own_step = 0;
    variable.spans = nullptr;
  }
}

void OpenedJob::add_computed(FieldData& field) {
  field.computed = find_computed(*field.spec, anchor_field().series, job_.origin);
  if (field.spec->files.empty()) {
    field.series.grid = grid_field().series.grid;
    field.series.files = {grid_field().series.files[0]};
    field.series.timeline.times = {0};
  }
  const bool needs_time =
      any_computed(field, [](const ComputedChannel& channel) { return channel.clock != ComputedChannel::Clock::none; });
  if (field.is_static && !anchor_field().is_static && (needs_time || !field.spec->times.empty())) {
    if (!field.series.members.names.empty()) {
      fail_at(job_.origin, key_of(*field.spec, "computed"),
              "changes with time, and the field's members do not; move it to a field without files");
    }
    follow_anchors(field);
  }
  if (any_computed(field,
                   [](const ComputedChannel& channel) { return channel.place != ComputedChannel::Siting::none; }))
    field.geography = geography_of(field);
}

std::shared_ptr<const Geography> OpenedJob::geography_of(const FieldData& field) {
  const Series& anchors = grid_field().series;
  // The files of a mesh often leave its positions to one of them.
  const bool borrows = field.spec->files.empty() || field.is_interpolated() ||
                       (field.series.grid->is_flat && field.series.grid->latitudes.empty() &&
                        field.series.grid->x.size() == anchors.grid->x.size());
  const Series& series = borrows ? anchors : field.series;
  for (const FieldData& other : fields_) {
    if (other.geography && (other.is_interpolated() ? anchors : other.series).grid == series.grid)
      return other.geography;
  }
  // Longitudes are those of the batch's coordinates.
  Geography::Options options{.needs_areas = has_area_weight(job_)};
  if (anchors.grid->x.geographic && (job_.patch.lon != Patch::Longitude::stored || series.grid != anchors.grid))
    options.west = west_of(*anchors.grid, job_.patch.lon);
  if (anchors.grid->is_flat && job_.patch.lon != Patch::Longitude::stored) options.west = west_of(job_.patch.lon);
  if (series.grid->is_flat && has_area_weight(job_)) options.areas = find_areas(*series.grid);
  try {
    auto geography = std::make_shared<const Geography>(geometry_of(series), options, *grid_memory_);
    index_bytes_ += geography->size_bytes();
    return geography;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_job) throw;
    const bool may_borrow = series.grid != anchors.grid && geometry_of(anchors).has_positions();
    fail_at(job_.origin, key_of(*field.spec, "computed"),
            fmt::format("needs latitudes and longitudes, and {} {}, or {}", series.files[0]->shown, error.what(),
                        may_borrow ? "move this key to a field without files" : "remove this key"));
  }
}

bool weighs_by_area(const Job& job) {
  return job.statistics.weight == Split::Weight::area ||
         std::ranges::count(job.splits, Split::Weight::area, &Split::weight) > 0;
}

bool has_area_weight(const Job& job) {
  return std::any_of(job.fields.begin(), job.fields.end(), [](const Field& field) {
    return std::find(field.computed.begin(), field.computed.end(), "area_weight") != field.computed.end();
  });
}

}  // namespace gridstream
