#include "readers/catalogue/catalogue.hpp"

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "readers/catalogue/index/scan.hpp"
#include "readers/catalogue/variables/buckets.hpp"
#include "readers/catalogue/variables/variable_choice.hpp"
#include "readers/formats/format.hpp"
#include "readers/formats/grib/format.hpp"
#include "readers/formats/zarr/cache_marks.hpp"
#include "storage/http/recent_answers.hpp"
#include "storage/program/mounts.hpp"
#include "storage/side_by_side.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream {
namespace {

/// A SourceFile with its two paths. Not their real lengths, or the shuffle plan would depend on where data is mounted.
constexpr Index kFileBytes = 400;

/// What each file takes besides while it is being opened: its time axis, and its places in lists and in the index
/// cache.
constexpr Index kOpeningBytes = 600;

/// The deepest folder that holds all of the files, which are sorted.
std::string common_folder(const std::string& first, const std::string& last) {
  const auto shared = std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first - first.begin();
  return std::string{group_of(std::string_view{first}.substr(0, shared))};
}

std::string name_files(const std::vector<std::string>& paths) {
  if (paths.size() == 1) return paths[0];
  return fmt::format("{} and {}", paths[0], count_of(std::ssize(paths) - 1, "more file"));
}

/// A cache of several folders stands for those of the field, and their labels for those of paths.
void enter_cache(FoundFiles& found, const Field& field) {
  const std::string path = found.paths[0];
  zarr::CacheMarks::Parts parts = zarr::parts_of_field(path, field.name);
  if (parts.parts.empty() || parts.parts[0].folder.empty()) return;
  const Labels of_path = found.labels.contains(path) ? found.labels.at(path) : Labels{};
  found = {.variables = std::move(parts.variables)};
  for (const zarr::CacheMarks::Part& part : parts.parts) {
    const std::string& folder = found.paths.emplace_back(Location::of(path).child(part.folder).shown);
    if (!of_path.empty()) found.labels[folder] = of_path;
    for (const auto& [name, label] : part.labels) {
      const auto place = std::find(field.samples.begin(), field.samples.end(), name);
      if (place == field.samples.end())
        fail(ErrorCode::invalid_job, "{}: has a folder for each {}; add \"{}\" to samples", path, name, name);
      found.labels[folder].resize(field.samples.size());
      found.labels[folder][place - field.samples.begin()] = label;
    }
  }
  std::sort(found.paths.begin(), found.paths.end());
}

/// Each thread holds one file's metadata, which the budget does not count. One that waits for a network needs no core.
Index threads_to_open(const std::vector<std::string>& paths, const CatalogueOptions& options) {
  constexpr Index kUsualThreads = 16;
  constexpr Index kBudgetForEach = 4 * kMiB;
  if (std::none_of(paths.begin(), paths.end(), is_url)) return std::min(options.threads, kUsualThreads);
  return std::clamp(options.budget_bytes / kBudgetForEach, kUsualThreads, kRemoteLanes);
}

/// A listing gives the size that a file is stored with, and GCS serves one that is stored under gzip with another. True
/// if the file, of which nothing has been read yet, had such a stamp.
bool correct_listed_stamp(SourceFile& file) {
  if (!file.is_remote() || file.store || file.fingerprint != 0) return false;
  const FileStamp served = file.open()->stamp();
  return std::exchange(file.stamp, served) != served;
}

void put_in_order(std::vector<Listed>& variables, const std::vector<std::string>& names) {
  const auto place = [&](const Listed& one) { return std::find(names.begin(), names.end(), one.name); };
  std::stable_sort(variables.begin(), variables.end(),
                   [&](const Listed& a, const Listed& b) { return place(a) < place(b); });
}

/// Sites make samples by where patches lie, so they are no members. The paths' labels lose their place too.
Field without_sites_as_samples(Field field, const Contents& contents, std::map<std::string, Labels>& path_labels) {
  for (Index place = std::ssize(field.samples) - 1; place >= 0; --place) {
    const auto lies_along_it = [&](const Listed& variable) {
      const std::shared_ptr<const Grid>& grid = variable.description().grid;
      return grid && grid->is_flat && grid->x.name == field.samples[place];
    };
    if (std::none_of(contents.variables.begin(), contents.variables.end(), lies_along_it)) continue;
    field.samples.erase(field.samples.begin() + place);
    for (auto& entry : path_labels) entry.second.erase(entry.second.begin() + place);
  }
  return field;
}

void slice_contents(Contents& contents, Slicer& slicer, const Field& field, const JobOrigin& origin) {
  for (Listed& variable : contents.variables) {
    variable.occurrences = slicer.slice(variable.occurrences);
    if (!variable.occurrences.empty()) continue;
    fail_at(origin, key_of(field, "select"),
            fmt::format("'{}' in {} has none of these members; leave out select to see their labels in inspect",
                        variable.name, contents.where));
  }
}

void report_unused_files(const Series& series, const std::vector<const SourceFile*>& files, const Field& field,
                         Reporter& reporter) {
  const bool has_steps = series.timeline.kind != TimeAxis::Kind::none;  // Else one file stands for all that repeat it.
  if (!has_steps || series.files.size() == files.size()) return;
  std::set<const SourceFile*> used;
  for (const auto& file : series.files) used.insert(file.get());
  std::vector<std::string> unused;
  for (const SourceFile* file : files) {
    if (!used.contains(file)) unused.push_back(file->shown);
  }
  if (unused.empty()) return;
  reporter.note(fmt::format("field '{}': none of its variables is in {}", field.name, abridge(unused, 2)));
}

}  // namespace

