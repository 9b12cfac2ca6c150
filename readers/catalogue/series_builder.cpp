#include "readers/catalogue/series_builder.hpp"

#include <map>

#include "config/packing.hpp"
#include "config/validate.hpp"
#include "core/dates.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/catalogue/channels.hpp"
#include "readers/catalogue/kinds.hpp"
#include "readers/catalogue/slices.hpp"
#include "readers/catalogue/time/name_time.hpp"
#include "readers/catalogue/time/spacing.hpp"
#include "readers/catalogue/time/tracks.hpp"
#include "readers/cf/describe.hpp"
#include "readers/cf/units.hpp"

namespace gridstream {
namespace {

using Kind = TimeAxis::Kind;

/// Whether, over the span of the timeline, the variable's own steps are closer together than the timeline's.
bool is_thinned(const Steps& steps, const Timeline& timeline) {
  if (steps.times.size() <= timeline.steps()) return false;
  if (!steps.tracks.empty()) return cadence_of(steps.times, steps.tracks) < timeline.cadence;
  const Range within{steps.times.count_below(timeline.times.front()),
                     steps.times.count_below(timeline.times.back()) + 1};
  StridedList own;
  for (const StridedList::Stretch& stretch : steps.times.stretches()) {
    const Index begin = std::max(stretch.position, within.begin);
    const Index end = std::min(stretch.position + stretch.count, within.end);
    if (begin < end) own.append({.count = end - begin, .first = steps.times[begin], .stride = stretch.stride});
  }
  return cadence_of(own) < timeline.cadence;
}

void require_same_units(const std::vector<Occurrence>& occurrences) {
  const Occurrence* first = nullptr;
  for (const Occurrence& occurrence : occurrences) {
    const Description& description = *occurrence.stored.description;
    if (first == nullptr && !description.units.empty()) first = &occurrence;
    if (first == nullptr || same_units(first->stored.description->units, description.units)) continue;
    fail(ErrorCode::bad_data,
         "{}: '{}' has different units, '{}' and '{}'; convert one, or correct its attribute with ncatted",
         files_of(*first, occurrence), description.name, first->stored.description->units, description.units);
  }
}

/// That of its first file, under its stored name, and without what holds for that file alone.
std::shared_ptr<const Description> description_of(const ChosenVariable& chosen) {
  auto description = under_name(chosen.occurrences[0].stored.description, chosen.stored_name);
  if (!chosen.stored_name.ends_with(kAnyKind)) return description;
  auto general = std::make_shared<Description>(*description);
  general->scalars.clear();
  return general;
}

/// See Variable::packing_rules.
std::string packing_rules_of(const ChosenVariable& chosen, const Field& field) {
  std::set<std::string> rules{
      format_packing(packing_for(field.packing, chosen.occurrences[0].stored.description->name))};
  for (const Occurrence& occurrence : chosen.occurrences) rules.insert(occurrence.stored.description->other_spellings);
  rules.erase("");
  return join(std::vector(rules.begin(), rules.end()), "; ");
}

/// The first; but the data of a mesh may leave its positions to a file of the grid.
const Occurrence& giver_of_grid(const std::vector<ChosenVariable>& chosen) {
  const auto has_positions = [](const ChosenVariable& variable) {
    const Grid& grid = *variable.occurrences[0].stored.description->grid;
    return !grid.is_flat || !grid.latitudes.empty();
  };
  const auto found = std::find_if(chosen.begin(), chosen.end(), has_positions);
  return (found != chosen.end() ? *found : chosen[0]).occurrences[0];
}

class SeriesBuilder {
 public:
  SeriesBuilder(std::vector<ChosenVariable> chosen, const Field& field, const JobOrigin& origin, Reporter& reporter)
      : chosen_(std::move(chosen)), field_(field), origin_(origin), reporter_(reporter) {}

  Series build() {
    if (Slicer::is_needed(field_)) series_.members = find_members(chosen_, field_, origin_);
    find_steps();
    find_static_variables();
    find_common_times();
    report_lost_steps();
    report_gaps();
    check_selection();
    const Occurrence reference = giver_of_grid(chosen_);
    series_.grid = reference.stored.description->grid;
    Progress progress{reporter_, "joining files", std::ssize(chosen_)};
    for (Index i = 0; i < std::ssize(chosen_); ++i) {
      add_variable(i, reference);
      chosen_[i] = {};
      progress.update(i + 1);
    }
    series_.files.assign(files_.begin(), files_.end());
    std::sort(series_.files.begin(), series_.files.end(),
              [](const auto& a, const auto& b) { return a->path < b->path; });
    series_.size_bytes += series_.timeline.times.size_bytes() + bytes_in(series_.timeline.gaps) +
                          bytes_in(series_.timeline.tracks) + bytes_in(series_.files) + bytes_in(series_.channels);
    return std::move(series_);
  }

