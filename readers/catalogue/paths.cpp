#include "readers/catalogue/paths.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/files/file.hpp"
#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "readers/catalogue/path_labels.hpp"
#include "readers/formats/format.hpp"
#include "readers/formats/grib/format.hpp"
#include "readers/formats/other_files.hpp"
#include "readers/formats/zarr/cache_marks.hpp"
#include "readers/formats/zarr/store.hpp"
#include "storage/glob.hpp"
#include "storage/side_by_side.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;
using Origins = std::vector<zarr::CacheMarks::Origin>;

/// The lists of messages that lie beside GRIB files, and match the same patterns.
bool is_sidecar(const fs::path& path) { return is_one_of(path.extension().string(), {".idx", ".index"}); }

/// As "a.grib", "a.grb2.gz", "gfs.t00z.pgrb2.0p25.f006" or "a.grib2.f006".
bool is_named_like_grib(const fs::path& path) {
  std::vector<std::string> parts = split(lower(path.filename().string()), ".");
  if (!parts.empty() && parts.back() == "gz") parts.pop_back();
  const auto says_grib = [](const std::string& part) {
    return is_one_of(part, {"grib", "grib1", "grib2", "grb", "grb1", "grb2"}) || part.starts_with("pgrb");
  };
  return parts.size() > 1 && std::any_of(parts.begin() + 1, parts.end(), says_grib) &&
         (says_grib(parts.back()) || parts.back() == "anl" ||
          (parts.back().starts_with('f') && is_digit(parts.back().back())));
}

bool looks_like_data(const fs::path& path) {
  return is_one_of(lower(path.extension().string()),
                   {".nc", ".nc3", ".nc4", ".netcdf", ".cdf", ".h5", ".hdf5", ".he5", ".hdf"}) ||
         path.filename().string().starts_with("wrfout_") || is_named_like_grib(path);
}

/// An ending of digits alone, as in "an.2020010100", is no extension.
bool has_extension(const fs::path& path) {
  return path.extension().string().find_first_not_of(".0123456789") != std::string::npos;
}

bool holds_grib(const Location& file) {
  Interruptible::poll();
  if (file.status().kind != Status::Kind::object) return false;
  const auto object = file.open();
  return grib_format().recognises_file(*object, object->read_some(0, kKiB));
}

/// What one of our caches was made from. Nothing, for any other store.
Origins origins_of(const Location& store) {
  const auto marks = zarr::read_marks(store);
  if (!marks) return {};
  Origins origins = marks->sources;
  for (const auto& [field, folder] : marks->folders) {
    if (const auto inner = zarr::read_marks(store.child(folder)))
      origins.insert(origins.end(), inner->sources.begin(), inner->sources.end());
  }
  return origins;
}

/// Whether a cache only repeats `sources`, which are by their names. It may hold files of other folders too, but none
/// that is gone. The folder may have been moved or copied since, so a file of the same name and size counts.
bool repeats_sources(const Origins& origins, const std::multimap<fs::path, Location>& sources) {
  bool has_one = false;
  for (const zarr::CacheMarks::Origin& origin : origins) {
    const auto [first, last] = sources.equal_range(fs::path{origin.path}.filename());
    const bool is_here = std::any_of(first, last, [&](const auto& named) {
      const Location& source = named.second;
      if (fs::path{source.path}.lexically_normal() == fs::path{origin.path}.lexically_normal()) return true;
      return source.child(zarr::root_key(source)).status().stamp.size_bytes == origin.stamp.size_bytes;
    });
    if (!is_here && !is_url(origin.path) && !Location::of(origin.path).exists()) return false;
    has_one = has_one || is_here;
  }
  return has_one;
}

void add_files(const Location& location, std::vector<std::string>& files) {
  Interruptible::poll();
  if (!location.is_folder() || is_store(location)) return files.push_back(location.shown);
  std::multimap<fs::path, Location> sources;
  const auto add = [&](const Location& source) { sources.emplace(fs::path{source.path}.filename(), source); };
  std::map<std::string, Origins> caches;
  std::vector<Location> unknown;
  walk_folder(location, &is_store, [&](const FoundEntry& entry) {
    if (Origins origins = entry.is_unit ? origins_of(entry.location) : Origins{}; !origins.empty()) {
      caches[entry.location.shown] = std::move(origins);
    } else if (entry.is_folder ? entry.is_unit : looks_like_data(entry.location.shown)) {
      add(entry.location);
    } else if (!entry.is_folder && !location.is_remote()) {
      unknown.push_back(entry.location);
    }
  });
  // GRIB often has no extension, or any. Beside other data, files that have one are too many to look into.
  const bool has_other_data = !sources.empty();
  for (const Location& file : unknown) {
    if (!(has_other_data && has_extension(file.path)) && holds_grib(file)) add(file);
  }
  for (const auto& [name, source] : sources) files.push_back(source.shown);
  for (const auto& [cache, origins] : caches) {
    if (!repeats_sources(origins, sources)) files.push_back(cache);
  }
}

