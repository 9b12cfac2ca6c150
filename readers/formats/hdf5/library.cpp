#include "readers/formats/hdf5/library.hpp"

#include "core/fail.hpp"

namespace gridstream::hdf5 {
namespace {

/// The default lets each open file's metadata cache grow to 32 MiB of file bytes, and several times that in memory.
constexpr std::size_t kMetadataCacheBytes = 256 * kKiB;

std::recursive_mutex& library_mutex() {
  static auto* const mutex = new std::recursive_mutex;  // Never destroyed: a static dataset may close late.
  return *mutex;
}

Handle access_properties(const Checker& check) {
  Handle access = check.own(H5Pcreate(H5P_FILE_ACCESS));
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  check(H5Pget_mdc_config(access, &cache));
  cache.set_initial_size = true;
  cache.initial_size = cache.min_size = cache.max_size = kMetadataCacheBytes;
  check(H5Pset_mdc_config(access, &cache));
  check(H5Pset_cache(access, 0, 0, 0, 1));  // No chunk cache: the pool is ours.
  return access;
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

std::string last_error() {
  std::string message = "no reason given";
  const auto keep_first = [](unsigned depth, const H5E_error2_t* entry, void* out) -> herr_t {
    if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(out) = entry->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &message);
  H5Eclear2(H5E_DEFAULT);  // A worker thread's stack is never freed otherwise.
  return message;
}

void Checker::throw_last_error() const {
  const std::string reason = last_error();
  if (reason.find("already open for write") != std::string::npos) {
    fail(ErrorCode::io, "{}: is being written, or its writer died; wait for it, or run h5clear -s on the file",
         subject_);
  }
  const bool truncated = reason.find("truncated") != std::string::npos;
  fail(ErrorCode::bad_data, "{}: is {} (HDF5 says: {}); download it again", subject_,
       truncated ? "truncated" : "damaged or truncated", reason);
}

Handle open_file(const std::string& path) {
  const Checker check{path};
  const Handle unlocked = access_properties(check);
  check(H5Pset_file_locking(unlocked, false, true));
  Handle file{H5Fopen(path.c_str(), H5F_ACC_RDONLY, unlocked)};
  if (file.is_open()) return file;
  // If the host program has the file open through this same library, ours must be opened the way that one was.
  const Handle usual = access_properties(check);
  file = Handle{H5Fopen(path.c_str(), H5F_ACC_RDONLY, usual)};
  if (file.is_open()) return file;
  check(H5Pset_fclose_degree(usual, H5F_CLOSE_SEMI));
  file = Handle{H5Fopen(path.c_str(), H5F_ACC_RDONLY, usual)};
  if (file.is_open()) return file;
  return check.own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, unlocked));  // Fails again, with the reason that matters.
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
  check(H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, out));
}

}  // namespace gridstream::hdf5