 private:
  template <class Item>
  static Index bytes_in(const std::vector<Item>& items) {
    return static_cast<Index>(items.size() * sizeof(Item));
  }

  /// Among files that are dated by their names, one that holds other variables and has no date.
  [[nodiscard]] bool is_undated_extra(const ChosenVariable& variable) const {
    const Occurrence& first = variable.occurrences[0];
    if (variable.occurrences.size() > 1 || first.stored.time->kind != Kind::none) return false;
    const bool has_series = std::any_of(chosen_.begin(), chosen_.end(),
                                        [](const ChosenVariable& other) { return other.occurrences.size() > 1; });
    return has_series && !field_.time_from_name.empty() && field_.time_from_name != "order" &&
           !find_time_in_name(first.file->shown, field_.time_from_name);
  }

  /// All but a map that stands for every member, run and step.
  [[nodiscard]] bool needs_tracks(const ChosenVariable& variable) const {
    if (!Slicer::is_needed(field_)) return false;
    const auto is_one_map = [](const ChosenVariable& one) {
      const Occurrence& first = one.occurrences[0];
      return one.occurrences.size() == 1 && first.slice->layout->steps() == 1 && first.stored.time->times.size() <= 1;
    };
    if (has_members(variable)) return true;
    if (variable.occurrences[0].stored.time->kind == Kind::none && field_.time_from_name.empty()) return false;
    return !is_one_map(variable) || std::all_of(chosen_.begin(), chosen_.end(), is_one_map);
  }

  /// Variables that have the same time axes in the same order share their steps.
  void find_steps() {
    std::map<std::vector<const TimeAxis*>, std::shared_ptr<const Steps>> known;
    for (ChosenVariable& variable : chosen_) {
      reporter_.poll();
      if (needs_tracks(variable)) {
        auto steps =
            std::make_shared<const Steps>(merge_tracks(variable.occurrences, series_.members, field_, reporter_));
        steps_.push_back(!steps_.empty() && *steps_.back() == *steps ? steps_.back() : steps);
        continue;
      }
      if (!is_undated_extra(variable)) order_occurrences(variable.occurrences, field_, reporter_);
      std::vector<const TimeAxis*> axes;
      axes.reserve(variable.occurrences.size());
      for (const Occurrence& occurrence : variable.occurrences) axes.push_back(occurrence.stored.time.get());
      auto& steps = known[std::move(axes)];
      if (!steps)
        steps = std::make_shared<const Steps>(merge_steps(variable.occurrences, field_.duplicates, reporter_));
      steps_.push_back(steps);
    }
  }

  /// Downloads stamp a map such as the orography with some one time, which means nothing beside a longer series.
  void find_static_variables() {
    const bool has_series =
        std::any_of(steps_.begin(), steps_.end(), [](const auto& steps) { return steps->is_series(); });
    std::vector<std::string> stamped;
    for (std::size_t i = 0; i < chosen_.size(); ++i) {
      // One level or member among others is no orography.
      const bool is_one_of_several = chosen_[i].stored_name.find('=') != std::string::npos;
      const auto& table = chosen_[i].occurrences[0].stored.maps;
      const bool covers_a_window = table && table->maps[0].window_seconds > 0;
      const bool has_idle_stamp = has_series && steps_[i]->kind != Kind::none && !steps_[i]->is_series() &&
                                  !is_one_of_several && !covers_a_window;
      is_static_.push_back(has_idle_stamp || steps_[i]->kind == Kind::none);
      if (has_idle_stamp) stamped.push_back(chosen_[i].name);
    }
    if (stamped.empty()) return;
    reporter_.note(fmt::format(
        "field '{}': taking {} as static, and repeating {} at every step, since the files have {} at one time only",
        field_.name, abridge(stamped, 6), stamped.size() == 1 ? "it" : "them", stamped.size() == 1 ? "it" : "each"));
  }

  void give_each_member_a_step() {
    if (field_.samples.empty()) return;
    Timeline& timeline = series_.timeline = {};
    for (Index member = 0; member < series_.members.count(); ++member) {
      timeline.times.push_back(0);
      timeline.tracks.push_back({.member = member, .steps = {member, member + 1}});
    }
  }