/// In Parquet they are a folder, whose ".zmetadata" says how many references each of its files holds.
bool holds_references(const Location& folder) {
  const auto metadata = folder.child(".zmetadata").open_if_present();
  return metadata && metadata->read_some(0, 16 * kMiB).find(R"("record_size")") != std::string::npos;
}

[[noreturn]] void fail_to_find(const Location& location, const std::string& written) {
  if (!location.shown.empty() && location.is_folder()) {
    if (holds_references(location)) fail(ErrorCode::unsupported, "{}: {}", location.shown, kKerchunkVerdict);
    fail(ErrorCode::not_found,
         "{}: is not a Zarr store, and holds no .nc, .h5 or GRIB files; name the files with a glob such as '{}'",
         location.shown, join_path(location.shown, "*"));
  }
  if (!is_glob(written) && location.is_remote()) (void)location.open();  // It says whether access was refused.
  if (std::smatch label; std::regex_search(written, label, std::regex{R"(\{(\w+)\})"})) {
    fail(ErrorCode::not_found,
         "{}: no files match this pattern; check it and its folder, and that `samples` lists '{}'", location.shown,
         label[1].str());
  }
  if (is_glob(written)) {
    fail(ErrorCode::not_found, "{}: no files match this pattern; check it and the folder, which is {}", location.shown,
         location.parent().path);
  }
  fail(ErrorCode::not_found, "{}: no such file or folder; check the path", location.shown);
}

std::string without_leading_dot(std::string path) {
  while (path.starts_with("./") && !path.starts_with(".//")) path.erase(0, 2);
  return path;
}

/// One item of a list of files, and the folder that it starts at.
struct FilesEntry {
  FilesEntry(const std::string& written, const fs::path& base)
      : text(is_url(written) ? Location::of(written).shown : expand_home(written)),
        start(is_url(text) || text.starts_with('/') ? "" : base.string()),
        location(Location::of(join_path(start, text))) {}

  [[nodiscard]] std::string as_glob() const { return join_path(escape_glob(start), text); }

  std::string text, start;
  Location location;
};

void add_matches(const std::string& glob, std::vector<std::string>& files) {
  const std::vector<std::string> matches = expand_glob(glob, &is_store);
  // A listing has told what each is, but a folder must be looked into.
  add_side_by_side(std::ssize(matches), lanes_for(is_url(glob)), files, [&](Index i, std::vector<std::string>& own) {
    if (!is_sidecar(matches[i])) add_files(Location::of(matches[i]), own);
  });
}

void add_entry(const FilesEntry& entry, std::vector<std::string>& files) {
  const Location& location = entry.location;
  const std::size_t before = files.size();
  // A web server knows no folders, so only its contents show a store there.
  const bool may_be_unseen = location.is_remote() && !is_glob(entry.text);
  if (!entry.text.empty() && (location.exists() || (may_be_unseen && is_store(location)))) {
    add_files(location, files);
  } else if (is_glob(entry.text)) {
    add_matches(entry.as_glob(), files);
  }
  if (files.size() == before) fail_to_find(location, entry.text);
}

void add_labelled_entry(const FilesEntry& entry, const Field& field, FoundFiles& found) {
  const LabelledGlob pattern{without_leading_dot(entry.as_glob()), field.samples};
  std::vector<std::string> files;
  add_matches(pattern.glob(), files);
  const std::size_t before = found.paths.size();
  for (const std::string& file : files) {
    auto labels = pattern.labels_of(file);
    if (!labels) continue;
    found.paths.push_back(file);
    found.labels.emplace(file, std::move(*labels));
  }
  if (found.paths.size() == before) fail_to_find(entry.location, entry.text);
}

}  // namespace

std::vector<std::string> find_files(const std::vector<std::string>& entries, const fs::path& base) {
  return find_files_of(Field{.files = entries}, base).paths;
}

FoundFiles find_files_of(const Field& field, const fs::path& base) {
  FoundFiles found;
  std::vector<std::string>& files = found.paths;
  std::vector<FilesEntry> plain;
  for (const std::string& written : field.files) {
    const auto is_label = [&](const std::string& name) { return LabelledGlob::has_label(written, name); };
    if (std::any_of(field.samples.begin(), field.samples.end(), is_label)) {
      add_labelled_entry({written, base}, field, found);
    } else {
      plain.emplace_back(written, base);
    }
  }
  const bool has_urls = std::any_of(field.files.begin(), field.files.end(), is_url);
  add_side_by_side(std::ssize(plain), lanes_for(has_urls), files,
                   [&](Index i, std::vector<std::string>& own) { add_entry(plain[i], own); });
  for (std::string& file : files) file = without_leading_dot(std::move(file));
  std::sort(files.begin(), files.end());
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return found;
}

}  // namespace gridstream
