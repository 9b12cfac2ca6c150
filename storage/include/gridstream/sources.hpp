#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gridstream/dtype.hpp"
#include "gridstream/export.hpp"

// Data that the program brings itself, in place of files. docs/reference/cpp.md has an example.
//
// A source is called on many threads at once, and must not change while a dataset reads it. What a source throws
// reaches the caller as an Error, with the exception nested in it (see std::rethrow_if_nested).

namespace gridstream {

/// Bytes that stay valid for as long as `owner` lives.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Objects by key, such as "t2m/c/0/0/0" or "2020/01.nc". They may be in any format that gridstream reads.
///
/// Each call replies once, on any thread. A slow source should return first and reply later, so that many requests are
/// in flight. Once `stop` is set, nobody waits for the reply.
class GRIDSTREAM_API ByteSource {
 public:
  /// No value and no error mean that nothing is there. Zarr reads that as fill, so it must be certain.
  template <class Value>
  using Reply = std::function<void(std::optional<Value> value, std::exception_ptr error)>;

  /// It lies within the object, and is not empty.
  struct Range {
    std::int64_t offset = 0;
    std::int64_t size_bytes = 0;
  };

  virtual ~ByteSource() = default;

  /// The size of an object, in bytes.
  virtual void find_size(const std::string& key, const std::stop_token& stop, Reply<std::int64_t> reply) const = 0;

  /// Without a range, the whole object.
  virtual void get(const std::string& key, std::optional<Range> range, const std::stop_token& stop,
                   Reply<SharedBytes> reply) const = 0;

  /// The names directly in a folder, which is "" or ends in "/". The names of folders end in "/" too.
  virtual void list(const std::string& folder, const std::stop_token& stop,
                    Reply<std::vector<std::string>> reply) const = 0;
};

using AttributeValue = std::variant<std::string, std::vector<std::int64_t>, std::vector<double>>;

/// An array as a NetCDF file would hold it: data, a coordinate, bounds or a grid mapping.
struct SourceArray {
  std::string name;
  std::vector<std::string> dimensions;
  std::vector<std::int64_t> shape;
  DType type = DType::float32;  ///< Any but the two of 16-bit floating point.
  /// They mean what they do in a file. But only scale_factor, add_offset, _FillValue, missing_value and _Unsigned
  /// bear on the values.
  std::map<std::string, AttributeValue> attributes;

  /// The shape that ArraySource::read gives most cheaply. Default: bands of rows.
  std::vector<std::int64_t> chunk;

  /// The first cell of an array that lies in memory. Such an array is read in place, and never by ArraySource::read.
  const void* cells = nullptr;
  std::vector<std::int64_t> strides;  ///< Of `cells`, in cells. They may be negative or 0. Default: row-major.

  /// For an array of text, such as the names of members: all its values, in row-major order.
  std::optional<std::vector<std::string>> texts;
};

struct SourceContents {
  std::vector<SourceArray> arrays;
  std::map<std::string, AttributeValue> attributes;
};

/// Arrays that give their own cells, and so need no format.
class GRIDSTREAM_API ArraySource {
 public:
  virtual ~ArraySource() = default;

  /// It is called once, by Mount.
  [[nodiscard]] virtual SourceContents contents() const = 0;

  /// Fills `out` with the cells of a window, in row-major order. The window lies within the array.
  virtual void read(const std::string& array, std::span<const std::int64_t> start, std::span<const std::int64_t> count,
                    std::span<std::byte> out) const = 0;
};

struct MountedSource;

/// Gives a source a URL for Field::files. A dataset keeps the sources that it has opened, so the mount may end first.
///
/// `name` is for messages. `version` names the source's contents for good, as a commit's hash does: statistics and the
/// disk pool are then kept between runs. Without a version, no later mount uses what was made from this one.
class GRIDSTREAM_API Mount {
 public:
  Mount(std::shared_ptr<const ByteSource> source, std::string_view name, std::string_view version = {});
  Mount(std::shared_ptr<const ArraySource> source, std::string_view name, std::string_view version = {});

  /// That of a ByteSource is a folder: a Zarr store, or the start of a path or a glob such as url() + "/*.nc".
  [[nodiscard]] const std::string& url() const;

 private:
  std::shared_ptr<const MountedSource> mounted_;
};

}  // namespace gridstream