  void find_common_times() {
    Timeline& timeline = series_.timeline;
    timeline.times = {0};
    const auto first =
        static_cast<std::size_t>(std::find(is_static_.begin(), is_static_.end(), false) - is_static_.begin());
    if (first == chosen_.size()) return give_each_member_a_step();
    timeline = {.kind = steps_[first]->kind,
                .calendar = steps_[first]->calendar,
                .times = steps_[first]->times,
                .tracks = steps_[first]->tracks};
    std::set<const Steps*> seen{steps_[first].get()};
    for (std::size_t i = first + 1; i < chosen_.size(); ++i) {
      if (is_static_[i] || !seen.insert(steps_[i].get()).second) continue;
      reporter_.poll();
      require_same_clock(chosen_[first].occurrences[0], chosen_[i].occurrences[0]);
      keep_common_steps(timeline, *steps_[i]);
      if (!timeline.times.empty()) continue;
      fail(
          ErrorCode::bad_data,
          "{}: '{}' has no time in common with the variables before it, such as '{}'; choose with --vars, or give it a "
          "field of its own with a tolerance",
          files_of(chosen_[first].occurrences[0], chosen_[i].occurrences[0]), chosen_[i].name, chosen_[first].name);
    }
    find_gaps(timeline);
  }

  void report_lost_steps() const {
    for (std::size_t i = 0; i < chosen_.size(); ++i) {
      const Index lost = steps_[i]->times.size() - series_.timeline.steps();
      if (lost <= 0 || is_static_[i]) continue;
      reporter_.note(fmt::format("field '{}': leaving out {} of '{}' that other variables lack", field_.name,
                                 count_of(lost, "step"), chosen_[i].name));
      return;
    }
  }

  void report_gaps() const {
    const Timeline& timeline = series_.timeline;
    if (timeline.gaps.empty()) return;
    const Index after = timeline.gaps[0];
    std::string where = fmt::format("before step {}", after);
    if (timeline.has_dates()) {
      where = fmt::format("between {} and {}, where steps are usually {} apart",
                          format_time(timeline.times[after - 1], timeline.calendar),
                          format_time(timeline.times[after], timeline.calendar), format_spacing(timeline));
    }
    reporter_.note(fmt::format("field '{}': {} in time, the first {}; no run of steps spans one", field_.name,
                               count_of(std::ssize(timeline.gaps), "gap"), where));
  }

  /// `select` applies to the variables that have a dimension, and some variable must.
  void check_selection() const {
    std::vector<std::string> dimensions = field_.samples;
    const auto is_known = [&](const std::string& name) {
      return std::find(dimensions.begin(), dimensions.end(), name) != dimensions.end();
    };
    for (const ChosenVariable& variable : chosen_) {
      for (const ChannelAxis& axis : variable.occurrences[0].stored.description->channel_axes) {
        if (!is_known(axis.name)) dimensions.push_back(axis.name);
      }
    }
    const auto require_known = [&](const std::string& name) {
      if (is_known(name)) return;
      fail_at(origin_, key_of(field_, "select." + name),
              "no variable has this dimension besides time, y and x; " + suggest(name, dimensions));
    };
    for (const auto& entry : field_.select) require_known(entry.first);
    for (const auto& entry : field_.select_labels) require_known(entry.first);
  }

  [[nodiscard]] ChannelSet channels_of(const Description& first) const {
    try {
      return ChannelSet{first, field_};
    } catch (const Error& error) {
      fail_at(origin_, key_of(field_, "select"), error.what());
    }
  }

  GridMap align(const Occurrence& occurrence, const Occurrence& reference) {
    const Description& description = *occurrence.stored.description;
    const Grid& grid = *description.grid;
    const Grid& wanted = *series_.grid;
    if (&grid == &wanted) return {{0, 1, grid.y.size()}, {0, 1, grid.x.size()}};
    if (const auto known = alignments_.find(&grid); known != alignments_.end()) return known->second;
    std::string difference = fmt::format("it has {} cells ('{}' by '{}'), against {}", format_shape(grid), grid.y.name,
                                         grid.x.name, format_shape(wanted));
    const bool same_shape = grid.y.size() == wanted.y.size() && grid.x.size() == wanted.x.size();
    if (const auto map = same_shape ? find_cells(wanted, grid, difference) : std::nullopt)
      return alignments_[&grid] = *map;
    fail(ErrorCode::bad_data, "{}: '{}' is not on the grid of '{}'{}: {}; regrid one of them, or read them separately",
         occurrence.file->shown, description.name, reference.stored.description->name,
         reference.file == occurrence.file ? "" : " in " + reference.file->shown, difference);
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
    series_.size_bytes += static_cast<Index>(sizeof(Placement)) + bytes_in(*positions);
    Placement placement{cells, std::move(*positions)};
    if (const Slice* slice = occurrence.slice.get()) {
      placement.run_axis = slice->run_axis;
      for (Position& position : placement.channels)
        std::transform(position.begin(), position.end(), slice->position.begin(), position.begin(), std::plus{});
    }
    return std::make_shared<const Placement>(std::move(placement));
  }

