#include "storage/program/mounts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <random>
#include <set>

#include "core/fail.hpp"
#include "core/threads/mutex.hpp"
#include "core/values/hash.hpp"
#include "core/values/url_parts.hpp"

namespace gridstream {
namespace {

struct MountTable {
  /// Mounts that share a URL have the same version, so any of them serves. No source ends under the mutex.
  Mutex mutex;
  std::multimap<std::string, std::weak_ptr<const MountedSource>, std::less<>> by_url GUARDED_BY(mutex);
};

MountTable& mount_table() {
  static auto* const table = new MountTable;  // Never destroyed: a static dataset may read late.
  return *table;
}

Index edition_of_version(std::string_view version) {
  if (!version.empty()) return Digest{}.add(version).value();
  std::random_device random;
  return Digest{}.add(Index{random()}).add(Index{random()}).add(Index{random()}).value();
}

std::shared_ptr<const MountedSource> add_mount(MountedSource source, std::string_view name, std::string_view version) {
  std::string plain{name};
  const auto is_special = [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; };
  std::replace_if(plain.begin(), plain.end(), is_special, '_');
  source.edition = edition_of_version(version) & (kHuge - 1);  // It stands where a file has its date.
  source.has_version = !version.empty();
  source.url = fmt::format("{}://{}-{:x}", source.bytes ? kBytesScheme : kArraysScheme, plain, source.edition);
  auto mounted = std::make_shared<const MountedSource>(std::move(source));
  MountTable& table = mount_table();
  const MutexLock lock{table.mutex};
  std::erase_if(table.by_url, [](const auto& entry) { return entry.second.expired(); });
  table.by_url.emplace(mounted->url, mounted);
  return mounted;
}

void check_source_array(const SourceArray& array, std::string_view source) {
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds)
      fail(ErrorCode::misuse, "source '{}': array '{}' {}; correct its SourceArray", source, array.name, fault);
  };
  const auto all_from = [](const std::vector<Index>& lengths, Index least) {
    return std::all_of(lengths.begin(), lengths.end(), [&](Index length) { return length >= least; });
  };
  const std::size_t rank = array.shape.size();
  require(!array.name.empty(), "has no name");
  require(array.dimensions.size() == rank && all_from(array.shape, 0), "needs a name and a length for each dimension");
  require(array.chunk.empty() || (array.chunk.size() == rank && all_from(array.chunk, 1)),
          "needs a chunk with a length from 1 up for each dimension");
  require(array.strides.empty() || array.strides.size() == rank, "needs a stride for each dimension");
  require(array.type <= DType::float64, "has 16-bit floating-point cells, which must be given as float32");
  require(!array.texts || std::ssize(*array.texts) == product(array.shape), "needs a text for each cell");
  require(reinterpret_cast<std::uintptr_t>(array.cells) % size_bytes(array.type) == 0,
          "has cells that are not aligned");
}

SourceContents checked_contents(SourceContents contents, std::string_view source) {
  std::set<std::string_view> names;
  for (SourceArray& array : contents.arrays) {
    check_source_array(array, source);
    if (!names.insert(array.name).second)
      fail(ErrorCode::misuse, "source '{}': has two arrays called '{}'; rename one", source, array.name);
    for (std::size_t axis = array.strides.size(); axis < array.shape.size(); ++axis)
      array.strides.push_back(product(std::span{array.shape}.subspan(axis + 1)));
  }
  return contents;
}

}  // namespace

Mount::Mount(std::shared_ptr<const ByteSource> source, std::string_view name, std::string_view version) {
  if (!source) fail(ErrorCode::misuse, "source '{}': is null; give Mount a source", name);
  mounted_ = add_mount({.bytes = std::move(source)}, name, version);
}

Mount::Mount(std::shared_ptr<const ArraySource> source, std::string_view name, std::string_view version) {
  if (!source) fail(ErrorCode::misuse, "source '{}': is null; give Mount a source", name);
  SourceContents contents = checked_contents(source->contents(), name);
  mounted_ = add_mount({.arrays = std::move(source), .contents = std::move(contents)}, name, version);
}

const std::string& Mount::url() const { return mounted_->url; }

std::shared_ptr<const MountedSource> find_mount(std::string_view path) {
  const UrlParts url = split_url(path);
  if (url.scheme != kBytesScheme && url.scheme != kArraysScheme) return nullptr;
  MountTable& table = mount_table();
  const MutexLock lock{table.mutex};
  for (auto [entry, end] = table.by_url.equal_range(url.root); entry != end; ++entry) {
    if (auto mounted = entry->second.lock()) return mounted;
  }
  return nullptr;
}

bool is_transient(std::string_view path) {
  const auto mounted = find_mount(path);
  return mounted && !mounted->has_version;
}

std::exception_ptr failure_of_source(std::string_view where, const std::exception_ptr& cause) {
  const auto around_current = [&](std::string_view what) {
    try {
      std::throw_with_nested(Error{
          ErrorCode::io, fmt::format("{}: cannot be read: {}; check the source that the program gave", where, what)});
    } catch (const Error&) {
      return std::current_exception();
    }
  };
  try {
    std::rethrow_exception(cause);
  } catch (const Error& error) {
    return error.code() == ErrorCode::interrupted ? cause : around_current(error.what());
  } catch (const std::exception& error) {
    return around_current(error.what());
  } catch (...) {
    return around_current("it threw what is no std::exception");
  }
}

}  // namespace gridstream
