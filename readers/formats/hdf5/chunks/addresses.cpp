#include "readers/formats/hdf5/chunks/addresses.hpp"

#include "readers/formats/hdf5/attempts.hpp"
#include "readers/formats/hdf5/chunks/saved_addresses.hpp"
#include "readers/formats/hdf5/driver.hpp"
#include "storage/block_cache.hpp"

namespace gridstream::hdf5 {
namespace {

/// Learning a page takes about a millisecond, and four or five reads of the file's index.
constexpr Index kChunksInPage = 256;
constexpr Index kPageEntryBytes = 192;

/// The library's own queries for addresses do not serve. In 1.10 each one walks the whole index; they are wrong where
/// a dimension other than the first may grow; and whether they count the user block depends on the version. But
/// reading a chunk's bytes finds them in logarithmic time, and rightly. So we ask for that, and note where it reads.
ChunkAddress find_address(hid_t dataset, const std::vector<hsize_t>& cell, std::span<std::byte> room,
                          const Checker& check) {
  const Index size = stored_size(dataset, cell, check);
  if (size == 0 || size > std::ssize(room)) return {.bytes = {0, size}};  // Decoding refuses one that is too large.
  std::uint32_t skipped = 0;
  const auto bytes = where_it_reads([&] {
#if H5_VERSION_GE(2, 0, 0)
    std::size_t room_bytes = room.size();
    check(H5Dread_chunk2(dataset, H5P_DEFAULT, cell.data(), &skipped, room.data(), &room_bytes));
#else
    check(H5Dread_chunk(dataset, H5P_DEFAULT, cell.data(), &skipped, room.data()));
#endif
  });
  if (!bytes || bytes->size() != size) check.fail_with({.reason = "a chunk has no address"});
  return {*bytes, skipped};
}

std::vector<ChunkAddress> find_addresses(hid_t dataset, const Layout& layout, Range numbers, const Checker& check) {
  const Buffer room{Decoder::buffer_bytes(layout)};  // Nothing is written to it, so it takes no memory.
  std::vector<ChunkAddress> addresses(numbers.size());
  for (Index number = numbers.begin; number < numbers.end; ++number) {
    const std::vector<Index> cell = first_cell(layout, layout.chunk_position(number));
    if (!std::equal(cell.begin(), cell.end(), layout.extent.begin(), std::less{})) continue;
    addresses[number - numbers.begin] = find_address(dataset, to_sizes(cell), room.span(), check);
  }
  return addresses;
}

}  // namespace

std::vector<Index> first_cell(const Layout& layout, const Position& chunk) {
  std::vector<Index> cell(layout.rank());
  for (int axis = 0; axis < layout.rank(); ++axis) cell[axis] = chunk[axis] * layout.chunk[axis];
  return cell;
}

Index stored_size(hid_t dataset, const std::vector<hsize_t>& cell, const Checker& check) {
  hsize_t size = 0;
  if (H5Dget_chunk_storage_size(dataset, cell.data(), &size) >= 0)
    return static_cast<Index>(std::min<hsize_t>(size, kHuge));
  // Some versions call an unwritten chunk an error. A damaged index begins deeper, in the B-tree or its cache.
  const Failure failure = take_failure();
  if (failure.area != H5E_DATASET || failure.causes.front() != H5E_CANTGET) check.fail_with(failure);
  return 0;
}

hid_t AddressCache::dataset(const ReadContext& context, std::span<const OtherFile* const> others, const Checker& check,
                            const std::shared_ptr<const Object>& metadata) {
  const SourceFile& file = *context.source.file;
  const Layout& layout = *context.source.layout;
  OpenFile& open = files_.insert(&file, {});
  if (!open.file.is_open()) open.file = open_file(file, metadata ? metadata : metadata_of(context));
  OpenDataset& known = open.datasets.insert(&layout, {});
  if (std::ssize(known.others) > kOpenFiles) known = {};
  known.others.insert(others.begin(), others.end());
  if (!known.dataset.is_open())
    known.dataset = static_cast<const Scheme&>(*layout.scheme).open_dataset(open.file, check);
  return known.dataset;
}

std::optional<ChunkAddress> AddressCache::known_address(const PageKey& key, Index place) {
  const auto page = pages_.find(key);
  return page ? std::optional{(**page)[place]} : std::nullopt;
}

ChunkAddress AddressCache::locate(const ReadContext& context, const Position& chunk) {
  const Layout& layout = *context.source.layout;
  const Index number = layout.chunk_number(chunk);
  const Index place = number % kChunksInPage;
  const PageKey key{context.source.file.get(), &layout, number / kChunksInPage};
  if (const auto known = known_address(key, place)) return *known;

  const auto keep = [&](Page page) -> ChunkAddress {
    const Index cost = kPageEntryBytes + std::ssize(std::as_bytes(std::span{page}));
    return (*pages_.insert(key, std::make_shared<const Page>(std::move(page)), cost))[place];
  };
  const Range numbers{number - place, std::min(number - place + kChunksInPage, layout.chunk_count())};
  std::optional<SavedAddresses> saved;
  if (context.source.file->is_remote()) {
    if (auto page = saved.emplace(context.source, numbers).load()) return keep(std::move(*page));
  }
  // Held here, since other files may push its blocks out of `block_caches_` between the attempts.
  const std::shared_ptr<const Object> metadata = saved ? metadata_of(context) : nullptr;
  const Checker check{subject_of(context.source)};
  std::optional<ChunkAddress> address;
  Attempts::run([&] {
    const Lock library;
    address = known_address(key, place);  // Another thread may just have learnt it.
    if (address) return;
    try {
      Page page = find_addresses(dataset(context, {}, check, metadata), layout, numbers, check);
      Attempts::end_if_lacking();
      if (saved) saved->save(page);
      address = keep(std::move(page));
    } catch (...) {
      // The library may remember something of a read that failed.
      if (OpenFile* open = files_.find(context.source.file.get())) *open = {};
      throw;
    }
  });
  return address.value();
}

std::shared_ptr<const Object> AddressCache::metadata_of(const ReadContext& context) {
  const SourceFile& file = *context.source.file;
  std::shared_ptr<const Object> object = context.caches.open(file);
  if (!file.is_remote()) return object;
  if (auto known = block_caches_.find(&file)) return std::move(*known);
  return block_caches_.insert(&file, with_block_cache(std::move(object)));
}

}  // namespace gridstream::hdf5
