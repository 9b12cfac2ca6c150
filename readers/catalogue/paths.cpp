#include "readers/catalogue/paths.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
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
  if (is_glob(written)) {
    fail(ErrorCode::not_found, "{}: no files match this pattern; check it and the folder, which is {}", location.shown,
         location.parent().path);
  }
  fail(ErrorCode::not_found, "{}: no such file or folder; check the path", location.shown);
}

}  // namespace

std::vector<std::string> find_files(const std::vector<std::string>& entries, const fs::path& base) {
  std::vector<std::string> files;
  for (const std::string& written : entries) {
    const std::string entry = is_url(written) ? Location::of(written).shown : expand_home(written);
    const std::string start = is_url(entry) || entry.starts_with('/') ? "" : base.string();
    const Location location = Location::of(join_path(start, entry));
    const std::size_t before = files.size();
    // A web server knows no folders, so only its contents show a store there.
    const bool may_be_unseen = location.is_remote() && !is_glob(entry);
    if (!written.empty() && (location.exists() || (may_be_unseen && is_store(location)))) {
      add_files(location, files);
    } else if (is_glob(entry)) {
      for (const std::string& match : expand_glob(join_path(escape_glob(start), entry), &is_store)) {
        if (!is_sidecar(match)) add_files(Location::of(match), files);
      }
    }
    if (files.size() == before) fail_to_find(location, entry);
  }
  for (std::string& file : files) {
    while (file.starts_with("./") && !file.starts_with(".//")) file.erase(0, 2);
  }
  std::sort(files.begin(), files.end());
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

}  // namespace gridstream
