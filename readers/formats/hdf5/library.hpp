#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/numbers.hpp"

namespace gridstream::hdf5 {

/// Held around every call into HDF5 or netCDF-C, neither of which may be entered by two threads. It also keeps
/// HDF5 from printing its error stack, and puts the host program's handler back afterwards.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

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

/// The innermost message of the last failed call.
std::string last_error();

/// Checks the results of calls that concern one file or variable.
class Checker {
 public:
  explicit Checker(std::string subject) : subject_(std::move(subject)) {}

  template <class Result>
  Result operator()(Result result) const {
    if (result < 0) throw_last_error();
    return result;
  }

  [[nodiscard]] Handle own(hid_t id) const { return Handle{(*this)(id)}; }

  [[noreturn]] void throw_last_error() const;

 private:
  std::string subject_;
};

/// Opens for reading, without a file lock and with small caches.
Handle open_file(const std::string& path);

/// The host's type for the values of a numeric dataset.
Handle native_type(hid_t dataset, const Checker& check);

/// Reads the box [start, start + count) into the corner of an array of shape `room`.
void read_box(hid_t dataset, hid_t type, std::span<const Index> start, std::span<const Index> count,
              std::span<const Index> room, void* out, const Checker& check);

inline std::vector<hsize_t> to_sizes(std::span<const Index> values) { return {values.begin(), values.end()}; }

}  // namespace gridstream::hdf5
