#include "loader/hold/disk/disk_folder.hpp"

#include <array>
#include <chrono>
#include <thread>

#include "core/fail.hpp"
#include "core/threads/stopwatch.hpp"
#include "core/values/hash.hpp"

namespace gridstream {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWhole = ".tiles";
constexpr std::string_view kPartial = ".partial";

constexpr Index kDiskBlockBytes = 4 * kKiB;
constexpr Index kNameBytes = 128;
/// The folder itself, and the ledger.
constexpr Index kEmptyFolderBytes = 2 * kDiskBlockBytes;

/// A listing notes the oldest eighth of the files for removal, and no more than this.
constexpr Index kOldestShare = 8;
constexpr std::size_t kMostOldest = 4096;

/// A file's use is recorded at most this often.
constexpr std::chrono::milliseconds kTouchInterval{100};

/// Null if it cannot be opened.
std::unique_ptr<File> try_to_open(const fs::path& path) {
  try {
    return std::make_unique<File>(path);
  } catch (const Error&) {
    return nullptr;
  }
}

std::optional<FileStamp> find_stamp(const fs::path& path) {
  try {
    return stamp_of(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Whatever else lies in the folder is not ours to count or remove.
bool is_named_by_key(const fs::path& path) {
  const std::string stem = path.stem();
  return stem.size() == 16 && stem.find_first_not_of("0123456789abcdef") == std::string::npos;
}

/// The count of bytes in use, with a checksum.
class Ledger {
 public:
  explicit Ledger(const fs::path& folder, File::Mode mode = File::Mode::update) : file_(folder / "ledger", mode) {}

  /// False after a while: its holder may have been stopped, and the pool is not worth hanging for.
  [[nodiscard]] bool lock() const {
    constexpr double kPatienceSeconds = 0.25;
    for (const Stopwatch waited; !file_.try_lock(); std::this_thread::sleep_for(std::chrono::microseconds{200})) {
      if (waited.seconds() > kPatienceSeconds) return false;
    }
    return true;
  }

  [[nodiscard]] std::optional<Index> read() const {
    Record record{};
    if (file_.size_bytes() != sizeof record) return std::nullopt;
    file_.read(0, std::as_writable_bytes(std::span{record}));
    return record == record_of(record[0]) ? std::optional{record[0]} : std::nullopt;
  }

  void write(Index used_bytes) const {
    const Record record = record_of(used_bytes);
    file_.write(0, std::as_bytes(std::span{record}));
    if (file_.size_bytes() != sizeof record) file_.resize(sizeof record);
  }

 private:
  using Record = std::array<Index, 2>;

  static Record record_of(Index used_bytes) { return {used_bytes, Digest{}.add(used_bytes).value()}; }

  File file_;
};

}  // namespace

bool has_own_ledger(const fs::path& folder) {
  try {
    return Ledger{folder, File::Mode::read}.read().has_value();
  } catch (const Error&) {
    return false;
  }
}

fs::path disk_pool_folder(const Job& job) {
  constexpr const char* kName = "gridstream-pool";
  if (!job.disk.folder.empty()) return absolute(job.origin.file.parent_path() / expand_home(job.disk.folder) / kName);
  const fs::path cache = user_cache_folder();
  return cache.empty() ? cache : absolute(cache / kName);
}

Index DiskFolder::disk_bytes(Index size_bytes) { return round_up(size_bytes, kDiskBlockBytes) + kNameBytes; }

fs::path DiskFolder::path_of(Index key, std::string_view ending) const {
  return fmt::format("{}/{:016x}{}", folder_.native(), static_cast<std::uint64_t>(key), ending);
}

std::unique_ptr<File> DiskFolder::open(Index key) const {
  auto file = try_to_open(path_of(key, kWhole));
  if (!file) return nullptr;
  const std::chrono::nanoseconds used{file->stamp().value_or(FileStamp{}).modified_ns};
  if (std::chrono::system_clock::now().time_since_epoch() - used > kTouchInterval) file->touch();
  return file;
}

void DiskFolder::discard(Index key) const {
  std::error_code ignored;
  fs::remove(path_of(key, kWhole), ignored);
}

Index DiskFolder::list() {
  Listing oldest;
  Index used_bytes = kEmptyFolderBytes;
  Index files = 0;
  const auto add = [&](const fs::path& path) {
    const std::optional<FileStamp> stamp = find_stamp(path);
    if (!stamp) return false;
    used_bytes += disk_bytes(stamp->size_bytes);
    ++files;
    oldest.emplace(stamp->modified_ns, path);
    if (oldest.size() > kMostOldest) oldest.erase(std::prev(oldest.end()));
    return true;
  };
  std::error_code error;
  for (fs::directory_iterator entry{folder_, error}, end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (!is_named_by_key(path)) continue;
    // A draft may be published meanwhile. Counting it twice is safe, and missing it is not.
    if (path.extension() == kPartial && !add(path)) add(fs::path{path}.replace_extension(kWhole));
    if (path.extension() == kWhole) add(path);
  }
  if (error) fail(ErrorCode::io, "{}: cannot list it: {}; check its permissions", folder_.string(), error.message());
  while (std::ssize(oldest) > ceil_div(files, kOldestShare)) oldest.erase(std::prev(oldest.end()));
  oldest_ = std::move(oldest);
  return used_bytes;
}

Index DiskFolder::make_room(Index used_bytes, Index wanted_bytes, std::vector<std::unique_ptr<File>>& removed) {
  constexpr std::size_t kMostKeptOpen = 8;
  bool list_helped = true;
  while (used_bytes + wanted_bytes > size_bytes_) {
    if (oldest_.empty()) {
      if (!std::exchange(list_helped, false)) break;
      used_bytes = list();
      continue;
    }
    const auto [used_ns, path] = *oldest_.begin();
    oldest_.erase(oldest_.begin());
    auto file = try_to_open(path);
    const std::optional<FileStamp> stamp = file ? file->stamp() : std::nullopt;
    if (!stamp || stamp->modified_ns != used_ns) continue;  // It has gone, or been used since.
    if (path.extension() == kPartial && !file->try_lock()) continue;
    if (std::error_code ignored; !fs::remove(path, ignored)) continue;
    used_bytes -= disk_bytes(stamp->size_bytes);
    list_helped = true;
    if (removed.size() < kMostKeptOpen) removed.push_back(std::move(file));
  }
  return used_bytes;
}

std::unique_ptr<PendingFile> DiskFolder::admit(Index key, Index size_bytes) {
  const Index wanted_bytes = disk_bytes(size_bytes);
  if (kEmptyFolderBytes + wanted_bytes > size_bytes_) return nullptr;
  std::vector<std::unique_ptr<File>> removed;  // Closed last, outside the locks.
  const MutexLock lock{mutex_};
  make_folder(folder_);
  const Ledger ledger{folder_};
  // An error makes the caller leave the pool alone for a while, where it would wait again for each file.
  if (!ledger.lock())
    fail(ErrorCode::io, "{}: another job holds its lock; end that job if it is stopped", folder_.string());

  std::error_code ignored;
  const fs::path partial = path_of(key, kPartial);
  if (const auto unfinished = exists(partial, ignored) ? try_to_open(partial) : nullptr) {
    if (!unfinished->try_lock()) return nullptr;
    fs::remove(partial, ignored);  // Its writer was killed.
  }
  if (exists(path_of(key, kWhole), ignored)) return nullptr;

  const std::optional<Index> recorded = ledger.read();
  const Index used_bytes = make_room(recorded ? *recorded : list(), wanted_bytes, removed);
  const bool has_room = used_bytes + wanted_bytes <= size_bytes_;
  ledger.write(used_bytes + (has_room ? wanted_bytes : 0));
  if (!has_room) return nullptr;
  auto draft = std::make_unique<PendingFile>(path_of(key, kWhole),
                                             PendingOptions{.draft = partial, .most = kForOwner, .is_synced = false});
  draft->file().resize(size_bytes);
  return draft;
}

}  // namespace gridstream
