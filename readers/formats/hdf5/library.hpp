#pragma once

#include <hdf5.h>

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/threads/mutex.hpp"
#include "storage/storage.hpp"

namespace gridstream::hdf5 {

/// What a Lock holds, by the name that GUARDED_BY and REQUIRES take.
inline constexpr struct CAPABILITY Library {
} kLibrary;

/// Held around every call into HDF5 or netCDF-C, neither of which may be entered by two threads. It also keeps
/// HDF5 from printing its error stack, and puts the host program's handler back afterwards.
class SCOPED_CAPABILITY Lock {
 public:
  Lock() ACQUIRE(kLibrary);
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() RELEASE();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  H5E_auto2_t handler_ = nullptr;
  void* handler_data_ = nullptr;
};

/// Owns an identifier of any kind.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  [[nodiscard]] bool is_open() const { return id_ >= 0; }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): passed straight to the C API

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// Why the last call failed.
struct Failure {
  hid_t area = H5I_INVALID_HID;            ///< The innermost major code, such as H5E_DATASET.
  std::vector<hid_t> causes;               ///< The minor codes, such as H5E_TRUNCATED, from the innermost on.
  std::string reason = "no reason given";  ///< For people only.

  [[nodiscard]] bool has(hid_t cause) const { return std::find(causes.begin(), causes.end(), cause) != causes.end(); }
};

/// Clears the library's record of it. If storage was the cause, it throws that error instead.
Failure take_failure();

/// Checks the results of calls that concern one file or variable.
class Checker {
 public:
  /// With `file`, it can tell what a newer library wrote from damage.
  explicit Checker(std::string subject, std::shared_ptr<const Object> file = nullptr);

  template <class Result>
  Result operator()(Result result) const {
    if (result < 0) fail_with(take_failure());
    return result;
  }

  [[nodiscard]] Handle own(hid_t id) const { return Handle{(*this)(id)}; }

  [[noreturn]] void fail_with(const Failure& failure) const;

 private:
  std::string subject_;
  std::shared_ptr<const Object> file_;
};

/// Where the signature stands: at the start, or after a user block. Empty if the file is not HDF5.
std::optional<Index> find_superblock(const Object& file);

/// Opens `file`, which lies at `location`, for reading, with small caches.
Handle open_file(const Location& location, const std::shared_ptr<const Object>& file);

/// The host's type for the values of a numeric dataset.
Handle native_type(hid_t dataset, const Checker& check);

/// Reads the box [start, start + count) into the corner of an array of shape `room`.
void read_box(hid_t dataset, hid_t type, std::span<const Index> start, std::span<const Index> count,
              std::span<const Index> room, void* out, const Checker& check);

inline std::vector<hsize_t> to_sizes(std::span<const Index> values) { return {values.begin(), values.end()}; }

}  // namespace gridstream::hdf5
