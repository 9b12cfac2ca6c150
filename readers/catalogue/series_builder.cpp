#include "readers/catalogue/series_builder.hpp"

#include "config/validate.hpp"
#include "core/dates.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/catalogue/channels.hpp"
#include "readers/cf/units.hpp"

namespace gridstream {
namespace {

using Kind = TimeAxis::Kind;

class SeriesBuilder {
 public:
  SeriesBuilder(std::vector<ChosenVariable> chosen, const Field& field, const JobOrigin& origin, Reporter& reporter)
      : chosen_(std::move(chosen)), field_(field), origin_(origin), reporter_(reporter) {}

  Series build() {
    for (ChosenVariable& variable : chosen_) steps_.push_back(order_steps(variable.occurrences, field_, reporter_));
    find_common_times();
    check_selection();
    const Occurrence reference = chosen_[0].occurrences[0];
    series_.grid = reference.stored.description->grid;
    for (std::size_t i = 0; i < chosen_.size(); ++i) {
      add_variable(chosen_[i], std::exchange(steps_[i], {}), reference);
      chosen_[i] = {};
    }
    series_.files.assign(files_.begin(), files_.end());
    std::sort(series_.files.begin(), series_.files.end(),
              [](const auto& a, const auto& b) { return a->path < b->path; });
    series_.size_bytes +=
        static_cast<Index>(series_.timeline.times.size() * sizeof(Time) + files_.size() * sizeof(series_.files[0]));
    return std::move(series_);
  }

 private:
  void find_common_times() {
    Timeline& timeline = series_.timeline;
    std::optional<std::size_t> first;
    for (std::size_t i = 0; i < chosen_.size(); ++i) {
      if (steps_[i].kind == Kind::none) continue;
      std::vector<Time> times;
      times.reserve(steps_[i].steps.size());
      for (const Step& step : steps_[i].steps) times.push_back(step.time);
      if (!first) {
        first = i;
        timeline = {steps_[i].kind, steps_[i].calendar, std::move(times)};
        continue;
      }
      require_same_clock(chosen_[*first].occurrences[0], chosen_[i].occurrences[0]);
      StridedList common;
      for (const Time time : timeline.times) {
        if (std::binary_search(times.begin(), times.end(), time)) common.push_back(time);
      }
      timeline.times = std::move(common);
      if (timeline.times.empty()) {
        fail(ErrorCode::bad_data,
             "{} and {}: '{}' has no time in common with the variables before it, such as '{}'; choose with --vars, or "
             "give it a field of its own with a tolerance",
             chosen_[*first].occurrences[0].file->shown, chosen_[i].occurrences[0].file->shown, chosen_[i].name,
             chosen_[*first].name);
      }
    }
    if (!first) timeline.times = {0};
    find_gaps(timeline);
    report_losses();
  }

  void report_losses() const {
    const Timeline& timeline = series_.timeline;
    for (std::size_t i = 0; i < chosen_.size(); ++i) {
      const Index lost = std::ssize(steps_[i].steps) - timeline.steps();
      if (lost <= 0) continue;
      reporter_.note(fmt::format("field '{}': leaving out {} of '{}' that other variables lack", field_.name,
                                 count_of(lost, "step"), chosen_[i].name));
      break;
    }
    if (timeline.gaps.empty()) return;
    const Index after = timeline.gaps[0];
    const std::string where =
        timeline.has_dates()
            ? fmt::format("between {} and {}, where steps are usually {} apart",
                          format_time(timeline.times[after - 1], timeline.calendar),
                          format_time(timeline.times[after], timeline.calendar), format_duration(timeline.cadence))
            : fmt::format("before step {}", after);
    reporter_.note(fmt::format("field '{}': {} in time, the first {}; no run of steps spans one", field_.name,
                               count_of(std::ssize(timeline.gaps), "gap"), where));
  }

  void check_selection() const {
    std::vector<std::string> dimensions;
    for (const ChosenVariable& variable : chosen_) {
      for (const ChannelAxis& axis : variable.occurrences[0].stored.description->channel_axes) {
        if (std::find(dimensions.begin(), dimensions.end(), axis.name) == dimensions.end())
          dimensions.push_back(axis.name);
      }
    }
    for (const auto& [name, values] : field_.select) {
      if (std::find(dimensions.begin(), dimensions.end(), name) != dimensions.end()) continue;
      fail_at(origin_, key_of(field_, "select." + name),
              "no variable has this dimension besides time, y and x; " + suggest(name, dimensions));
    }
  }

  [[nodiscard]] ChannelSet channels_of(const Description& first) const {
    try {
      return ChannelSet{first, field_.select};
    } catch (const Error& error) {
      fail_at(origin_, key_of(field_, "select"), error.what());
    }
  }

