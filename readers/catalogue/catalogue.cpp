#include "readers/catalogue/catalogue.hpp"

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/catalogue/paths.hpp"
#include "readers/catalogue/series_builder.hpp"
#include "readers/formats/format.hpp"
#include "readers/formats/zarr/cache_marks.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;

/// A SourceFile with its two paths. Not their real lengths, or the shuffle plan would depend on where data is mounted.
constexpr Index kFileBytes = 400;

/// A variable name, and where it occurs. One that the job does not ask for keeps its first occurrence only.
struct Listed {
  std::string name;
  std::vector<Occurrence> occurrences;

  [[nodiscard]] const Description& description() const { return *occurrences[0].stored.description; }
  [[nodiscard]] bool has_steps() const { return occurrences[0].stored.time->kind != TimeAxis::Kind::none; }
};

std::string_view without_root(std::string_view name) { return name.substr(name.starts_with('/') ? 1 : 0); }

bool may_be_wanted(const Field& field, const Description& description) {
  if (field.vars.empty()) return !description.auxiliary;
  return std::any_of(field.vars.begin(), field.vars.end(), [&](const VariableName& wanted) {
    return without_root(wanted.stored) == description.name || wanted.stored == base_name(description.name);
  });
}

/// The deepest folder that holds all of the files, which are sorted.
fs::path common_folder(const std::string& first, const std::string& last) {
  const auto shared = std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first - first.begin();
  return group_of(std::string_view{first}.substr(0, shared));
}

void require_readable(const Listed& listed) {
  for (const Occurrence& occurrence : listed.occurrences) {
    const Description& description = *occurrence.stored.description;
    if (description.problem.empty()) continue;
    fail(ErrorCode::unsupported, "{}: cannot read variable '{}': {}", occurrence.file->shown, description.name,
         description.problem);
  }
}

/// By its whole path; else by its last part, if that is unique.
Listed& find_listed(std::vector<Listed>& all, const std::string& wanted, const std::string& where) {
  std::vector<std::string> in_groups;
  std::vector<std::string> readable;
  for (Listed& listed : all) {
    if (listed.name == without_root(wanted)) return listed;
    if (base_name(listed.name) == wanted) in_groups.push_back(listed.name);
    if (listed.description().grid) readable.push_back(listed.name);
  }
  if (in_groups.size() == 1) return find_listed(all, in_groups[0], where);
  fail(ErrorCode::not_found, "{}: no variable '{}'; {}", where, wanted,
       suggest(wanted, in_groups.empty() ? readable : in_groups));
}

/// By their names or by their coordinates. Whether they truly agree is checked later, with a message.
bool meant_as_one(const Grid& a, const Grid& b) {
  if (a.y.size() != b.y.size() || a.x.size() != b.x.size()) return false;
  std::string difference;
  return (a.y.name == b.y.name && a.x.name == b.x.name) || (a.y.has_coordinates && find_cells(a, b, difference));
}

void report_unused_files(const Series& series, const std::vector<std::string>& paths, const Field& field,
                         Reporter& reporter) {
  std::set<std::string_view> used;
  for (const auto& file : series.files) used.insert(file->shown);
  std::vector<std::string> unused;
  std::copy_if(paths.begin(), paths.end(), std::back_inserter(unused),
               [&](const std::string& path) { return !used.contains(path); });
  const bool has_steps = series.timeline.kind != TimeAxis::Kind::none;  // Else one file stands for all that repeat it.
  if (unused.empty() || !has_steps) return;
  reporter.note(fmt::format("field '{}': none of its variables is in {}", field.name, abridge(unused, 2)));
}

/// The variables on the grid that holds most of the data; those with steps, if any have.
std::vector<Listed*> on_main_grid(std::vector<Listed>& all, const std::string& where, Reporter& reporter) {
  std::vector<const Grid*> grids;
  const auto key_of_grid = [&](const Listed& listed) {
    const Grid& grid = *listed.description().grid;
    const auto known =
        std::find_if(grids.begin(), grids.end(), [&](const Grid* other) { return meant_as_one(*other, grid); });
    return known != grids.end() ? *known : grids.emplace_back(&grid);
  };
  std::vector<Listed*> readable;
  std::map<const Grid*, std::pair<bool, Index>> scores;
  for (Listed& listed : all) {
    const Description& description = listed.description();
    if (description.auxiliary || !description.grid) continue;
    readable.push_back(&listed);
    auto& [recognised, cells] = scores[key_of_grid(listed)];
    recognised = recognised || !description.by_position;
    cells += description.grid->y.size() * description.grid->x.size();
  }
  if (readable.empty()) {
    for (const Listed& listed : all) {
      if (!listed.description().auxiliary) require_readable(listed);
    }
    fail(ErrorCode::unsupported,
         "{}: no variable lies on a grid of rows and columns; if the data is on an unstructured mesh or a list of "
         "points, regrid it first",
         where);
  }
  const Listed* best = *std::max_element(readable.begin(), readable.end(), [&](const Listed* a, const Listed* b) {
    return scores[key_of_grid(*a)] < scores[key_of_grid(*b)];
  });
  const auto is_on_it = [&](const Listed* listed) { return key_of_grid(*listed) == key_of_grid(*best); };
  const bool steps =
      std::any_of(readable.begin(), readable.end(), [&](const Listed* l) { return is_on_it(l) && l->has_steps(); });
  std::vector<Listed*> chosen;
  std::vector<std::string> left_out;
  for (Listed* listed : readable) {
    if (is_on_it(listed) && listed->has_steps() == steps) {
      chosen.push_back(listed);
    } else {
      left_out.push_back(listed->name);
    }
  }
  if (!left_out.empty()) {
    reporter.note(fmt::format("{}: using the {} on the main grid, {}, and leaving out {}; choose with --vars", where,
                              steps ? "variables that change with time" : "variables",
                              format_shape(*best->description().grid), abridge(left_out, 6)));
  }
  return chosen;
}

}  // namespace

