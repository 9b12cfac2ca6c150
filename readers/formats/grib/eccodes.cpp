#include "readers/formats/grib/eccodes.hpp"

#include <eccodes.h>
#include <eccodes_config.h>
#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <mutex>
#include <set>

#include "core/files/bundled.hpp"
#include "core/text.hpp"
#include "readers/codecs/coding.hpp"

namespace gridstream::grib {
namespace {

constexpr bool kIsThreadSafe = GRIB_PTHREADS != 0 || GRIB_OMP_THREADS != 0;

/// ecCodes fills its tables at their first use, and not all of that is guarded. It is a plain mutex, since Call and
/// the handlers of fork() take it. No other lock is taken under it.
std::mutex table_mutex;

/// The first error that ecCodes has logged within this thread's call. Null outside our calls: the process may have
/// other users of the library, for whom nothing should change.
thread_local std::string* logged = nullptr;

void take_log(const codes_context* /*context*/, int level, const char* message) {
  if (logged == nullptr) {
    if (level != CODES_LOG_DEBUG) std::fputs(fmt::format("ECCODES: {}\n", message).c_str(), stderr);
  } else if (level == CODES_LOG_ERROR && logged->empty()) {
    *logged = message;
  }
}

/// ecCodes would go on if this returned.
void take_assertion(const char* message) {
  if (logged != nullptr) throw DamagedBytes{message};
  std::fputs(fmt::format("{}\n", message).c_str(), stderr);
  std::abort();
}

bool set_up() {
  codes_context* context = codes_context_get_default();
  codes_context_set_logging_proc(context, take_log);
  codes_set_codes_assertion_failed_proc(take_assertion);
  ::pthread_atfork([] { table_mutex.lock(); }, [] { table_mutex.unlock(); }, [] { table_mutex.unlock(); });
  if (const std::filesystem::path tables = bundled_path("eccodes_definitions"); !tables.empty()) {
    // The folders that the user has added stay in front.
    std::string path = codes_definition_path(context);
    const std::size_t last = path.rfind(':') + 1;
    codes_context_set_definitions_path(context, path.replace(last, std::string::npos, tables.string()).c_str());
  }
  return true;
}

/// Lives as long as some calls of the library.
class Call {
 public:
  explicit Call(bool takes_lock = true) {
    [[maybe_unused]] static const bool is_set_up = set_up();
    if (takes_lock) lock_ = std::unique_lock{table_mutex};
    logged = &error_;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { logged = nullptr; }

  [[noreturn]] void fail(int code) const {
    throw DamagedBytes{
        fmt::format("{} says: {}", eccodes_name(), error_.empty() ? codes_get_error_message(code) : error_)};
  }

  void check(int code) const {
    if (code != CODES_SUCCESS) fail(code);
  }

 private:
  std::unique_lock<std::mutex> lock_;
  std::string error_;
};

bool has_key(const codes_handle* handle, const char* key) {
  int error = 0;
  return codes_is_defined(handle, key) != 0 && codes_is_missing(handle, key, &error) == 0;
}

}  // namespace

std::string eccodes_name() {
  const long version = codes_get_api_version();
  return fmt::format("ecCodes {}.{}.{}", version / 10'000, version / 100 % 100, version % 100);
}

std::vector<std::string> table_folders() {
  const Call call;
  const char* path = codes_definition_path(codes_context_get_default());
  return split(path != nullptr ? path : "", ":");
}

std::vector<double> gaussian_latitudes(Index per_hemisphere) {
  std::vector<double> latitudes(2 * per_hemisphere);
  const Call call{false};
  call.check(codes_get_gaussian_latitudes(per_hemisphere, latitudes.data()));
  return latitudes;
}

Handle::Handle(std::string_view message) {
  const Call call;
  handle_ = codes_handle_new_from_message(nullptr, message.data(), message.size());
  if (handle_ == nullptr) call.fail(CODES_INVALID_MESSAGE);
}

Handle::~Handle() {
  const Call call;
  codes_handle_delete(handle_);
}

std::optional<Index> Handle::integer(const char* key) const {
  const Call call;
  long value = 0;
  if (!has_key(handle_, key) || codes_get_long(handle_, key, &value) != 0 || value == CODES_MISSING_LONG)
    return std::nullopt;
  return value;
}

std::optional<double> Handle::number(const char* key) const {
  const Call call;
  double value = 0;
  if (!has_key(handle_, key) || codes_get_double(handle_, key, &value) != 0) return std::nullopt;
  if (!std::isfinite(value) || value == CODES_MISSING_DOUBLE) return std::nullopt;
  return value;
}

std::string Handle::text(const char* key) const {
  const Call call;
  std::array<char, kKiB> letters{};
  std::size_t size = letters.size() - 1;
  if (codes_get_string(handle_, key, letters.data(), &size) != 0) return {};
  const std::string value = letters.data();
  return value == "unknown" || value == "~" ? "" : value;
}

std::vector<Index> Handle::integers(const char* key) const {
  const Call call;
  std::size_t size = 0;
  if (codes_get_size(handle_, key, &size) != 0 || size == 0) return {};
  std::vector<long> values(size);
  call.check(codes_get_long_array(handle_, key, values.data(), &size));
  return {values.begin(), values.end()};
}

std::optional<Index> Handle::offset_bytes(const char* key) const {
  const Call call;
  std::size_t offset = 0;
  // The header of 2.28 declares codes_get_offset too, which its library lacks.
  if (grib_get_offset(handle_, key, &offset) != 0) return std::nullopt;
  return static_cast<Index>(offset);
}

void Handle::decode(std::span<double> values) const {
  constexpr double kMissing = 1e100;  // Its default, 9999, is a usual height.
  // Decoding loads the code tables of its packing. So the first map of each kind is decoded under the lock.
  static auto* const decoded_kinds = new std::set<std::string>;  // Never destroyed: a static dataset may read late.
  std::string kind;
  for (const char* key : {"packingType", "bitmapPresent", "tablesVersion", "localTablesVersion", "centre"})
    kind += text(key) + ' ';
  bool is_first = false;
  std::size_t size = 0;
  {
    const Call call;
    is_first = !decoded_kinds->contains(kind);
    call.check(codes_set_double(handle_, "missingValue", kMissing));
    call.check(codes_get_size(handle_, "values", &size));
  }
  if (size != values.size()) throw DamagedBytes{fmt::format("it has {} values for {} cells", size, values.size())};
  const Call call{is_first || !kIsThreadSafe};
  call.check(codes_get_double_array(handle_, "values", values.data(), &size));
  if (is_first) decoded_kinds->insert(kind);
  std::replace(values.begin(), values.end(), kMissing, std::numeric_limits<double>::quiet_NaN());
}

bool Handle::locate_cells(std::span<double> latitudes, std::span<double> longitudes) const {
  const Call call;
  int error = 0;
  codes_iterator* cells = codes_grib_iterator_new(handle_, 0, &error);
  if (cells == nullptr) return false;
  std::size_t count = 0;
  double value = 0;
  while (error == 0 && count < latitudes.size() &&
         codes_grib_iterator_next(cells, &latitudes[count], &longitudes[count], &value) != 0)
    ++count;
  codes_grib_iterator_delete(cells);
  return count == latitudes.size();
}

}  // namespace gridstream::grib
