#include "readers/formats/hdf5/chunks/chunks.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/values/hash.hpp"
#include "readers/formats/hdf5/chunks/addresses.hpp"
#include "readers/formats/hdf5/driver.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream::hdf5 {
namespace {

/// What both kinds of reader share: the watch over the other files that a chunk needs.
class DatasetReader : public FileArrayReader {
 public:
  DatasetReader(const ReadContext& context, const Scheme& scheme)
      : FileArrayReader(context), scheme_(scheme), cache_(context.caches.of<AddressCache>()) {}

  Index edition(const Position& chunk) override {
    turn_to(chunk);
    Digest digest;
    digest.add(FileArrayReader::edition(chunk));
    for (const OtherFile* other : needed_) digest.add(source_stamp_of(other->stamp).strict_digest());
    return digest.value();
  }

  void vouch_for_reads() const override {
    FileArrayReader::vouch_for_reads();
    for (const OtherFile* other : needed_) {
      const Status now = other->location.status();
      require_same_stamp(other->location, other->stamp,
                         now.kind == Status::Kind::object ? std::optional{now.stamp} : std::nullopt);
    }
  }

 protected:
  /// Finds the other files whose cells may lie in the chunk.
  void turn_to(const Position& chunk) {
    needed_.clear();
    for (const OtherFile& other : scheme_.others.files) {
      bool overlaps = true;
      for (std::size_t axis = 0; axis < other.cells.size(); ++axis) {
        const Index length = layout().chunk[axis];
        const Range own{chunk[axis] * length, (chunk[axis] + 1) * length};
        overlaps = overlaps && own.overlaps({other.cells[axis].start, other.cells[axis].end});
      }
      if (overlaps) needed_.push_back(&other);
    }
  }

  const Scheme& scheme_;
  AddressCache& cache_;
  std::vector<const OtherFile*> needed_;
};

/// For chunks whose filters we undo ourselves. Their bytes are read with no lock held.
class AddressedReader final : public DatasetReader {
 public:
  using DatasetReader::DatasetReader;

  std::optional<StoredChunk> locate(const Position& chunk) override {
    turn_to(chunk);
    const Stopwatch clock;
    const ChunkAddress address = cache_.locate(context(), chunk);
    counters().read_ns += clock.nanoseconds();
    if (address.bytes.size() == 0) return std::nullopt;
    if (scheme_.is_linked && !linked_) {
      linked_ = context().caches.open(scheme_.others.files[0].location, scheme_.others.files[0].stamp);
    }
    const Position cells = layout().stored_cells(chunk);
    const bool overhangs = !std::equal(layout().chunk.begin(), layout().chunk.end(), cells.begin());
    constexpr unsigned kAllFilters = ~0U;
    return StoredChunk{.object = linked_ ? linked_.get() : &file(),
                       .bytes = address.bytes,
                       .skipped = scheme_.raw_edges && overhangs ? kAllFilters : address.skipped};
  }

 private:
  std::shared_ptr<const Object> linked_;
};

/// For whatever the library must decode, under its lock.
class LibraryReader final : public DatasetReader {
 public:
  using DatasetReader::DatasetReader;

  std::optional<StoredChunk> locate(const Position& chunk) override {
    turn_to(chunk);
    if (!scheme_.is_chunked) return StoredChunk{};
    const Lock library;
    const auto cell = to_sizes(first_cell(layout(), chunk));
    if (stored_size(cache_.dataset(context(), {}, check_), cell, check_) == 0) return std::nullopt;
    return StoredChunk{};
  }

  void decode(const Position& chunk, const StoredChunk& /*stored*/, std::span<const Part> parts,
              Scratch* /*scratch*/) override {
    const Stopwatch clock;
    const Position count = layout().stored_cells(chunk);
    const Lock library;
    const hid_t dataset = cache_.dataset(context(), needed_, check_);
    if (const Filter* filter = missing_filter(layout())) {
      fail(ErrorCode::unsupported, "{}: {}", subject_of(source()), describe_missing(*filter));
    }
    read_box(dataset, native_type(dataset, check_), first_cell(layout(), chunk),
             std::span{count}.first(layout().rank()), layout().chunk, parts[0].out.data(), check_);
    // The library takes a source that it cannot open for an absent one, and succeeds.
    if (const std::exception_ptr error = take_storage_error()) std::rethrow_exception(error);
    counters().decode_ns += clock.nanoseconds();
    counters().decoded_bytes += layout().chunk_bytes();
  }

