#include "writers/cache/parts.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "config/packing.hpp"
#include "core/fail.hpp"
#include "loader/hold/engine.hpp"
#include "readers/catalogue/catalogue.hpp"
#include "readers/catalogue/path_labels.hpp"
#include "readers/catalogue/variables/kinds.hpp"
#include "readers/cf/describe.hpp"

namespace gridstream::cache {
namespace {

using NamedLabels = std::map<std::string, std::string>;

bool is_listed(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

class PartFinder {
 public:
  PartFinder(const FieldGroup& group, const Series& series) : group_(group), series_(series) {}

  GroupParts find() {
    GroupParts found;
    for (const Variable& variable : series_.variables) {
      found.variables.push_back(variable.description->name);
      if (!holds_always(variable)) add(variable);
    }
    for (const Variable& variable : series_.variables) {
      if (holds_always(variable)) add(variable);
    }
    if (drafts_.size() == 1 && drafts_[0].labels.empty()) {
      found.parts = {{group_.field}};
      add_counters_of_tips(drafts_[0], found.parts[0].field);
      if (drafts_[0].is_gridless) found.parts[0].field.grid = GridUse::own;
      return found;
    }
    for (Draft& draft : drafts_) found.parts.push_back({field_of(draft), draft.labels});
    return found;
  }

  /// For each file, the labels in which all the members that it serves agree.
  [[nodiscard]] std::map<std::string, NamedLabels> labels_of_files(const Variable& variable) const {
    std::map<std::string, NamedLabels> files;
    if (variable.is_static) return {{variable.segments[0].source.file->path, {}}};
    std::vector<Index> places;
    for (Index place = 0; place < std::ssize(series_.members.names); ++place) {
      if (!variable.own->tracks.empty() && is_told_by_files(variable, place)) places.push_back(place);
    }
    for (Index number = 0; number < variable.own->track_count(); ++number) {
      const Track track = variable.own->track(number);
      NamedLabels labels;
      for (const Index place : places)
        labels[series_.members.names[place]] = series_.members.labels[track.member][place];
      for (Index step = track.steps.begin; step < track.steps.end; step += variable.locate_own(step).remaining) {
        NamedLabels& known =
            files.try_emplace(variable.locate_own(step).segment->source.file->path, labels).first->second;
        std::erase_if(known, [&](const auto& entry) { return labels.at(entry.first) != entry.second; });
      }
    }
    return files;
  }

 private:
  struct Draft {
    NamedLabels labels;
    const Timeline* steps = nullptr;  ///< Null if all of its variables are static.
    bool is_gridless = false;
    std::set<const Variable*> variables;  ///< In the order of the series.
    std::set<std::string> files;
  };

  static bool holds_always(const Variable& variable) { return variable.is_static || variable.is_static_in_members; }

  /// Members along a dimension stay in one array.
  [[nodiscard]] bool is_told_by_files(const Variable& variable, Index place) const {
    const std::string& name = series_.members.names[place];
    const auto has_label = [&](const std::string& entry) { return LabelledGlob::has_label(entry, name); };
    if (is_listed(variable.description->member_dimensions, name)) return false;
    return std::any_of(group_.field.files.begin(), group_.field.files.end(), has_label) ||
           series_.members.labels_under(place).size() > 1;
  }

  Draft& draft_for(const Variable& variable, const NamedLabels& labels) {
    const Timeline* steps = holds_always(variable) ? nullptr : variable.own.get();
    const bool is_gridless = variable.description->is_gridless();
    const auto fits = [&](const Draft& draft) {
      if (draft.labels != labels || draft.is_gridless != is_gridless) return false;
      return steps == nullptr || steps == draft.steps ||
             (steps->times == draft.steps->times && steps->tracks == draft.steps->tracks);
    };
    const auto found = std::find_if(drafts_.begin(), drafts_.end(), fits);
    return found != drafts_.end() ? *found : drafts_.emplace_back(Draft{labels, steps, is_gridless});
  }

  void add(const Variable& variable) {
    for (const auto& [file, labels] : labels_of_files(variable)) {
      Draft& draft = draft_for(variable, labels);
      draft.variables.insert(&variable);
      draft.files.insert(file);
    }
  }

  /// A total that starts again from 0 means nothing without them.
  static void add_counters_of_tips(const Draft& draft, Field& field) {
    for (const Variable* variable : draft.variables) {
      const Bucket& bucket = variable->description->bucket;
      const auto is_it = [&](const VariableName& name) { return name.stored == bucket.tips; };
      if (bucket.size > 0 && bucket.has_tips && !field.vars.empty() &&
          std::none_of(field.vars.begin(), field.vars.end(), is_it)) {
        field.vars.push_back({bucket.tips});
      }
    }
  }

  [[nodiscard]] Field field_of(const Draft& draft) const {
    Field field = group_.field;
    field.files.assign(draft.files.begin(), draft.files.end());
    field.vars.clear();
    std::vector<std::string> names;
    std::vector<std::string> dimensions;
    for (const Variable* variable : draft.variables) {
      const Description& description = *variable->description;
      field.vars.push_back({variable->name});
      names.push_back(variable->name);
      dimensions.insert(dimensions.end(), description.member_dimensions.begin(), description.member_dimensions.end());
      for (const ChannelAxis& axis : description.channel_axes) dimensions.push_back(axis.name);
    }
    add_counters_of_tips(draft, field);
    const auto has_no_dimension = [&](const auto& entry) { return !is_listed(dimensions, entry.first); };
    std::erase_if(field.select, has_no_dimension);
    std::erase_if(field.spans, [&](const auto& entry) { return !is_listed(names, entry.first); });
    std::erase_if(field.static_vars, [&](const std::string& name) { return !is_listed(names, name); });
    if (draft.steps == nullptr) field.runs = RunChoice::none;
    if (draft.is_gridless) field.grid = GridUse::own;  // No region cuts it.
    return field;
  }

  const FieldGroup& group_;
  const Series& series_;
  std::vector<Draft> drafts_;
};

/// With each variable's own steps, and no timeline.
Series open_apart(const Job& job, const FieldGroup& group, Reporter& reporter) {
  Field field = group.field;
  field.samples = group.samples;
  Catalogue catalogue{job.origin,
                      reporter,
                      {.threads = threads_for(job),
                       .grid_memory = std::make_shared<GridMemory>(job.memory.host_bytes),
                       .budget_bytes = job.memory.host_bytes,
                       .joins_steps = false}};
  return catalogue.open(field);
}

bool have_one_name(std::string_view written, const Variable& cached) {
  return names_variable(without_qualifiers(written), without_qualifiers(cached.name));
}

/// Later files need not bring the static maps again.
Series open_for_append(const Job& job, FieldGroup group, std::span<const ExistingCache> caches, Reporter& reporter) {
  try {
    return open_apart(job, group, reporter);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
  }
  const auto is_static = [&](const std::string& name) {
    std::set<bool> kinds;
    for (const ExistingCache& cache : caches) {
      for (const Variable& cached : cache.series.variables) {
        if (have_one_name(name, cached)) kinds.insert(cached.is_static);
      }
    }
    return kinds.contains(true) && (kinds.size() == 1 || without_qualifiers(name) != name);
  };
  std::erase_if(group.field.vars, [&](const VariableName& name) { return is_static(name.stored); });
  std::erase_if(group.field.static_vars, is_static);
  return open_apart(job, group, reporter);
}

/// Members along a dimension are channels in a cache, which would seem to make another kind.
bool is_cached_in(const ExistingCache& cache, const Variable& variable, bool has_members) {
  return std::any_of(cache.series.variables.begin(), cache.series.variables.end(), [&](const Variable& cached) {
    return have_one_name(variable.description->name, cached) &&
           (has_members || are_one_kind(*cached.description, *variable.description));
  });
}

}  // namespace

GroupParts split_into_parts(const Job& job, const FieldGroup& group, Reporter& reporter) {
  const Series series = open_apart(job, group, reporter);
  return PartFinder{group, series}.find();
}

void for_each_folder(const std::filesystem::path& root, const Job& job, const FieldGroup& group, Reporter& reporter,
                     FolderVisitor visit) {
  const std::vector<zarr::CacheMarks::Part> folders = zarr::parts_of_field(root, group.field.name).parts;
  const auto prefix = [](const std::string& folder) { return folder.empty() ? folder : folder + "/"; };
  if (folders.size() == 1 && folders[0].labels.empty()) {
    const std::string& folder = folders[0].folder;
    return visit(prefix(folder), ExistingCache{folder.empty() ? root : root / folder, job}, group.field);
  }
  std::vector<ExistingCache> caches;
  caches.reserve(folders.size());
  for (const auto& part : folders) caches.emplace_back(root / part.folder, job);
  const Series series = open_for_append(job, group, caches, reporter);
  std::vector<std::set<std::string>> files(folders.size());
  for (const Variable& variable : series.variables) {
    for (const auto& [file, labels] : PartFinder{group, series}.labels_of_files(variable)) {
      bool has_member = false;
      bool is_held = false;
      for (std::size_t i = 0; i < folders.size(); ++i) {
        if (folders[i].labels != labels) continue;
        has_member = true;
        if (!is_cached_in(caches[i], variable, !group.samples.empty())) continue;
        is_held = true;
        files[i].insert(file);
      }
      if (is_held || (has_member && group.field.vars.empty())) continue;
      fail(ErrorCode::invalid_job,
           "{}: has no '{}' like that of {}, and only steps can be added; use mode = \"overwrite\"", root.string(),
           variable.name, file);
    }
  }
  for (std::size_t i = 0; i < folders.size(); ++i) {
    if (files[i].empty()) continue;
    Field field = group.field;
    field.files.assign(files[i].begin(), files[i].end());
    field.vars.clear();
    visit(prefix(folders[i].folder), caches[i], field);
  }
}

}  // namespace gridstream::cache