  [[nodiscard]] GridMap align(const Occurrence& occurrence, const Occurrence& reference) const {
    const Description& description = *occurrence.stored.description;
    const Grid& grid = *description.grid;
    const Grid& wanted = *series_.grid;
    if (&grid == &wanted) return {{0, 1, grid.y.size()}, {0, 1, grid.x.size()}};
    std::string difference = fmt::format("it has {} cells ('{}' by '{}'), against {}", format_shape(grid), grid.y.name,
                                         grid.x.name, format_shape(wanted));
    const bool same_shape = grid.y.size() == wanted.y.size() && grid.x.size() == wanted.x.size();
    if (const auto map = same_shape ? find_cells(wanted, grid, difference) : std::nullopt) return *map;
    fail(ErrorCode::bad_data,
         "{}: '{}' is not on the grid of '{}' in {}: {}; regrid one of them, or read them separately",
         occurrence.file->shown, description.name, reference.stored.description->name, reference.file->shown,
         difference);
  }

  std::shared_ptr<const Placement> place(const Occurrence& occurrence, const Occurrence& first,
                                         const Occurrence& reference, const ChannelSet& channels) {
    const Description& description = *occurrence.stored.description;
    const GridMap cells = align(occurrence, reference);
    std::string difference;
    auto positions = channels.find_in(description, difference);
    if (!positions) {
      fail(ErrorCode::bad_data,
           "{}: '{}' has other channels than in {}: {}; select the levels that all files have, or give each set of "
           "files a field",
           occurrence.file->shown, description.name, first.file->shown, difference);
    }
    series_.size_bytes += static_cast<Index>(sizeof(Placement) + positions->size() * sizeof(Position));
    return std::make_shared<const Placement>(Placement{cells, std::move(*positions)});
  }

  static void check_units(const std::vector<Occurrence>& occurrences) {
    const Occurrence* first = nullptr;
    for (const Occurrence& occurrence : occurrences) {
      const Description& description = *occurrence.stored.description;
      if (first == nullptr && !description.units.empty()) first = &occurrence;
      if (first == nullptr || same_units(first->stored.description->units, description.units)) continue;
      fail(ErrorCode::bad_data,
           "{} and {}: '{}' has different units, '{}' and '{}'; convert one, or correct its attribute with ncatted",
           first->file->shown, occurrence.file->shown, description.name, first->stored.description->units,
           description.units);
    }
  }

  void add_variable(const ChosenVariable& chosen, const Steps& steps, const Occurrence& reference) {
    const Occurrence& first = chosen.occurrences[0];
    check_units(chosen.occurrences);
    const ChannelSet channels = channels_of(*first.stored.description);
    Variable variable{
        .name = chosen.name, .description = first.stored.description, .is_static = steps.kind == Kind::none};
    variable.channels.begin = std::ssize(series_.channels);
    for (std::string& name : channels.names(chosen.name))
      series_.channels.push_back({std::move(name), std::ssize(series_.variables)});
    variable.channels.end = std::ssize(series_.channels);

    std::map<const Description*, std::shared_ptr<const Placement>> placements;
    variable.segments.reserve(chosen.occurrences.size());
    for (const Occurrence& occurrence : chosen.occurrences) {
      const auto& description = occurrence.stored.description;
      auto& placement = placements[description.get()];
      if (!placement) placement = place(occurrence, first, reference, channels);
      variable.segments.push_back(
          {{occurrence.file, {description, &description->layout}, occurrence.stored.offset, occurrence.stored.packing},
           placement});
      variable.cell_bytes = std::max(variable.cell_bytes, size_bytes(description->layout.type));
      files_.insert(occurrence.file);
    }
    add_runs(variable, steps);
    variable.is_thinned = is_thinned(steps);
    series_.size_bytes +=
        static_cast<Index>(variable.segments.size() * sizeof(Segment) + variable.runs.size() * sizeof(Run));
    series_.variables.push_back(std::move(variable));
  }

  [[nodiscard]] bool is_thinned(const Steps& steps) const {
    const StridedList& kept = series_.timeline.times;
    if (std::ssize(steps.steps) <= kept.size()) return false;
    Timeline own;
    for (const Step& step : steps.steps) {
      if (step.time >= kept.front() && step.time <= kept.back()) own.times.push_back(step.time);
    }
    find_gaps(own);
    return own.cadence < series_.timeline.cadence;
  }

  void add_runs(Variable& variable, const Steps& steps) const {
    const Timeline& timeline = series_.timeline;
    Index next = 0;
    for (const Step& step : steps.steps) {
      if (next == timeline.steps() || step.time != timeline.times[next]) continue;
      const Run* last = variable.runs.empty() ? nullptr : &variable.runs.back();
      if (last == nullptr || last->segment != step.occurrence ||
          last->first_index + next - last->first_step != step.index) {
        variable.runs.push_back({next, step.occurrence, step.index});
      }
      ++next;
    }
    variable.runs.shrink_to_fit();
  }

  std::vector<ChosenVariable> chosen_;
  const Field& field_;
  const JobOrigin& origin_;
  Reporter& reporter_;
  std::vector<Steps> steps_;
  std::set<std::shared_ptr<const SourceFile>> files_;
  Series series_;
};

}  // namespace

Series build_series(std::vector<ChosenVariable> chosen, const Field& field, const JobOrigin& origin,
                    Reporter& reporter) {
  return SeriesBuilder{std::move(chosen), field, origin, reporter}.build();
}

}  // namespace gridstream