  /// The cells of a virtual dataset that have no source.
  void visit_gaps(const Position& chunk, FunctionRef<void(Index cell)> visit) const override {
    if (!scheme_.others.has_gaps) return;
    const Layout& own = layout();
    Index number = 0;
    for_each_position(own.chunk, [&](const Position& at) {
      const auto holds_it = [&](const OtherFile* other) {
        for (std::size_t axis = 0; axis < other->cells.size(); ++axis) {
          if (!other->cells[axis].has(chunk[axis] * own.chunk[axis] + at[axis])) return false;
        }
        return !other->cells.empty();
      };
      if (std::none_of(needed_.begin(), needed_.end(), holds_it)) visit(number);
      ++number;
    });
  }

 private:
  Checker check_{subject_of(source())};
};

}  // namespace

const Filter* missing_filter(const Layout& layout) {
  for (const Filter& filter : layout.filters) {
    if (H5Zfilter_avail(filter.id) > 0) continue;
    take_failure();
    return &filter;
  }
  return nullptr;
}

std::string describe_missing(const Filter& filter) {
  return fmt::format(
      "needs HDF5 filter {} ({}), which is not installed; install its plugin and point HDF5_PLUGIN_PATH at it, "
      "or rewrite the file with deflate",
      filter.id, filter.name);
}

Handle Scheme::open_dataset(hid_t file, const Checker& check) const {
  const Handle access = check.own(H5Pcreate(H5P_DATASET_ACCESS));
  if (!others.external_folder.empty()) check(H5Pset_efile_prefix(access, others.external_folder.c_str()));
  return check.own(H5Dopen2(file, link.c_str(), access));
}

SavedScheme Scheme::save() const {
  SavedScheme saved{.format = std::string{kFormatName},
                    .numbers = {static_cast<Index>(decoding), user_block_bytes},
                    .texts = {link, others.external_folder}};
  for (const bool flag : {is_chunked, raw_edges, is_linked, others.has_gaps}) saved.numbers.push_back(flag ? 1 : 0);
  for (const OtherFile& other : others.files) {
    saved.texts.push_back(other.location.path);
    saved.numbers.insert(saved.numbers.end(), {other.stamp.size_bytes, other.stamp.modified_ns, other.stamp.changed_ns,
                                               other.stamp.born_ns, other.stamp.inode, std::ssize(other.cells)});
    for (const AxisCells& axis : other.cells)
      saved.numbers.insert(saved.numbers.end(), {axis.start, axis.stride, axis.block, axis.end});
  }
  return saved;
}

std::shared_ptr<const Scheme> Scheme::load(const SavedScheme& saved) {
  auto scheme = std::make_shared<Scheme>();
  auto text = saved.texts.begin();
  auto number = saved.numbers.begin();
  const auto next = [&] { return *number++; };
  scheme->link = *text++;
  scheme->others.external_folder = *text++;
  scheme->decoding = static_cast<Decoding>(next());
  scheme->user_block_bytes = next();
  for (bool* flag : {&scheme->is_chunked, &scheme->raw_edges, &scheme->is_linked, &scheme->others.has_gaps})
    *flag = next() != 0;
  for (; text != saved.texts.end(); ++text) {
    OtherFile other{{*text, *text}, {next(), next(), next(), next(), next()}};
    other.cells.resize(next());
    for (AxisCells& axis : other.cells) axis = {next(), next(), next(), next()};
    scheme->others.files.push_back(std::move(other));
  }
  return scheme;
}

void Scheme::visit_other_files(const ArrayCells& cells, FileVisitor visit) const {
  const std::string* last_path = nullptr;  // A file is listed once for each of its slabs.
  for (const OtherFile& other : others.files) {
    bool overlaps = last_path == nullptr || *last_path != other.location.path;
    for (std::size_t axis = 0; overlaps && axis < other.cells.size(); ++axis) {
      const Range own{other.cells[axis].start, other.cells[axis].end};
      overlaps = std::any_of(cells.ranges[axis].begin(), cells.ranges[axis].end(),
                             [&](Range range) { return range.overlaps(own); });
    }
    if (!overlaps) continue;
    visit(other.location, other.stamp);
    last_path = &other.location.path;
  }
}

std::unique_ptr<ArrayReader> Scheme::open(const ReadContext& context) const {
  if (decoding == Decoding::parallel) return std::make_unique<AddressedReader>(context, *this);
  return std::make_unique<LibraryReader>(context, *this);
}

}  // namespace gridstream::hdf5
