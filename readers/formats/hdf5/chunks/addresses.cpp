#include "readers/formats/hdf5/chunks/addresses.hpp"

#include <fmt/format.h>

#include "core/advice.hpp"
#include "core/threads/interruption.hpp"
#include "core/threads/reporter.hpp"
#include "readers/formats/hdf5/attempts.hpp"
#include "readers/formats/hdf5/chunks/saved_addresses.hpp"
#include "readers/formats/hdf5/driver.hpp"
#include "storage/block_cache.hpp"
#include "storage/side_by_side.hpp"

namespace gridstream::hdf5 {
namespace {

/// Learning a page takes five to ten reads of the file's index.
constexpr Index kChunksInPage = 256;
constexpr Index kPageEntryBytes = 256;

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

std::vector<ChunkAddress> walk_chunk_tree(const ReadContext& context, Range numbers) {
  const Source& source = context.source;
  const std::shared_ptr<const Object> file = context.caches.open(*source.file);
  const ChunkTree tree{.file = *file,
                       .root = source.offset,
                       .base = static_cast<const Scheme&>(*source.layout->scheme).user_block_bytes,
                       .lanes = lanes_for(source.file->is_remote())};
  try {
    return tree.addresses(*source.layout, numbers);
  } catch (const DamagedBytes& damage) {
    fail_as_damaged(subject_of(source), fmt::format("is damaged or truncated: {}", damage.what()));
  }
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

ChunkAddress AddressCache::locate(const ReadContext& context, const Position& chunk) {
  const Layout& layout = *context.source.layout;
  const Index number = layout.chunk_number(chunk);
  const Index first = number / kChunksInPage * kChunksInPage;
  const Range numbers{first, std::min(first + kChunksInPage, layout.chunk_count())};
  const PageKey key{context.source.file.get(), &layout, first};
  std::shared_ptr<Page> page = pages_.find(key).value_or(nullptr);
  if (!page)
    page = pages_.insert(key, std::make_shared<Page>(), kPageEntryBytes + numbers.size() * Index{sizeof(ChunkAddress)});
  while (!page->is_learnt) {
    Interruptible::poll();
    const std::unique_lock turn{page->learning, std::chrono::system_clock::now() + kPollInterval};
    if (!turn.owns_lock() || page->is_learnt) continue;
    page->addresses = learn(context, numbers);
    page->is_learnt = true;
  }
  return page->addresses[number - first];
}

std::vector<ChunkAddress> AddressCache::learn(const ReadContext& context, Range numbers) {
  const Source& source = context.source;
  std::optional<SavedAddresses> saved;
  if (source.file->is_remote()) {
    if (auto addresses = saved.emplace(source, numbers).load()) return std::move(*addresses);
  }
  std::vector<ChunkAddress> addresses =
      source.offset >= 0 ? walk_chunk_tree(context, numbers) : ask_library(context, numbers);
  if (saved) saved->save(addresses);
  return addresses;
}

std::vector<ChunkAddress> AddressCache::ask_library(const ReadContext& context, Range numbers) {
  // Held here, since other files may push its blocks out of `block_caches_` between the attempts.
  const std::shared_ptr<const Object> metadata = metadata_of(context);
  const Checker check{subject_of(context.source)};
  std::vector<ChunkAddress> addresses;
  Attempts::run([&] {
    const Lock library;
    try {
      addresses = find_addresses(dataset(context, {}, check, metadata), *context.source.layout, numbers, check);
      Attempts::end_if_lacking();
    } catch (...) {
      // The library may remember something of a read that failed.
      if (OpenFile* open = files_.find(context.source.file.get())) *open = {};
      throw;
    }
  });
  return addresses;
}

std::shared_ptr<const Object> AddressCache::metadata_of(const ReadContext& context) {
  const SourceFile& file = *context.source.file;
  std::shared_ptr<const Object> object = context.caches.open(file);
  if (!file.is_remote()) return object;
  if (auto known = block_caches_.find(&file)) return std::move(*known);
  return block_caches_.insert(&file, with_block_cache(std::move(object)));
}

}  // namespace gridstream::hdf5
