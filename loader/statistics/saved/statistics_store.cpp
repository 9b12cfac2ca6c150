#include "loader/statistics/saved/statistics_store.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "storage/program/mounts.hpp"

namespace gridstream {
namespace {

/// Of a climatology, this much is tested as it is loaded, and the rest as it is used.
constexpr Index kClimatologyBytesTestedAtOnce = 64 * kMiB;

std::string memory_key(const PassRequest& request) { return request.stem() + request.data_digest; }

bool is_relative_path(const std::string& path) { return std::filesystem::path{expand_home(path)}.is_relative(); }

/// Why a folder cannot take this many bytes. Empty if it can.
std::string find_obstacle(const std::filesystem::path& folder, Index disk_bytes) {
  if (folder.empty()) return "HOME is not set";
  std::error_code error;
  create_directories(folder, error);
  if (error || ::access(folder.c_str(), W_OK) != 0) return fmt::format("{} cannot be written", folder.string());
  const auto free_bytes = static_cast<Index>(space(folder, error).available);
  if (error || free_bytes >= disk_bytes) return {};
  return fmt::format("{} has {} free", folder.string(), format_bytes(free_bytes));
}

}  // namespace

void wait_for_others(const Stopwatch& waited, Reporter& reporter) {
  if (waited.seconds() > 1) reporter.note("waiting for another process, which is computing the same statistics");
  reporter.poll();
  std::this_thread::sleep_for(kPollInterval);
}

StatisticsStore::StatisticsStore(Reporter& reporter)
    : reporter_(reporter), judge_(std::make_unique<StampJudge>(lasting_folder_)), has_noted_unsaved_(true) {}

StatisticsStore::StatisticsStore(const Job& job, Reporter& reporter)
    : reporter_(reporter), transient_(new StatisticsStore{reporter}) {
  if (!job.statistics.folder.empty()) {
    lasting_folder_ = absolute(job.origin.file.parent_path() / expand_home(job.statistics.folder)).lexically_normal();
    moves_with_job_ = is_relative_path(job.statistics.folder);
  } else if (!user_cache_folder().empty()) {
    lasting_folder_ = absolute(user_cache_folder() / "statistics");
  }
  folder_ = lasting_folder_;
  judge_ = std::make_unique<StampJudge>(lasting_folder_);
}

StatisticsStore::~StatisticsStore() {
  std::error_code ignored;
  if (folder_ != lasting_folder_) remove_all(folder_, ignored);
}

bool StatisticsStore::is_for_later_runs(const Series& series) {
  return std::none_of(series.files.begin(), series.files.end(),
                      [](const auto& file) { return file->mount && !file->mount->has_version; });
}

std::filesystem::path StatisticsStore::base_for(const Field& field) const {
  const bool data_moves_too = moves_with_job_ && std::any_of(field.files.begin(), field.files.end(), is_relative_path);
  return data_moves_too ? lasting_folder_ : std::filesystem::path{};
}

void StatisticsStore::note_unsaved(std::string_view reason) {
  if (std::exchange(has_noted_unsaved_, true)) return;
  reporter_.note(fmt::format(
      "statistics will not be kept for the next run, which GRIDSTREAM_CACHE or statistics.folder can change ({})",
      reason));
}

void StatisticsStore::prepare(std::string_view task, Index disk_bytes) {
  if (!transient_ && folder_.empty())
    return fall_back("the temporary folder is full, or cannot be written", disk_bytes);
  const std::string obstacle = find_obstacle(folder_, disk_bytes);
  if (obstacle.empty()) return;
  fall_back(
      disk_bytes == 0 ? obstacle : fmt::format("the {} needs {}, and {}", task, format_bytes(disk_bytes), obstacle),
      disk_bytes);
}

void StatisticsStore::fall_back(std::string_view reason, Index disk_bytes) {
  std::error_code ignored;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(ignored);
  std::string name = parent / "gridstream-XXXXXX";
  if (folder_ != lasting_folder_ || !find_obstacle(parent, disk_bytes).empty() || ::mkdtemp(name.data()) == nullptr) {
    fail(ErrorCode::io,
         "there is no room to keep statistics in ({}); free some space, or set statistics.folder or GRIDSTREAM_CACHE "
         "to a folder that has it",
         reason);
  }
  note_unsaved(reason);
  folder_ = name;
}

std::optional<PassResult> StatisticsStore::peek(const PassRequest& request) const {
  if (const auto known = known_.find(memory_key(request)); known != known_.end()) return known->second;
  if (lasting_folder_.empty()) return std::nullopt;
  SavedResult saved = load_result(lasting_folder_, request, judge());
  if (saved.state != SavedResult::State::current) return std::nullopt;
  return std::move(saved.result);
}

/// False if its array is damaged.
bool StatisticsStore::accept(const PassRequest& request, const PassResult& result) {
  const Index tested_bytes = request.kind == "climatology" ? kClimatologyBytesTestedAtOnce : kHuge;
  if (result.array && !result.array->begins_soundly(tested_bytes, reporter_)) return false;
  known_[memory_key(request)] = result;
  return true;
}

SavedResult StatisticsStore::load(const PassRequest& request) {
  SavedResult saved = load_result(folder_, request, judge());
  if (saved.state == SavedResult::State::current && !accept(request, saved.result))
    return {SavedResult::State::damaged};
  return saved;
}

std::optional<PassResult> StatisticsStore::find(const PassRequest& request) {
  if (const auto known = known_.find(memory_key(request)); known != known_.end()) return known->second;
  if (lasting_folder_.empty()) return std::nullopt;
  SavedResult saved = load_result(lasting_folder_, request, judge());
  // Another user's result is left alone, and so are its parts.
  if (saved.state == SavedResult::State::unreadable && folder_ == lasting_folder_)
    fall_back(fmt::format("{}.json is private to another user", (folder_ / request.stem()).string()), 0);
  if (saved.state != SavedResult::State::current || !accept(request, saved.result)) return std::nullopt;
  return std::move(saved.result);
}

std::optional<PassResult> StatisticsStore::try_to_make(const PassRequest& request, Pass pass) {
  std::optional<File> lock;
  try {
    lock.emplace(folder_ / (request.stem() + ".lock"), File::Mode::append);
  } catch (const Error& error) {
    note_unsaved(error.what());
  }
  // Where nothing can be saved, waiting for another would gain nothing.
  if (lock && !lock->try_lock() && !has_noted_unsaved_) return std::nullopt;

  const SavedResult saved = load(request);
  if (saved.state == SavedResult::State::current) return saved.result;
  if (saved.state != SavedResult::State::absent) {
    const bool is_stale = saved.state == SavedResult::State::stale;
    reporter_.note(fmt::format("{}.json: is {}, so it is computed again", (folder_ / request.stem()).string(),
                               is_stale ? "stale: the data has changed since" : "damaged"));
  }
  PassResult result = run(request, pass);
  if (saved.result.array && saved.result.array->path() != result.array->path()) {
    std::error_code ignored;
    std::filesystem::remove(saved.result.array->path(), ignored);
  }
  return known_[memory_key(request)] = std::move(result);
}

PassResult StatisticsStore::make(const PassRequest& request, Pass pass) {
  for (const Stopwatch waited;; wait_for_others(waited, reporter_)) {
    if (auto result = try_to_make(request, pass)) return std::move(*result);
  }
}

PassResult StatisticsStore::run(const PassRequest& request, Pass pass) {
  const std::string array_path = folder_ / fmt::format("{}.{}.f32", request.stem(), request.data_digest);
  Audience audience{folder_};
  if (request.add_readers) request.add_readers(audience);
  std::optional<PendingFile> array;
  if (request.array_bytes > 0) {
    array.emplace(array_path, PendingOptions{.most = audience.permissions(), .is_unnamed = true});
    array->file().resize(request.array_bytes);
  }
  PassResult result;
  if (request.add_stamps) result.stamp = take_stamp(request.add_stamps);
  result.channels = pass(array ? &array->file() : nullptr);

  // Where locks do not work, another process may have got there first, and be reading its array already.
  if (const SavedResult theirs = load(request); theirs.state == SavedResult::State::current) return theirs.result;
  if (array) {
    result.array = std::make_shared<const CheckedArray>(
        array_path, request.array_bytes, CheckedArray::checksums_of(array->file(), request.array_bytes, reporter_));
    array->publish();
  }
  try {
    save_result(folder_, request, result, audience.permissions());
  } catch (const Error& error) {
    note_unsaved(error.what());
  }
  return result;
}

}  // namespace gridstream
