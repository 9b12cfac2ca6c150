#include "readers/catalogue/series_builder.hpp"

#include <map>

#include "config/packing.hpp"
#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/catalogue/grids/gridless.hpp"
#include "readers/catalogue/time/field_times.hpp"
#include "readers/catalogue/time/name_time.hpp"
#include "readers/catalogue/time/tracks.hpp"
#include "readers/catalogue/variables/channels.hpp"
#include "readers/catalogue/variables/kinds.hpp"
#include "readers/catalogue/variables/slices.hpp"
#include "readers/cf/describe.hpp"
#include "readers/cf/grids/same_cells.hpp"
#include "readers/cf/values/units.hpp"
#include "readers/cf/values/value_kinds.hpp"
#include "readers/geometry/axis_cells.hpp"

namespace gridstream {
namespace {

using Kind = TimeAxis::Kind;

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

/// The first that is known to be a part of a vector, or else the first. Throws if another is another part.
const Description& giver_of_vector_part(const std::vector<Occurrence>& occurrences) {
  const Occurrence* first = nullptr;
  for (const Occurrence& occurrence : occurrences) {
    const Description& description = *occurrence.stored.description;
    if (description.vector_part == VectorPart::none) continue;
    if (first == nullptr) first = &occurrence;
    if (first->stored.description->vector_part == description.vector_part) continue;
    fail(ErrorCode::bad_data,
         "{}: '{}' is a vector's part in different directions, {} and {}; turn one to the other's, as with cdo "
         "rotuvNorth or wgrib2 -new_grid_winds, or give each set of files a field",
         files_of(*first, occurrence), description.name, kind_of_values(*first->stored.description),
         kind_of_values(description));
  }
  return *(first != nullptr ? *first : occurrences[0]).stored.description;
}

/// That of its first file, under its stored name, and without what holds for that file alone. Any file may tell what
/// its values stand for.
std::shared_ptr<const Description> description_of(const ChosenVariable& chosen) {
  auto description = under_name(chosen.occurrences[0].stored.description, chosen.stored_name);
  const bool is_of_any_kind = chosen.stored_name.ends_with(kAnyKind);
  const bool is_class = std::any_of(chosen.occurrences.begin(), chosen.occurrences.end(),
                                    [](const Occurrence& one) { return one.stored.description->is_class; });
  const VectorPart part = giver_of_vector_part(chosen.occurrences).vector_part;
  if (!is_of_any_kind && is_class == description->is_class && part == description->vector_part) return description;
  auto general = std::make_shared<Description>(*description);
  if (is_of_any_kind) general->scalars.clear();
  general->is_class = is_class;
  general->vector_part = part;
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

/// The first that has a grid; but the data of a mesh may leave its positions to a file of the grid.
const Occurrence& giver_of_grid(const std::vector<ChosenVariable>& chosen) {
  const auto rank = [](const ChosenVariable& variable) {
    const Description& description = *variable.occurrences[0].stored.description;
    return std::pair{!description.is_gridless(), !description.grid->is_flat || !description.grid->latitudes.empty()};
  };
  return std::max_element(chosen.begin(), chosen.end(),
                          [&](const ChosenVariable& a, const ChosenVariable& b) { return rank(a) < rank(b); })
      ->occurrences[0];
}

class SeriesBuilder {
 public:
  SeriesBuilder(std::vector<ChosenVariable> chosen, const Field& field, const JobOrigin& origin, Reporter& reporter)
      : chosen_(std::move(chosen)), field_(field), origin_(origin), reporter_(reporter) {}

  Series build(bool joins_steps) {
    if (Slicer::is_needed(field_)) series_.members = find_members(chosen_, field_, origin_);
    find_steps();
    check_selection();
    const Occurrence reference = giver_of_grid(chosen_);
    series_.grid = in_one_piece(reference.stored.description->grid);
    Progress progress{reporter_, "joining files", std::ssize(chosen_)};
    for (Index i = 0; i < std::ssize(chosen_); ++i) {
      add_variable(i, reference);
      progress.update(i + 1);
    }
    (joins_steps ? set_times : set_own_times)(series_, chosen_, steps_, field_, origin_, reporter_);
    for (const Variable& variable : series_.variables) series_.size_bytes += bytes_in(variable.runs);
    series_.files.assign(files_.begin(), files_.end());
    std::sort(series_.files.begin(), series_.files.end(),
              [](const auto& a, const auto& b) { return a->path < b->path; });
    series_.size_bytes += series_.timeline.size_bytes() + bytes_in(series_.files) + bytes_in(series_.channels);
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

  /// `select` applies to the variables that have a dimension, and some variable must.
  void check_selection() const {
    std::vector<std::string> dimensions = field_.samples;
    if (const Grid& grid = *giver_of_grid(chosen_).stored.description->grid; grid.is_flat)
      dimensions.push_back(grid.x.name);  // Splits are cut to the sites that it selects.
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
    if (&grid == &wanted || description.is_gridless()) return {{0, 1, wanted.y.size()}, {0, 1, wanted.x.size()}};
    if (const auto known = alignments_.find(&grid); known != alignments_.end()) return known->second;
    std::string difference = fmt::format("it has {} cells ('{}' by '{}'), against {}", format_shape(grid), grid.y.name,
                                         grid.x.name, format_shape(wanted));
    const bool same_shape = grid.y.size() == wanted.y.size() && grid.x.size() == wanted.x.size();
    if (const auto map = same_shape ? find_cells(wanted, grid, difference) : std::nullopt)
      return alignments_[&grid] = *map;
    fail(ErrorCode::bad_data, "{}: '{}' is not on the grid of '{}'{}: {}; {}, or read them separately",
         occurrence.file->shown, description.name, reference.stored.description->name,
         reference.file == occurrence.file ? "" : " in " + reference.file->shown, difference,
         wanted.sites.are_marked ? "give both the same sites in the same order, as with xarray.align"
                                 : "regrid one of them");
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

  void add_channels(Variable& variable, const ChannelSet& channels, const SourceFile& file) {
    Index count = 1;
    for (const ChannelAxis& axis : channels.axes()) count = saturating_mul(count, axis.size());
    if (count > kMaxChannels) {
      fail_at(origin_, key_of(field_, "select"),
              fmt::format(
                  "'{}' in {} has more than {} channels; select some, make samples of its members, or take its leads "
                  "with runs = \"latest\"",
                  variable.name, file.shown, kMaxChannels));
    }
    const std::vector<std::string> names = channels.names(variable.name);
    const std::vector<std::string> numbered = channels.numbered_names(variable.name);
    variable.channels.begin = std::ssize(series_.channels);
    for (std::size_t i = 0; i < names.size(); ++i)
      series_.channels.push_back({names[i], std::ssize(series_.variables), numbered[i]});
    variable.channels.end = std::ssize(series_.channels);
    variable.axes = channels.axes();
  }

  void add_variable(Index number, const Occurrence& reference) {
    const ChosenVariable& chosen = chosen_[number];
    const Occurrence& first = chosen.occurrences[0];
    require_same_units(chosen.occurrences);
    Variable variable{
        .name = chosen.name, .description = description_of(chosen), .packing_rules = packing_rules_of(chosen, field_)};
    if (variable.description->is_gridless()) {
      auto filled = std::make_shared<Description>(*variable.description);
      filled->layout = *layout_of(first);
      variable.description = std::move(filled);
    }
    const ChannelSet channels = channels_of(*variable.description);
    add_channels(variable, channels, *first.file);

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
    series_.size_bytes += bytes_in(variable.segments);
    series_.variables.push_back(std::move(variable));
  }

  /// Decoded chunks are shared by all who have the same file and layout. What fills their holes depends on the packing,
  /// so a field that states its own must not share them.
  std::shared_ptr<const Layout> layout_of(const Occurrence& occurrence) {
    const auto& description = occurrence.stored.description;
    if (field_.packing.empty() && !description->is_gridless())
      return occurrence.slice ? occurrence.slice->layout : shared_layout_of(description);
    const Layout& layout = occurrence.slice ? *occurrence.slice->layout : description->layout;
    auto& own = own_layouts_[&layout];
    if (!own) {
      own = std::make_shared<const Layout>(description->is_gridless() ? as_even_maps(description, layout, *series_.grid)
                                                                      : layout);
    }
    return own;
  }

  std::vector<ChosenVariable> chosen_;
  const Field& field_;
  const JobOrigin& origin_;
  Reporter& reporter_;
  std::vector<std::shared_ptr<const Steps>> steps_;  ///< For each chosen variable.
  std::map<const Grid*, GridMap> alignments_;
  std::map<const Layout*, std::shared_ptr<const Layout>> own_layouts_;
  std::set<const MapTable*> counted_tables_;  ///< The members of a file share one.
  std::set<std::shared_ptr<const SourceFile>> files_;
  Series series_;
};

}  // namespace

Series build_series(std::vector<ChosenVariable> chosen, const Field& field, const JobOrigin& origin, Reporter& reporter,
                    bool joins_steps) {
  return SeriesBuilder{std::move(chosen), field, origin, reporter}.build(joins_steps);
}

}  // namespace gridstream
