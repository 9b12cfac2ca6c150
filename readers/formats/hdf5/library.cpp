#include "readers/formats/hdf5/library.hpp"

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "readers/formats/hdf5/attempts.hpp"
#include "readers/formats/hdf5/driver.hpp"

namespace gridstream::hdf5 {
namespace {

/// The default lets each open file's metadata cache grow to 32 MiB of file bytes, and several times that in memory.
constexpr std::size_t kMetadataCacheBytes = 256 * kKiB;

std::recursive_mutex& library_mutex() {
  static auto* const mutex = new std::recursive_mutex;  // Never destroyed: a static dataset may close late.
  return *mutex;
}

[[noreturn]] void fail_as_newer(const std::string& subject, std::string_view reason) {
  fail(ErrorCode::unsupported,
       "{}: was written by a newer HDF5 than {}.{}.{}, which gridstream has here ({}); build gridstream with a newer "
       "one, or rewrite the file with that one's h5repack --low=0 --high=2",
       subject, H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, reason);
}

/// The cache of each open file has a table of half a MiB. The library keeps freed blocks for its own reuse, but by
/// default none so large. malloc would keep those for the threads that opened the files: 80 MiB on 64 cores.
void reuse_tables_of_closed_files(const Checker& check) {
  // For records, arrays and buffers: in all, and of one kind. The limits for arrays and buffers are the defaults.
  check(H5set_free_list_limits(4 * kMiB, 2 * kMiB, 4 * kMiB, 256 * kKiB, 16 * kMiB, kMiB));
}

Handle access_properties(const Checker& check) {
  Handle access = check.own(H5Pcreate(H5P_FILE_ACCESS));
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  check(H5Pget_mdc_config(access, &cache));
  cache.set_initial_size = true;
  cache.initial_size = cache.min_size = cache.max_size = kMetadataCacheBytes;
  check(H5Pset_mdc_config(access, &cache));
  check(H5Pset_cache(access, 0, 0, 0, 1));  // No chunk cache: the pool is ours.
  check(H5Pset_driver(access, check(storage_driver()), nullptr));
  return access;
}

constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";

bool has_checksummed_headers(const Object& file) {
  constexpr int kFirstVersionWithChecksums = 2;
  const std::string version = file.read_some(find_superblock(file).value_or(0) + std::ssize(kSignature), 1);
  return !version.empty() && version[0] >= kFirstVersionWithChecksums;
}

/// The library's error codes do not tell these two cases from damage, but the superblock does.
void refuse_by_superblock(const Location& location, const Object& file) {
  constexpr int kNewestVersion = 3;
  constexpr std::size_t kVersionAt = 8;
  constexpr std::size_t kFlagsAt = 11;
  constexpr unsigned kOpenForWriting = 0b101;
  const std::string superblock = file.read_some(find_superblock(file).value_or(0), kFlagsAt + 1);
  if (superblock.size() <= kFlagsAt) return;
  if (superblock[kVersionAt] > kNewestVersion) fail_as_newer(location.shown, "its superblock has an unknown version");
  if (superblock[kVersionAt] == kNewestVersion &&
      (static_cast<unsigned char>(superblock[kFlagsAt]) & kOpenForWriting) != 0) {
    fail(ErrorCode::io, "{}: is being written, or its writer died; wait for it, or run h5clear -s on the file",
         location.shown);
  }
}

}  // namespace

Lock::Lock() : lock_(library_mutex()) {
  H5Eget_auto2(H5E_DEFAULT, &handler_, &handler_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Lock::~Lock() { H5Eset_auto2(H5E_DEFAULT, handler_, handler_data_); }

Handle::~Handle() {
  if (!is_open()) return;
  const Lock lock;
  H5Idec_ref(id_);
}

Failure take_failure() {
  Failure failure;
  const auto add = [](unsigned depth, const H5E_error2_t* entry, void* out) -> herr_t {
    Failure& found = *static_cast<Failure*>(out);
    found.causes.push_back(entry->min_num);
    if (depth > 0) return 0;
    found.area = entry->maj_num;
    if (entry->desc != nullptr) found.reason = entry->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, add, &failure);
  H5Eclear2(H5E_DEFAULT);  // A worker thread's stack is never freed otherwise.
  if (const std::exception_ptr error = take_storage_error()) std::rethrow_exception(error);
  Attempts::end_if_lacking();
  return failure;
}

Checker::Checker(std::string subject, std::shared_ptr<const Object> file)
    : subject_(std::move(subject)), file_(std::move(file)) {}

void Checker::fail_with(const Failure& failure) const {
  // A message in an object's header that does not decode, although the header has passed its checksum.
  const bool is_in_message = failure.area == H5E_OHDR || failure.area == H5E_DATATYPE || failure.area == H5E_PLINE;
  if (is_in_message && failure.has(H5E_CANTDECODE) && file_ && has_checksummed_headers(*file_))
    fail_as_newer(subject_, failure.reason);
  const char* fault = failure.has(H5E_TRUNCATED) ? "truncated" : "damaged or truncated";
  fail_as_damaged(subject_, fmt::format("is {} (HDF5 says: {})", fault, failure.reason));
}

std::optional<Index> find_superblock(const Object& file) {
  constexpr Index kLeastUserBlockBytes = 512;  // Larger ones are powers of two as well.
  for (Index offset = 0; offset < file.size_bytes(); offset = std::max(kLeastUserBlockBytes, offset * 2)) {
    if (file.read_some(offset, std::ssize(kSignature)) == kSignature) return offset;
  }
  return std::nullopt;
}

Handle open_file(const Location& location, const std::shared_ptr<const Object>& file) {
  const Checker check{location.shown, file};
  reuse_tables_of_closed_files(check);
  const Handle access = access_properties(check);
  Handle opened{open_with(file, [&] { return H5Fopen(location.path.c_str(), H5F_ACC_RDONLY, access); })};
  if (opened.is_open()) return opened;
  const Failure failure = take_failure();
  refuse_by_superblock(location, *file);
  check.fail_with(failure);
}

Handle native_type(hid_t dataset, const Checker& check) {
  const Handle stored = check.own(H5Dget_type(dataset));
  if (H5Tget_class(stored) != H5T_FLOAT) return check.own(H5Tget_native_type(stored, H5T_DIR_ASCEND));
  return check.own(H5Tcopy(H5Tget_size(stored) <= 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE));
}

void read_box(hid_t dataset, hid_t type, std::span<const Index> start, std::span<const Index> count,
              std::span<const Index> room, void* out, const Checker& check) {
  const std::vector<hsize_t> corner(room.size());
  const Handle in_file = check.own(H5Dget_space(dataset));
  const Handle in_memory = check.own(H5Screate_simple(static_cast<int>(room.size()), to_sizes(room).data(), nullptr));
  check(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, to_sizes(start).data(), nullptr, to_sizes(count).data(), nullptr));
  check(H5Sselect_hyperslab(in_memory, H5S_SELECT_SET, corner.data(), nullptr, to_sizes(count).data(), nullptr));
  check(gathering_reads([&] { return H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, out); }));
}

}  // namespace gridstream::hdf5
