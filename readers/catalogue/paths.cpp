#include "readers/catalogue/paths.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/file.hpp"
#include "core/interruption.hpp"
#include "core/text.hpp"
#include "readers/catalogue/path_labels.hpp"
#include "readers/formats/format.hpp"
#include "readers/formats/grib/format.hpp"
#include "storage/glob.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;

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

void add_files(const Location& location, std::vector<std::string>& files) {
  Interruptible::poll();
  if (!location.is_folder() || is_store(location)) return files.push_back(location.shown);
  const std::size_t before = files.size();
  std::vector<std::string> stores;
  std::vector<Location> unknown;
  walk_folder(location, &is_store, [&](const FoundEntry& entry) {
    if (!entry.is_folder && looks_like_data(entry.location.shown)) files.push_back(entry.location.shown);
    if (!entry.is_folder && files.size() == before && !location.is_remote()) unknown.push_back(entry.location);
    if (entry.is_unit) stores.push_back(entry.location.shown);
  });
  // A store among files is most likely their cache, and would repeat their times.
  if (files.size() == before) files.insert(files.end(), stores.begin(), stores.end());
  if (files.size() > before) return;
  // GRIB often has no extension.
  for (const Location& file : unknown) {
    if (file.status().kind != Status::Kind::object) continue;
    const auto object = file.open();
    if (grib_format().recognises_file(*object, object->read_some(0, kKiB))) files.push_back(file.shown);
  }
}

[[noreturn]] void fail_to_find(const Location& location, const std::string& written) {
  if (!location.shown.empty() && location.is_folder()) {
    fail(ErrorCode::not_found,
         "{}: is not a Zarr store, and holds no .nc, .h5 or GRIB files; name the files with a glob such as '{}'",
         location.shown, location.child("*").shown);
  }
  if (!is_glob(written) && location.is_remote()) (void)location.open();  // It says whether access was refused.
  if (std::smatch label; std::regex_search(written, label, std::regex{R"(\{(\w+)\})"})) {
    fail(ErrorCode::not_found,
         "{}: no files match this pattern; check it and its folder, and that `samples` (--samples) lists '{}'",
         location.shown, label[1].str());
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
  for (const std::string& match : expand_glob(glob, &is_store)) {
    if (!is_sidecar(match)) add_files(Location::of(match), files);
  }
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
  for (const std::string& written : field.files) {
    const auto is_label = [&](const std::string& name) { return LabelledGlob::has_label(written, name); };
    if (std::any_of(field.samples.begin(), field.samples.end(), is_label)) {
      add_labelled_entry({written, base}, field, found);
    } else {
      add_entry({written, base}, files);
    }
  }
  for (std::string& file : files) file = without_leading_dot(std::move(file));
  std::sort(files.begin(), files.end());
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return found;
}

}  // namespace gridstream