/// Gathers, file by file, the variables that one field may want.
class Catalogue::Collector {
 public:
  Collector(Catalogue& catalogue, const Field& field) : catalogue_(catalogue) { wanted_.add(field); }

  void add(const std::shared_ptr<SourceFile>& file, FileInfo info) {
    file->fingerprint = info.fingerprint;
    files.push_back(file.get());
    formats.insert(info.format);
    size_bytes += kFileBytes + kOpeningBytes;
    for (StoredVariable& variable : info.variables) {
      const Description& description = *variable.description;
      if (!wanted_.has({description.name, description.auxiliary})) {
        add_skipped({description.name, description.auxiliary}, file);
        continue;
      }
      catalogue_.size_bytes_ += catalogue_.index_.claim_bytes(description);
      if (description.grid) catalogue_.count_long_lists(*description.grid);
      if (variable.maps) size_bytes += variable.maps->size_bytes();
      const auto [place, is_new] = places_.try_emplace(description.name, contents.variables.size());
      if (is_new) contents.variables.push_back({description.name});
      contents.variables[place->second].occurrences.push_back({file, std::move(variable), info.has_steps});
      size_bytes += static_cast<Index>(sizeof(Occurrence) + sizeof(Run));
    }
    if (!seen_lists_.insert(info.skipped).second) return;
    for (const ArrayName& array : *info.skipped) add_skipped(array, file);
  }

  Contents contents;
  std::vector<const SourceFile*> files;
  std::set<std::string> formats;
  Index size_bytes = 0;  ///< About what opening takes for the files so far.

 private:
  void add_skipped(const ArrayName& array, const std::shared_ptr<SourceFile>& file) {
    if (!array.auxiliary && skipped_names_.insert(array.name).second) contents.skipped.push_back({array.name, file});
  }

  Catalogue& catalogue_;
  WantedArrays wanted_;
  std::map<std::string, std::size_t> places_;  ///< In contents.variables.
  std::set<std::string> skipped_names_;
  std::set<std::shared_ptr<const std::vector<ArrayName>>> seen_lists_;
};

FoundFiles Catalogue::paths_of(const Field& field) const {
  try {
    FoundFiles found = find_files_of(field, origin_.file.parent_path());
    if (found.paths.size() == 1) enter_cache(found, field);
    return found;
  } catch (const Error& error) {
    if (!origin_.file.has_filename()) throw;
    fail(error.code(), "{}: {}", locate(origin_, key_of(field, "files")), error.what());
  }
}

std::shared_ptr<SourceFile> Catalogue::source_file(const Location& location, Reporter& reporter) {
  {
    const MutexLock lock{files_mutex_};
    if (const auto known = files_.find(location.path); known != files_.end()) return known->second;
  }
  const std::shared_ptr<SourceFile> file = find_source(location, reporter);
  const MutexLock lock{files_mutex_};
  return files_.emplace(file->path, file).first->second;
}

void Catalogue::count_long_lists(const Grid& grid) {
  const auto count = [&](const auto& list) {
    if (!GridMemory::is_long(std::ssize(list))) return;
    const void* place = list.data() != nullptr ? static_cast<const void*>(list.data()) : &list;
    if (counted_lists_.insert(place).second) list_bytes_ += list.size_bytes();
  };
  for (const SharedList<double>* list : {&grid.y.values, &grid.x.values, &grid.latitudes, &grid.longitudes})
    count(*list);
  count(grid.areas);
}

Index Catalogue::count_files() {
  const MutexLock lock{files_mutex_};
  return std::ssize(files_);
}

void Catalogue::require_room(const Field& field, const Collector& collector, Index files) const {
  const Index earlier = size_bytes_ + series_bytes_;
  if (earlier + collector.size_bytes <= options_.budget_bytes + kOpeningSlackBytes) return;
  const Index needed = earlier + mul_add_div(collector.size_bytes, files, 0, std::ssize(collector.files));
  fail(ErrorCode::memory,
       "field '{}': with its {}, the index needs about {}, and the budget is {}; raise memory.host past "
       "that, or name fewer files or variables",
       field.name, count_of(files, "file"), format_setting(needed), format_bytes(options_.budget_bytes));
}

