#include "readers/formats/hdf5/driver.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "readers/formats/hdf5/attempts.hpp"
#include "readers/formats/hdf5/object_header.hpp"

namespace gridstream::hdf5 {
namespace {

struct DriverFile : H5FD_t {
  std::string remote_name;  ///< Empty for a file that is not remote.
  std::shared_ptr<const Object> object;
  haddr_t end_of_addresses = 0;
};

/// How our callers and the library's callbacks reach each other. Guarded by the Lock.
struct DriverState {
  hid_t id = H5I_INVALID_HID;
  std::shared_ptr<const Object> offered;
  std::optional<Range>* located = nullptr;
  bool gathers_reads = false;
  std::exception_ptr error;
  std::set<std::string> known_hosts;  ///< Of the files that our callers have opened.
};

/// Such as "s3://bucket".
std::string host_of(const std::string& url) { return std::string{split_url(url).root}; }

DriverState& driver_state() {
  static auto* const state = new DriverState;  // Never destroyed: the library shuts down after our statics.
  return *state;
}

H5FD_t* driver_open(const char* name, unsigned /*flags*/, hid_t /*access*/, haddr_t /*highest*/) {
  try {
    std::shared_ptr<const Object> object = std::exchange(driver_state().offered, nullptr);
    if (object) {
      if (is_url(name)) driver_state().known_hosts.insert(host_of(name));
    } else {
      // The library tries several folders for a linked file, so absence is no error.
      if (!may_follow(name)) return nullptr;
      object = Attempts::open(Location::of(name));
      if (!object) return nullptr;
    }
    return new DriverFile{{}, is_url(name) && Location{name, name}.is_remote() ? name : "", std::move(object)};
  } catch (const PutOff&) {
    return nullptr;
  } catch (...) {
    driver_state().error = std::current_exception();
    return nullptr;
  }
}

herr_t driver_close(H5FD_t* file) {
  delete static_cast<DriverFile*>(file);
  return 0;
}

/// False if the library's read of these bytes would begin a header of which some part has been put off.
bool may_begin_header(const DriverFile& file, Range bytes) {
  const Index size = file.object->size_bytes();
  if (file.remote_name.empty() || (bytes.size() != kFirstHeaderBytes && bytes.end < size)) return true;
  return has_whole_header(bytes.begin, static_cast<Index>(file.base_addr),
                          [&](Range part) { return Attempts::read_some(file.remote_name, file.object, part); });
}

herr_t driver_read(H5FD_t* file, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t address, std::size_t size, void* buffer) {
  const auto offset = static_cast<Index>(address);
  if (kind == H5FD_MEM_DRAW && driver_state().located != nullptr) {
    *driver_state().located = Range{offset, offset + static_cast<Index>(size)};
    return 0;
  }
  try {
    // The library reads ahead, past the end of a short file. It refuses by itself one that is shorter than it says.
    const DriverFile& own = *static_cast<DriverFile*>(file);
    const std::span out{static_cast<std::byte*>(buffer), size};
    if (kind == H5FD_MEM_OHDR && !may_begin_header(own, {offset, offset + std::ssize(out)})) return -1;
    Index present = std::clamp<Index>(own.object->size_bytes() - offset, 0, std::ssize(out));
    // Other reads of this kind are for values of varying length. HDF5 1.10 leaks memory if one of those fails.
    const bool may_put_off = kind != H5FD_MEM_DRAW || driver_state().gathers_reads;
    if (present > 0 && own.remote_name.empty()) {
      own.object->read(offset, out.first(present));
    } else if (present > 0 && !Attempts::read(own.remote_name, own.object, offset, out.first(present), may_put_off)) {
      if (kind != H5FD_MEM_DRAW) return -1;
      present = 0;
    }
    std::fill(out.begin() + present, out.end(), std::byte{});
    return 0;
  } catch (...) {
    driver_state().error = std::current_exception();
    return -1;
  }
}

H5FD_class_t driver_class() {
  H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
  constexpr H5FD_class_value_t kUnregisteredValue = 419;  // 256 to 511 need no registration with the HDF Group.
  driver.version = H5FD_CLASS_VERSION;
  driver.value = kUnregisteredValue;
#endif
  driver.name = "gridstream";
  driver.maxaddr = kHuge;
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.open = driver_open;
  driver.close = driver_close;
  driver.read = driver_read;
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) -> herr_t { return -1; };
  driver.query = [](const H5FD_t* file, unsigned long* features) -> herr_t {
    // The library's buffer for metadata would hide where a header begins. A remote file has its blocks instead.
    const bool is_remote = file != nullptr && !static_cast<const DriverFile*>(file)->remote_name.empty();
    *features = H5FD_FEAT_DATA_SIEVE | (is_remote ? 0 : H5FD_FEAT_ACCUMULATE_METADATA);
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t /*kind*/) {
    return static_cast<const DriverFile*>(file)->end_of_addresses;
  };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t /*kind*/, haddr_t end) -> herr_t {
    static_cast<DriverFile*>(file)->end_of_addresses = end;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t /*kind*/) {
    return static_cast<haddr_t>(static_cast<const DriverFile*>(file)->object->size_bytes());
  };
  driver.terminate = []() -> herr_t {  // The host program may shut the library down, and start it again.
    driver_state().id = H5I_INVALID_HID;
    return 0;
  };
  return driver;
}

}  // namespace

hid_t storage_driver() {
  static const H5FD_class_t driver = driver_class();
  if (driver_state().id < 0) driver_state().id = H5FDregister(&driver);
  return driver_state().id;
}

hid_t open_with(std::shared_ptr<const Object> file, FunctionRef<hid_t()> open) {
  driver_state().offered = std::move(file);
  const hid_t id = open();
  driver_state().offered = nullptr;
  return id;
}

std::optional<Range> where_it_reads(FunctionRef<void()> read) {
  std::optional<Range> bytes;
  driver_state().located = &bytes;
  try {
    read();
  } catch (...) {
    driver_state().located = nullptr;
    throw;
  }
  driver_state().located = nullptr;
  return bytes;
}

herr_t gathering_reads(FunctionRef<herr_t()> read) {
  driver_state().gathers_reads = true;
  const herr_t result = read();
  driver_state().gathers_reads = false;
  if (result >= 0) Attempts::end_if_lacking();
  return result;
}

bool may_follow(const std::string& name) { return !is_url(name) || driver_state().known_hosts.contains(host_of(name)); }

std::exception_ptr take_storage_error() { return std::exchange(driver_state().error, nullptr); }

}  // namespace gridstream::hdf5
