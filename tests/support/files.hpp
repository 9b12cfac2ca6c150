#pragma once

#include <netcdf.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/numbers.hpp"

namespace gridstream::test {

using Numbers = std::vector<double>;

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// first, first + step, ...
Numbers ramp(Index count, double first = 0, double step = 1);

/// A fresh folder that is the current one, and holds the cache, while this lives.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

 private:
  std::filesystem::path previous_;
  std::filesystem::path path_;
};

std::string read_text(const std::string& path);
void write_text(const std::string& path, std::string_view text);

/// Moves a file's modification time back, as if it had been there for a while.
void age(const std::string& path, int seconds = 60);

struct Storage {
  std::vector<std::size_t> chunk;  ///< Contiguous without.
  bool deflate = false;
  bool shuffle = false;
  bool fletcher32 = false;
  bool big_endian = false;
};

/// Writes a file through netCDF-C when it goes out of scope. Attributes and values go to the variable last named.
class NcFile {
 public:
  explicit NcFile(const std::string& path, int format = NC_NETCDF4);
  NcFile(const NcFile&) = delete;
  NcFile& operator=(const NcFile&) = delete;
  ~NcFile();

  NcFile& group(const std::string& name);
  NcFile& dim(const std::string& name, Index length, bool unlimited = false);
  NcFile& var(const std::string& name, nc_type type, const std::vector<std::string>& dims, const Storage& storage = {});
  NcFile& attr(const std::string& name, const std::string& text);
  NcFile& attr(const std::string& name, nc_type type, const Numbers& values);

  /// Fewer values than cells fill the first steps.
  NcFile& put(const Numbers& values);
  NcFile& put_text(const std::string& text);

  /// A dimension with its coordinate.
  NcFile& axis(const std::string& name, const Numbers& values, const std::string& units, nc_type type = NC_DOUBLE,
               bool unlimited = false);

 private:
  int file_ = 0;
  int group_ = 0;
  int variable_ = 0;
  std::map<std::string, Index> lengths_;
  std::vector<std::size_t> shape_;
  std::vector<std::function<void()>> writes_;
};

/// One variable [time, lat, lon] with CF coordinates.
struct Simple {
  Numbers times{0, 1};
  Numbers lat = ramp(3, 50, -1);
  Numbers lon = ramp(4, 10);
  std::string time_units = "hours since 2020-01-01";
  std::string calendar;
  std::string name = "v";
  nc_type type = NC_FLOAT;
  int format = NC_NETCDF4;
  Storage storage;
  /// By default a value tells where it belongs, whatever the order of the file: see code().
  std::function<double(double time, double lat, double lon)> value;
  std::function<void(NcFile&)> more;  ///< Called with the variable as the one last named.
};

/// Exact in float32 for whole degrees and times below 250.
double code(double time, double lat, double lon);

void write(const std::string& path, const Simple& spec);

}  // namespace gridstream::test
