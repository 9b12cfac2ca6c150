#include "loader/statistics/statistics_store.hpp"

#include <cstdlib>
#include <thread>

#include "core/fail.hpp"
#include "core/hash.hpp"
#include "core/json.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStatisticsFormat = "gridstream statistics";
constexpr int kStatisticsVersion = 1;

enum class Found { nothing, damaged, stale, current };

double number_or_nan(const Json& value) {
  return value.is_null() ? std::numeric_limits<double>::quiet_NaN() : value.get<double>();
}

/// Also sets the array's path for a stale result, so that it can be removed.
Found load(const fs::path& path, const PassRequest& request, PassResult& result) {
  std::error_code ignored;
  if (!exists(path, ignored)) return Found::nothing;
  const File file{path};
  try {
    const Json saved = Json::parse(file.read_some(0, file.size_bytes()));
    if (saved.at("format") != kStatisticsFormat) return Found::damaged;
    if (saved.at("version").get<int>() > kStatisticsVersion) {
      fail(ErrorCode::unsupported,
           "{}: has format version {}, from a newer gridstream; upgrade, or set another statistics.folder",
           path.string(), saved["version"].get<int>());
    }
    result = {};
    if (request.has_array)
      result.array_path = path.parent_path() / fs::path{saved.at("array").at("file").get<std::string>()}.filename();
    if (saved.at("data_digest") != request.data_digest) return Found::stale;
    if (request.has_array &&
        fs::file_size(result.array_path, ignored) != saved["array"].at("bytes").get<std::uintmax_t>())
      return Found::damaged;
    for (const Json& channel : saved.at("channels")) {
      result.channels.push_back({channel.at("name"), channel.at("count"), number_or_nan(channel.at("mean")),
                                 number_or_nan(channel.at("std")), number_or_nan(channel.at("min")),
                                 number_or_nan(channel.at("max"))});
    }
    return std::ssize(result.channels) == request.channels ? Found::current : Found::damaged;
  } catch (const Json::exception&) {
    return Found::damaged;
  }
}

void save(const fs::path& path, const PassRequest& request, const PassResult& result) {
  Json saved{{"format", kStatisticsFormat}, {"version", kStatisticsVersion}, {"kind", request.kind}};
  for (const auto& [key, value] : request.describes) saved["describes"][key] = value;
  saved["data_digest"] = request.data_digest;
  if (request.has_array)
    saved["array"] = {{"file", fs::path{result.array_path}.filename()},
                      {"bytes", stamp_of(result.array_path).size_bytes}};
  saved["channels"] = Json::array();
  for (const ChannelStatistics& c : result.channels) {
    saved["channels"].push_back(
        {{"name", c.name}, {"count", c.count}, {"mean", c.mean}, {"std", c.std}, {"min", c.min}, {"max", c.max}});
  }
  PendingFile out{path};
  out.file().write(0, to_text(saved) + "\n");
  out.publish();
}

}  // namespace

StatisticsStore::StatisticsStore(const Job& job, Reporter& reporter) : reporter_(reporter) {
  if (!job.statistics.folder.empty()) {
    folder_ = absolute(job.origin.file.parent_path() / expand_home(job.statistics.folder));
  } else if (!user_cache_folder().empty()) {
    folder_ = absolute(user_cache_folder() / "statistics");
  }
}

StatisticsStore::~StatisticsStore() {
  std::error_code ignored;
  if (temporary_) remove_all(folder_, ignored);
}

void StatisticsStore::fall_back(std::string_view reason) {
  std::error_code ignored;
  const fs::path parent = fs::temp_directory_path(ignored);
  std::string name = parent / "gridstream-XXXXXX";
  if (parent.empty() || ::mkdtemp(name.data()) == nullptr) {
    fail(ErrorCode::io,
         "there is no folder to keep statistics in ({}); set statistics.folder or GRIDSTREAM_CACHE to one that can be "
         "written",
         reason);
  }
  reporter_.note(fmt::format(
      "statistics will not be kept for the next run, which GRIDSTREAM_CACHE or statistics.folder can change ({})",
      reason));
  folder_ = name;
  temporary_ = true;
}

void StatisticsStore::wait_for(const File& lock) {
  for (const Stopwatch waited; !lock.try_lock(); std::this_thread::sleep_for(kPollInterval)) {
    if (waited.seconds() > 1) reporter_.note("waiting for another process, which is computing the same statistics");
    reporter_.poll();
  }
}

PassResult StatisticsStore::obtain(const PassRequest& request, Pass pass) {
  if (folder_.empty()) fall_back("HOME is not set");
  Digest identity;
  for (const auto& [key, value] : request.describes) identity.add(key).add(value);
  const std::string stem = folder_ / fmt::format("{}-{}", request.kind, identity.hex());
  const std::string path = stem + ".json";
  PassResult result;
  if (load(path, request, result) == Found::current) return result;

  std::optional<File> lock;
  try {
    make_folder(folder_);
    lock.emplace(stem + ".lock", File::Mode::append);
  } catch (const Error& error) {
    if (temporary_) throw;
    fall_back(error.what());
    return obtain(request, pass);
  }
  wait_for(*lock);
  const Found found = load(path, request, result);
  if (found == Found::current) return result;
  if (found != Found::nothing) {
    reporter_.note(fmt::format("{}: is {}, so it is computed again", path,
                               found == Found::stale ? "stale: the data has changed since" : "damaged"));
  }

  const std::string outdated = std::exchange(result, {}).array_path;
  std::optional<PendingFile> array;
  if (request.has_array) array.emplace(result.array_path = fmt::format("{}.{}.f32", stem, request.data_digest));
  result.channels = pass(array ? &array->file() : nullptr);
  // Where locks do not work, another process may have got there first, and be reading its array already.
  if (PassResult theirs; load(path, request, theirs) == Found::current) return theirs;
  if (array) array->publish();
  save(path, request, result);
  if (std::error_code ignored; !outdated.empty() && outdated != result.array_path) fs::remove(outdated, ignored);
  return result;
}

}  // namespace gridstream
