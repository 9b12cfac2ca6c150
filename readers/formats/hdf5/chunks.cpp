#include "readers/formats/hdf5/chunks.hpp"

#include "core/fail.hpp"
#include "readers/formats/hdf5/addresses.hpp"

namespace gridstream::hdf5 {
namespace {

void require_filters(const Source& source) {
  for (const Filter& filter : source.layout->filters) {
    if (H5Zfilter_avail(filter.id) > 0) continue;
    take_failure();
    fail(ErrorCode::unsupported,
         "{}: needs HDF5 filter {} ({}), which is not installed; install its plugin and point HDF5_PLUGIN_PATH at it, "
         "or rewrite the file with deflate",
         subject_of(source), filter.id, filter.name);
  }
}

/// For chunks whose filters we undo ourselves. Their bytes are read with no lock held.
class AddressedReader final : public FileArrayReader {
 public:
  AddressedReader(const ReadContext& context, const Scheme& scheme)
      : FileArrayReader(context), scheme_(scheme), cache_(context.caches.of<AddressCache>()) {}

  std::optional<StoredChunk> locate(const Position& chunk) override {
    const Stopwatch clock;
    const ChunkAddress address = cache_.locate(context(), chunk);
    counters().read_ns += clock.nanoseconds();
    if (address.bytes.size() == 0) return std::nullopt;
    const Position cells = layout().stored_cells(chunk);
    const bool overhangs = !std::equal(layout().chunk.begin(), layout().chunk.end(), cells.begin());
    constexpr unsigned kAllFilters = ~0U;
    return StoredChunk{&file(), address.bytes, scheme_.raw_edges && overhangs ? kAllFilters : address.skipped};
  }

 private:
  const Scheme& scheme_;
  AddressCache& cache_;
};

/// For whatever the library must decode, under its lock.
class LibraryReader final : public FileArrayReader {
 public:
  explicit LibraryReader(const ReadContext& context)
      : FileArrayReader(context), cache_(context.caches.of<AddressCache>()), check_(subject_of(context.source)) {}

  std::optional<StoredChunk> locate(const Position& chunk) override {
    const Lock library;
    const hid_t dataset = cache_.dataset(context(), check_);
    const bool chunked = H5Pget_layout(check_.own(H5Dget_create_plist(dataset))) == H5D_CHUNKED;
    if (chunked && stored_size(dataset, to_sizes(first_cell(layout(), chunk)), check_) == 0) return std::nullopt;
    return StoredChunk{};
  }

  void decode(const Position& chunk, const StoredChunk& /*stored*/, std::span<const Part> parts,
              Scratch* /*scratch*/) override {
    const Stopwatch clock;
    const Position count = layout().stored_cells(chunk);
    const Lock library;
    const hid_t dataset = cache_.dataset(context(), check_);
    require_filters(source());
    read_box(dataset, native_type(dataset, check_), first_cell(layout(), chunk),
             std::span{count}.first(layout().rank()), layout().chunk, parts[0].out.data(), check_);
    counters().decode_ns += clock.nanoseconds();
    counters().decoded_bytes += layout().chunk_bytes();
  }

 private:
  AddressCache& cache_;
  Checker check_;
};

}  // namespace

SavedScheme Scheme::save() const {
  return {.format = std::string{kFormatName}, .numbers = {static_cast<Index>(decoding), raw_edges ? 1 : 0}};
}

std::shared_ptr<const Scheme> Scheme::load(const SavedScheme& saved) {
  auto scheme = std::make_shared<Scheme>();
  scheme->decoding = static_cast<Decoding>(saved.numbers.at(0));
  scheme->raw_edges = saved.numbers.at(1) != 0;
  return scheme;
}

std::unique_ptr<ArrayReader> Scheme::open(const ReadContext& context) const {
  if (decoding == Decoding::parallel) return std::make_unique<AddressedReader>(context, *this);
  return std::make_unique<LibraryReader>(context);
}

}  // namespace gridstream::hdf5
