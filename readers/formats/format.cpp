#include "readers/formats/format.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "readers/formats/arrays/format.hpp"
#include "readers/formats/classic/format.hpp"
#include "readers/formats/grib/format.hpp"
#include "readers/formats/hdf5/attempts.hpp"
#include "readers/formats/hdf5/format.hpp"
#include "readers/formats/other_files.hpp"
#include "readers/formats/zarr/format.hpp"
#include "storage/block_cache.hpp"
#include "storage/program/mounts.hpp"

namespace gridstream {
namespace {

/// The first that recognises a source reads it.
constexpr std::array kFormats{
    classic_format,
    grib_format,  // Before HDF5, whose signature is looked for all through a file.
    hdf5_format,    zarr_format, arrays_format,
};

const Format& format_named(std::string_view name) {
  for (const auto format : kFormats) {
    if (format().name() == name) return format();
  }
  fail(ErrorCode::misuse, "there is no format '{}'; add it to the table of formats", name);
}

std::shared_ptr<const Object> open_for_metadata(const SourceFile& source) {
  if (!source.is_remote()) return source.open();
  return with_block_cache(source.reopen(source.stamp), fingerprinted_ranges(source.stamp.size_bytes));
}

const Format& format_of(const SourceFile& source, const Object& file) {
  const std::string head = file.read_some(0, kKiB);
  for (const auto format : kFormats) {
    if (format().recognises_file(file, head)) return format();
  }
  fail(ErrorCode::bad_data, "{}: {}", source.shown, describe_other_file(head, source.shown));
}

}  // namespace

bool is_store(const Location& folder) {
  return std::any_of(kFormats.begin(), kFormats.end(), [&](auto format) { return format().recognises_store(folder); });
}

std::shared_ptr<SourceFile> find_source(const Location& location, Reporter& reporter) {
  auto source = std::make_shared<SourceFile>();
  source->path = location.path;
  source->shown = location.shown;
  source->mount = find_mount(location.path);
  if (const Status status = location.status(); status.kind == Status::Kind::object) {
    source->stamp = status.stamp;
    return source;
  }
  for (const auto format : kFormats) {
    if (!source->store && format().recognises_store(location)) source->store = format().open_store(location, reporter);
  }
  source->stamp = source->store ? source->store->stamp() : location.object_stamp();
  return source;
}

std::unique_ptr<Container> open_container(const SourceFile& source, const Opening& opening) {
  if (source.store) return format_named(source.store->format()).open(source, nullptr);
  const std::shared_ptr<const Object> file = open_for_metadata(source);
  return format_of(source, *file).open_file(source, file, opening);
}

void look_into(const SourceFile& source, const Opening& opening, FunctionRef<void(const Container&)> look) {
  if (source.store) return look(*open_container(source, opening));
  const std::shared_ptr<const Object> file = open_for_metadata(source);
  const Format& format = format_of(source, *file);
  hdf5::Attempts::run([&] { look(*format.open_file(source, file, opening)); });
}

std::shared_ptr<const ChunkScheme> load_scheme(const SavedScheme& saved) {
  return saved.format.empty() ? contiguous_scheme(saved.numbers.at(0)) : format_named(saved.format).load_scheme(saved);
}

}  // namespace gridstream
