#include "loader/fields/sites.hpp"

#include <algorithm>
#include <cmath>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/catalogue/variables/slices.hpp"
#include "readers/cf/sites/site_lists.hpp"

namespace gridstream {
namespace {

/// NAN is the code of an airport.
std::optional<double> number_in_name(const std::string& name) {
  const std::optional<double> number = parse_number(name);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

/// A `select` of sites, and the key of the job that has it.
using SiteChoice = std::pair<std::string, std::vector<std::string>>;

std::vector<SiteChoice> choices_of_sites(const OpenedJob& opened, const Split& split) {
  const std::string& dimension = opened.grid_field().series.grid->x.name;
  std::vector<SiteChoice> choices;
  if (!names_sites(opened, dimension)) return choices;
  for (const FieldData& field : opened.fields()) {
    std::vector<std::string> names = selected_labels(*field.spec, dimension);
    if (!names.empty()) choices.emplace_back(key_of(*field.spec, "select." + dimension), std::move(names));
  }
  if (const auto own = split.select.find(dimension); own != split.select.end())
    choices.emplace_back(key_of(split, "select." + dimension), own->second);
  return choices;
}

/// Whether a field's `samples` names the list of its own cells.
bool names_own_sites(const FieldData& field) {
  const std::vector<std::string>& names = field.spec->samples;
  if (names.empty() || !field.series.grid->is_flat) return false;
  const std::string& dimension = field.series.grid->x.name;
  return std::count(names.begin(), names.end(), dimension) > 0 && !field.series.members.place_of(dimension);
}

}  // namespace

SiteIndex::SiteIndex(const Grid& grid) : grid_(grid) {
  for (Index cell = 0; cell < grid.x.size(); ++cell) {
    const std::string& name = by_name_.emplace(grid.site_name(cell), cell)->first;
    if (const auto number = number_in_name(name)) by_number_.emplace(*number, cell);
  }
}

std::vector<Index> SiteIndex::find(const std::string& name) const {
  std::vector<Index> cells;
  const auto add = [&](const auto& range) {
    for (auto entry = range.first; entry != range.second; ++entry) cells.push_back(entry->second);
  };
  add(by_name_.equal_range(name));
  if (const auto number = number_in_name(name); number && cells.empty()) add(by_number_.equal_range(*number));
  if (!cells.empty()) return cells;
  std::vector<std::string> known;
  known.reserve(by_name_.size());
  for (const auto& entry : by_name_) known.push_back(entry.first);
  fail(ErrorCode::not_found, "the data has no {} '{}'; {}", grid_.x.name, name, suggest(name, known));
}

bool names_sites(const OpenedJob& opened, const std::string& name) {
  const Grid& grid = *opened.grid_field().series.grid;
  return grid.is_flat && grid.x.name == name && !opened.anchor_axis().members.place_of(name);
}

bool has_sites_as_samples(const OpenedJob& opened) {
  return std::any_of(opened.fields().begin(), opened.fields().end(), names_own_sites);
}

bool has_sites(const OpenedJob& opened) {
  const std::vector<Split>& splits = opened.job().splits;
  const auto chooses_sites = [&](const Split& split) { return !choices_of_sites(opened, split).empty(); };
  return has_sites_as_samples(opened) || opened.grid_field().series.grid->sites.are_marked ||
         std::any_of(splits.begin(), splits.end(), chooses_sites);
}

void check_use_of_sites(const OpenedJob& opened) {
  constexpr std::array<Index, 2> kOneCell{1, 1};
  if (has_sites_as_samples(opened) && opened.job().patch.size.value_or(kOneCell) != kOneCell) {
    fail_at(opened.job().origin, "patch.size",
            R"(each site is a sample; remove it, and give the fields around the sites grid = "own" and a margin)");
  }
  const Grid& grid = *opened.grid_field().series.grid;
  std::vector<std::string> known = opened.anchor_axis().members.names;
  if (grid.is_flat) known.push_back(grid.x.name);
  for (const Split& split : opened.job().splits) {
    for (const auto& entry : split.select) {
      if (std::count(known.begin(), known.end(), entry.first) > 0) continue;
      fail_at(opened.job().origin, key_of(split, "select." + entry.first),
              "no field has it among its `samples`; " + (known.empty() ? "add it there" : suggest(entry.first, known)));
    }
  }
  for (const FieldData& field : opened.fields()) {
    if (field.spec->grid == GridUse::same || !field.series.grid->is_flat) continue;
    if (names_own_sites(field)) {
      fail_at(opened.job().origin, key_of(*field.spec, "samples"),
              "sites are samples only where they are the job's grid; remove this key, or the `grid` of the field or "
              "the job");
    }
    if (const std::string& name = field.series.grid->x.name; !selected_labels(*field.spec, name).empty())
      fail_at(opened.job().origin, key_of(*field.spec, "select." + name),
              "only the sites of the job's grid can be chosen; remove it");
  }
}

void cut_to_selected_sites(View& view, const OpenedJob& opened, const Split& split) {
  const std::vector<SiteChoice> choices = choices_of_sites(opened, split);
  if (choices.empty()) return;
  const Grid& grid = *opened.grid_field().series.grid;
  if (grid.x.size() > kMostSites) {
    fail_at(opened.job().origin, choices[0].first,
            fmt::format("'{}' has too many cells to choose by name; give the split a region", grid.x.name));
  }
  const SiteIndex index{grid};
  std::vector<bool> kept(view.x.size(), true);
  for (const auto& [key, names] : choices) {
    std::vector<bool> is_named(grid.x.size());
    try {
      for (const std::string& name : names) {
        for (const Index cell : index.find(name)) is_named[cell] = true;
      }
    } catch (const Error& error) {
      fail_at(opened.job().origin, key, error.what());
    }
    for (Index i = 0; i < view.x.size(); ++i) kept[i] = kept[i] && is_named[view.x.cells(i)];
    if (std::find(kept.begin(), kept.end(), true) != kept.end()) continue;
    fail_at(opened.job().origin, key,
            fmt::format("none of these lies in the region of split '{}' and among the fields' own choice; list others",
                        split.name));
  }
  keep_cells(view, kept, opened.grid_memory());
}

std::vector<std::string> names_of_sites_in(const View& view, const Grid& grid) {
  std::vector<std::string> names;
  names.reserve(view.x.size());
  for (Index i = 0; i < view.x.size(); ++i) names.push_back(grid.site_name(view.x.cells(i)));
  return names;
}

}  // namespace gridstream