  void add_channels(Variable& variable, const ChannelSet& channels) {
    const std::vector<std::string> names = channels.names(variable.name);
    const std::vector<std::string> numbered = channels.numbered_names(variable.name);
    variable.channels.begin = std::ssize(series_.channels);
    for (std::size_t i = 0; i < names.size(); ++i)
      series_.channels.push_back({names[i], std::ssize(series_.variables), numbered[i]});
    variable.channels.end = std::ssize(series_.channels);
    variable.axes = channels.axes();
  }

  [[nodiscard]] std::vector<Run> runs_of(Index number) const {
    const Steps& steps = *steps_[number];
    if (!is_static_[number]) return runs_on(series_.timeline, steps);
    if (steps.tracks.empty()) return steps.runs;
    std::vector<Run> runs = static_runs_on(series_.timeline, steps);
    if (!runs.empty()) return runs;
    fail(ErrorCode::bad_data, "{}: '{}' is not there for every member; add the missing files, or select members",
         chosen_[number].occurrences[0].file->shown, chosen_[number].name);
  }

  void add_variable(Index number, const Occurrence& reference) {
    const ChosenVariable& chosen = chosen_[number];
    const Steps& steps = *steps_[number];
    const Occurrence& first = chosen.occurrences[0];
    require_same_units(chosen.occurrences);
    Variable variable{.name = chosen.name,
                      .description = description_of(chosen),
                      .runs = runs_of(number),
                      .is_static = is_static_[number] && steps.tracks.empty(),
                      .is_thinned = !is_static_[number] && is_thinned(steps, series_.timeline),
                      .packing_rules = packing_rules_of(chosen, field_),
                      .is_static_in_members = is_static_[number] && !steps.tracks.empty()};
    const ChannelSet channels = channels_of(*variable.description);
    add_channels(variable, channels);

    std::map<std::pair<const Description*, const Slice*>, std::shared_ptr<const Placement>> placements;
    variable.segments.reserve(chosen.occurrences.size());
    for (const Occurrence& occurrence : chosen.occurrences) {
      const auto& description = occurrence.stored.description;
      auto& placement = placements[{description.get(), occurrence.slice.get()}];
      if (!placement) placement = place(occurrence, first, reference, channels);
      const Source source{occurrence.file, layout_of(occurrence), occurrence.stored.offset, occurrence.stored.packing,
                          occurrence.stored.maps};
      if (source.maps && counted_tables_.insert(source.maps.get()).second)
        series_.size_bytes += source.maps->size_bytes();
      variable.segments.push_back({source, placement});
      variable.cell_bytes = std::max(variable.cell_bytes, size_bytes(description->layout.type));
      files_.insert(occurrence.file);
    }
    series_.size_bytes += bytes_in(variable.segments) + bytes_in(variable.runs);
    series_.variables.push_back(std::move(variable));
  }

  /// Decoded chunks are shared by all who have the same file and layout. What fills their holes depends on the packing,
  /// so a field that states its own must not share them.
  std::shared_ptr<const Layout> layout_of(const Occurrence& occurrence) {
    const auto& description = occurrence.stored.description;
    if (field_.packing.empty()) return occurrence.slice ? occurrence.slice->layout : shared_layout_of(description);
    const Layout& layout = occurrence.slice ? *occurrence.slice->layout : description->layout;
    auto& own = own_layouts_[&layout];
    if (!own) own = std::make_shared<const Layout>(layout);
    return own;
  }

  std::vector<ChosenVariable> chosen_;
  const Field& field_;
  const JobOrigin& origin_;
  Reporter& reporter_;
  std::vector<std::shared_ptr<const Steps>> steps_;  ///< For each chosen variable, as is the next.
  std::vector<bool> is_static_;
  std::map<const Grid*, GridMap> alignments_;
  std::map<const Layout*, std::shared_ptr<const Layout>> own_layouts_;
  std::set<const MapTable*> counted_tables_;  ///< The members of a file share one.
  std::set<std::shared_ptr<const SourceFile>> files_;
  Series series_;
};

}  // namespace

Series build_series(std::vector<ChosenVariable> chosen, const Field& field, const JobOrigin& origin,
                    Reporter& reporter) {
  return SeriesBuilder{std::move(chosen), field, origin, reporter}.build();
}

}  // namespace gridstream
