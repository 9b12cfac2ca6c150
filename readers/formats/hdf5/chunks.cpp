#include "readers/formats/hdf5/chunks.hpp"

#include "core/fail.hpp"
#include "core/lru.hpp"
#include "readers/formats/hdf5/library.hpp"

namespace gridstream {
namespace {

using hdf5::Checker;
using hdf5::Handle;

/// An open file costs HDF5 over half a MiB, and a descriptor.
constexpr Index kOpenFiles = 8;
constexpr Index kOpenDatasetsPerFile = 32;

using Addresses = std::vector<StoredChunk>;

struct OpenFile {
  Handle file;
  Lru<const Layout*, Handle> datasets{kOpenDatasetsPerFile};
};

std::vector<Index> first_cell(const Layout& layout, const Position& chunk) {
  std::vector<Index> cell(layout.rank());
  for (int axis = 0; axis < layout.rank(); ++axis) cell[axis] = chunk[axis] * layout.chunk[axis];
  return cell;
}

Index stored_size(hid_t dataset, const std::vector<hsize_t>& cell, const Checker& check) {
  hsize_t size = 0;
  if (H5Dget_chunk_storage_size(dataset, cell.data(), &size) >= 0) return static_cast<Index>(size);
  // Some versions call an unwritten chunk an error. Any other error must not pass for one.
  if (hdf5::last_error().find("not allocated") != std::string::npos) return 0;
  check(H5Dget_chunk_storage_size(dataset, cell.data(), &size));
  return static_cast<Index>(size);
}

Addresses read_addresses(hid_t dataset, const Layout& layout, const Checker& check) {
  const Handle space = check.own(H5Dget_space(dataset));
  hsize_t written = 0;
  check(H5Dget_num_chunks(dataset, space, &written));
  Addresses addresses(layout.chunk_count());
  for (hsize_t i = 0; i < written; ++i) {
    std::array<hsize_t, kMaxRank> cell{};
    unsigned skipped = 0;
    haddr_t address = 0;
    hsize_t size = 0;
    check(H5Dget_chunk_info(dataset, space, i, cell.data(), &skipped, &address, &size));
    Position chunk{};
    bool inside = true;
    for (int axis = 0; axis < layout.rank(); ++axis) {
      inside = inside && cell[axis] < static_cast<hsize_t>(layout.extent[axis]);
      chunk[axis] = static_cast<Index>(cell[axis]) / layout.chunk[axis];
    }
    if (!inside) continue;
    addresses[layout.chunk_number(chunk)] = {static_cast<Index>(std::min<haddr_t>(address, kHuge)),
                                             static_cast<Index>(std::min<hsize_t>(size, kHuge)), skipped};
  }
  return addresses;
}

void require_filters(const Source& source) {
  for (const Filter& filter : source.layout->filters) {
    if (H5Zfilter_avail(filter.id) > 0) continue;
    hdf5::last_error();
    fail(ErrorCode::unsupported,
         "{}: needs HDF5 filter {} ({}), which is not installed; install its plugin and point HDF5_PLUGIN_PATH at it, "
         "or rewrite the file with deflate",
         subject_of(source), filter.id, filter.name);
  }
}

}  // namespace

struct Hdf5Chunks::State {
  using Key = std::pair<const SourceFile*, const Layout*>;

  std::mutex addresses_mutex;
  Lru<Key, Addresses> addresses;
  Lru<const SourceFile*, OpenFile> files{kOpenFiles};  // Guarded by the library's lock.

  explicit State(Index index_bytes) : addresses(index_bytes) {}

  hid_t dataset(const Source& source, const Checker& check) {
    OpenFile* open = files.find(source.file.get());
    if (open == nullptr) open = &files.insert(source.file.get(), {hdf5::open_file(source.file->path)});
    if (const Handle* known = open->datasets.find(source.layout.get())) return *known;
    return open->datasets.insert(source.layout.get(),
                                 check.own(H5Dopen2(open->file, source.layout->array.c_str(), H5P_DEFAULT)));
  }

  std::optional<StoredChunk> known_address(const Key& key, Index number) {
    const std::scoped_lock lock{addresses_mutex};
    const Addresses* known = addresses.find(key);
    return known != nullptr ? std::optional{(*known)[number]} : std::nullopt;
  }
};

Hdf5Chunks::Hdf5Chunks(Index index_bytes) : state_(std::make_unique<State>(index_bytes)) {}
Hdf5Chunks::~Hdf5Chunks() = default;

StoredChunk Hdf5Chunks::locate(const Source& source, const Position& chunk) {
  const State::Key key{source.file.get(), source.layout.get()};
  const Index number = source.layout->chunk_number(chunk);
  if (const auto known = state_->known_address(key, number)) return *known;
  const hdf5::Lock library;
  if (const auto known = state_->known_address(key, number)) return *known;
  const Checker check{subject_of(source)};
  Addresses addresses = read_addresses(state_->dataset(source, check), *source.layout, check);
  constexpr Index kEntryBytes = 192;
  const Index cost = kEntryBytes + static_cast<Index>(addresses.size() * sizeof(StoredChunk));
  const std::scoped_lock lock{state_->addresses_mutex};
  return state_->addresses.insert(key, std::move(addresses), cost)[number];
}

StoredChunk Hdf5Chunks::read_stored(const Source& source, const Position& chunk, std::span<std::byte> out) {
  const Checker check{subject_of(source)};
  const auto cell = hdf5::to_sizes(first_cell(*source.layout, chunk));
  const hdf5::Lock library;
  const hid_t dataset = state_->dataset(source, check);
  StoredChunk stored{.size_bytes = stored_size(dataset, cell, check)};
  if (stored.size_bytes > 0 && stored.size_bytes <= std::ssize(out)) {
    check(H5Dread_chunk(dataset, H5P_DEFAULT, cell.data(), &stored.skipped, out.data()));
  }
  return stored;
}

bool Hdf5Chunks::read_decoded(const Source& source, const Position& chunk, std::span<std::byte> out) {
  const Layout& layout = *source.layout;
  const Checker check{subject_of(source)};
  const auto cell = first_cell(layout, chunk);
  const Position count = layout.stored_cells(chunk);
  const hdf5::Lock library;
  const hid_t dataset = state_->dataset(source, check);
  const bool chunked = H5Pget_layout(check.own(H5Dget_create_plist(dataset))) == H5D_CHUNKED;
  if (chunked && stored_size(dataset, hdf5::to_sizes(cell), check) == 0) return false;
  require_filters(source);
  hdf5::read_box(dataset, hdf5::native_type(dataset, check), cell, std::span{count}.first(layout.rank()), layout.chunk,
                 out.data(), check);
  return true;
}

std::string subject_of(const Source& source) {
  return fmt::format("{}: variable '{}'", source.file->shown, source.layout->array);
}

}  // namespace gridstream
