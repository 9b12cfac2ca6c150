#include "tests/support/files.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <sstream>

namespace gridstream::test {
namespace {

void check(int status) {
  if (status != NC_NOERR) ADD_FAILURE() << "netCDF: " << nc_strerror(status);
}

}  // namespace

Numbers ramp(Index count, double first, double step) {
  Numbers values(count);
  for (Index i = 0; i < count; ++i) values[i] = first + step * static_cast<double>(i);
  return values;
}

Sandbox::Sandbox() : previous_(std::filesystem::current_path()) {
  std::string name = std::filesystem::temp_directory_path() / "gridstream-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error{"cannot make " + name};
  path_ = name;
  current_path(path_);
  ::setenv("GRIDSTREAM_CACHE", (path_ / ".cache").c_str(), 1);  // NOLINT(concurrency-mt-unsafe): workers never read it
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  current_path(previous_, ignored);
  remove_all(path_, ignored);
}

std::string read_text(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream{path, std::ios::binary}.rdbuf();
  return text.str();
}

void write_text(const std::string& path, std::string_view text) { std::ofstream{path, std::ios::binary} << text; }

void age(const std::string& path, int seconds) {
  std::filesystem::last_write_time(path, std::filesystem::last_write_time(path) - std::chrono::seconds{seconds});
}

NcFile::NcFile(const std::string& path, int format) {
  check(nc_create(path.c_str(), NC_CLOBBER | format, &file_));
  group_ = file_;
}

NcFile::~NcFile() {
  check(nc_enddef(file_));
  for (const auto& write : writes_) write();
  check(nc_close(file_));
}

NcFile& NcFile::group(const std::string& name) {
  check(nc_def_grp(group_, name.c_str(), &group_));
  return *this;
}

NcFile& NcFile::dim(const std::string& name, Index length, bool unlimited) {
  check(nc_def_dim(group_, name.c_str(), unlimited ? NC_UNLIMITED : length, nullptr));
  lengths_[name] = length;
  return *this;
}

NcFile& NcFile::var(const std::string& name, nc_type type, const std::vector<std::string>& dims,
                    const Storage& storage) {
  std::vector<int> ids(dims.size());
  shape_.clear();
  for (std::size_t i = 0; i < dims.size(); ++i) {
    check(nc_inq_dimid(group_, dims[i].c_str(), &ids[i]));
    shape_.push_back(lengths_.at(dims[i]));
  }
  check(nc_def_var(group_, name.c_str(), type, static_cast<int>(ids.size()), ids.data(), &variable_));
  if (!storage.chunk.empty()) check(nc_def_var_chunking(group_, variable_, NC_CHUNKED, storage.chunk.data()));
  if (storage.deflate || storage.shuffle)
    check(nc_def_var_deflate(group_, variable_, storage.shuffle ? 1 : 0, storage.deflate ? 1 : 0, 1));
  if (storage.fletcher32) check(nc_def_var_fletcher32(group_, variable_, 1));
  if (storage.big_endian) check(nc_def_var_endian(group_, variable_, NC_ENDIAN_BIG));
  return *this;
}

NcFile& NcFile::attr(const std::string& name, const std::string& text) {
  check(nc_put_att_text(group_, variable_, name.c_str(), text.size(), text.data()));
  return *this;
}

NcFile& NcFile::attr(const std::string& name, nc_type type, const Numbers& values) {
  check(nc_put_att_double(group_, variable_, name.c_str(), type, values.size(), values.data()));
  return *this;
}

NcFile& NcFile::put(const Numbers& values) {
  std::vector<std::size_t> count = shape_;
  if (!count.empty()) count[0] = values.size();
  for (std::size_t axis = 1; axis < count.size(); ++axis) count[0] /= count[axis];
  writes_.emplace_back([group = group_, variable = variable_, count, values] {
    const std::vector<std::size_t> start(count.size() + 1);
    check(nc_put_vara_double(group, variable, start.data(), count.data(), values.data()));
  });
  return *this;
}

NcFile& NcFile::put_text(const std::string& text) {
  writes_.emplace_back([group = group_, variable = variable_, count = shape_, text] {
    const std::vector<std::size_t> start(count.size());
    check(nc_put_vara_text(group, variable, start.data(), count.data(), text.data()));
  });
  return *this;
}

NcFile& NcFile::axis(const std::string& name, const Numbers& values, const std::string& units, nc_type type,
                     bool unlimited) {
  dim(name, std::ssize(values), unlimited).var(name, type, {name}).put(values);
  return units.empty() ? *this : attr("units", units);
}

double code(double time, double lat, double lon) { return time * 65536 + (lat + 90) * 360 + std::fmod(lon + 360, 360); }

void write(const std::string& path, const Simple& spec) {
  NcFile file{path, spec.format};
  file.axis("time", spec.times, spec.time_units);
  if (!spec.calendar.empty()) file.attr("calendar", spec.calendar);
  file.axis("lat", spec.lat, "degrees_north").axis("lon", spec.lon, "degrees_east");
  Numbers values;
  for (const double time : spec.times) {
    for (const double lat : spec.lat) {
      for (const double lon : spec.lon)
        values.push_back(spec.value ? spec.value(time, lat, lon) : code(time, lat, lon));
    }
  }
  file.var(spec.name, spec.type, {"time", "lat", "lon"}, spec.storage).put(values);
  if (spec.more) spec.more(file);
}

}  // namespace gridstream::test