struct Catalogue::Contents {
  std::vector<Listed> variables;
  std::vector<std::string> paths;
  std::set<std::string> formats;
  std::string where;  ///< The files, for a message.
};

std::shared_ptr<SourceFile> Catalogue::source_file(const std::string& shown, const fs::path& here) {
  const std::string path = is_url(shown) ? shown : (here / shown).string();
  auto& file = files_[path];
  if (file) return file;
  file = find_source({path, shown}, reporter_);
  file_bytes_ += kFileBytes;
  return file;
}

Catalogue::Contents Catalogue::scan(const Field& field) {
  std::vector<std::string> paths;
  try {
    paths = find_files(field.files, origin_.file.parent_path());
    if (paths.size() == 1) paths[0] = zarr::folder_of_field(paths[0], field.name);
  } catch (const Error& error) {
    if (!origin_.file.has_filename()) throw;
    fail(error.code(), "{}: {}", locate(origin_, key_of(field, "files")), error.what());
  }
  Contents contents{.where = paths.size() == 1
                                 ? paths[0]
                                 : fmt::format("{} and {}", paths[0], count_of(std::ssize(paths) - 1, "more file"))};
  const fs::path here = fs::current_path();
  RecordPack pack = FileIndex::open_pack(common_folder(here / paths.front(), here / paths.back()));
  std::map<std::string, std::size_t> places;
  Progress progress{reporter_, "opening files", std::ssize(paths)};
  for (Index i = 0; i < std::ssize(paths); ++i) {
    const auto file = source_file(paths[i], here);
    FileInfo info = index_.describe(*file, field.dims, pack);
    file->fingerprint = info.fingerprint;
    contents.formats.insert(info.format);
    const bool has_time = std::any_of(info.variables.begin(), info.variables.end(),
                                      [](const StoredVariable& v) { return v.time->kind != TimeAxis::Kind::none; });
    for (StoredVariable& variable : info.variables) {
      const auto [place, is_new] = places.emplace(variable.description->name, contents.variables.size());
      if (is_new) contents.variables.push_back({place->first});
      if (is_new || may_be_wanted(field, *variable.description))
        contents.variables[place->second].occurrences.push_back({file, std::move(variable), has_time});
    }
    progress.update(i + 1);
  }
  contents.paths = std::move(paths);
  return contents;
}

Series Catalogue::open(const Field& field) {
  Contents contents = scan(field);
  std::vector<std::pair<std::string, Listed*>> wanted;
  if (field.vars.empty()) {
    for (Listed* listed : on_main_grid(contents.variables, contents.where, reporter_))
      wanted.emplace_back(listed->name, listed);
  }
  const std::string where =
      !origin_.file.has_filename() ? contents.where : locate(origin_, key_of(field, "vars")) + ": " + contents.where;
  for (const VariableName& name : field.vars) {
    wanted.emplace_back(name.as.empty() ? name.stored : name.as, &find_listed(contents.variables, name.stored, where));
  }

  std::vector<std::shared_ptr<const Description>> others;
  for (const Listed& listed : contents.variables) {
    const bool is_wanted =
        std::any_of(wanted.begin(), wanted.end(), [&](const auto& entry) { return entry.second == &listed; });
    if (!is_wanted && !listed.description().auxiliary) others.push_back(listed.occurrences[0].stored.description);
  }
  std::vector<ChosenVariable> chosen;
  for (auto entry = wanted.begin(); entry != wanted.end(); ++entry) {
    Listed& listed = *entry->second;
    require_readable(listed);
    if (const Description& description = listed.description(); description.by_position) {
      reporter_.note(fmt::format(
          "{}: nothing marks y and x, so they are the last two dimensions, {} and {}; change that with --dims",
          contents.where, description.grid->y.name, description.grid->x.name));
    }
    const bool wanted_again =
        std::any_of(entry + 1, wanted.end(), [&](const auto& later) { return later.second == &listed; });
    chosen.push_back({entry->first, wanted_again ? listed.occurrences : std::move(listed.occurrences)});
  }
  contents.variables = {};
  Series series = build_series(std::move(chosen), field, origin_, reporter_);
  report_unused_files(series, contents.paths, field, reporter_);
  series.formats = std::move(contents.formats);
  series.others = std::move(others);
  return series;
}

}  // namespace gridstream