Series Catalogue::open(const Field& field) {
  Series series = open_variables(field);
  for (Variable& variable : series.variables) {
    if (needs_tips(field, variable)) add_tips(series, variable, open_variables(field_of_tips(field, variable)));
  }
  return series;
}

Series Catalogue::open_variables(const Field& field) {
  const Interruptible by_user{[this] { reporter_.poll(); }};
  const http::RecentAnswers answers;
  FoundFiles found = paths_of(field);
  std::vector<std::string>& paths = found.paths;
  const std::filesystem::path here = std::filesystem::current_path();
  const auto locate_file = [&](const std::string& shown) {
    return Location{is_url(shown) ? shown : (here / shown).string(), shown};
  };
  WantedArrays wanted;
  wanted.add(field);
  for (const Field& other : options_.fields) {
    if (other.files == field.files) wanted.add(other);
  }

  Collector collector{*this, field};
  collector.contents.where = name_files(paths);
  {
    const std::string folder = common_folder(locate_file(paths.front()).path, locate_file(paths.back()).path);
    RecordPack pack = is_transient(paths.front()) ? RecordPack{std::filesystem::path{}} : FileIndex::open_pack(folder);
    std::vector<std::pair<std::shared_ptr<SourceFile>, FileInfo>> opened(kScanWindow);
    const auto open_file = [&](Index i, Reporter& reporter) {
      auto& [file, info] = opened[i % kScanWindow];
      const Interruptible by_scan{[&reporter] { reporter.poll(); }};
      file = source_file(locate_file(paths[i]), reporter);
      try {
        info = index_.describe(*file, field, wanted, pack, reporter);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::bad_data || !correct_listed_stamp(*file)) throw;
        info = index_.describe(*file, field, wanted, pack, reporter);
      }
    };
    const auto take_file = [&](Index i) {
      auto& [file, info] = opened[i % kScanWindow];
      collector.add(file, std::move(info));
      require_room(field, collector, std::ssize(paths));
    };
    const Index known_files = count_files();
    scan_files(std::ssize(paths), threads_to_open(paths, options_), reporter_, open_file, take_file);
    size_bytes_ += (count_files() - known_files) * kFileBytes;
    paths = std::vector<std::string>{};
  }

  const Index scanned_ns = file_clock_ns();
  put_in_order(collector.contents.variables, found.variables);
  const Field joined = without_sites_as_samples(field, collector.contents, found.labels);
  if (Slicer::is_needed(joined)) {
    Slicer slicer{joined, found.labels, lead_layouts_};
    slice_contents(collector.contents, slicer, field, origin_);
  }
  Choice choice = choose_variables(std::move(collector.contents), field, origin_, reporter_);
  Series series = build_series(std::move(choice.chosen), joined, origin_, reporter_, options_.joins_steps);
  if (found.variables.empty()) report_unused_files(series, collector.files, field, reporter_);
  series.formats = std::move(collector.formats);
  if (std::any_of(series.formats.begin(), series.formats.end(), is_grib) && !std::exchange(counts_grib_tables_, true))
    size_bytes_ += kGribTableBytes;
  series.others = std::move(choice.others);
  series_bytes_ += series.size_bytes;
  // A change from now on must be dated after a store's opening, and after a file's last change.
  for (const auto& file : series.files)
    wait_for_file_clock(file->store ? scanned_ns : std::min(file->stamp.changed_ns, scanned_ns));
  return series;
}

std::vector<OtherVariable> describe_others(const Series& series, const Field& field, GridMemory& memory,
                                           const Reporter& reporter) {
  const Interruptible by_user{[&reporter] { reporter.poll(); }};
  std::vector<OtherVariable> others = series.others;
  std::map<const SourceFile*, std::map<std::string, OtherVariable*>> by_file;
  for (OtherVariable& other : others) {
    if (!other.description) by_file[other.file.get()][other.name] = &other;
  }
  for (const auto& [file, by_name] : by_file) {
    WantedArrays wanted;
    for (const auto& entry : by_name) wanted.add(entry.first);
    const FileInfo info =
        describe_file(*file, *open_container(*file, opening_for(wanted, reporter)), field, wanted, memory, reporter);
    for (const StoredVariable& variable : info.variables) {
      const auto found = by_name.find(variable.description->name);
      if (found != by_name.end()) found->second->description = variable.description;
    }
  }
  std::erase_if(others, [](const OtherVariable& other) { return !other.description || other.description->auxiliary; });
  return others;
}

}  // namespace gridstream
