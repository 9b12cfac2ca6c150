// NetCDF-4 and plain HDF5, both through HDF5 itself. netCDF-C would insist on file locks, crashes on some HDF5 files
// that are not NetCDF, and pads short variables wrongly; the little that it adds, the dimensions, is resolved here.

#include "readers/formats/hdf5/format.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/formats/hdf5/driver.hpp"
#include "readers/formats/hdf5/links.hpp"
#include "readers/formats/hdf5/storage.hpp"
#include "readers/formats/hdf5/values.hpp"
#include "readers/formats/other_files.hpp"

namespace gridstream {
namespace {

using hdf5::Checker;
using hdf5::Handle;

/// netCDF-C puts this before the name of a variable that shares a dimension's name without being its coordinate.
constexpr std::string_view kNonCoordinate = "_nc4_non_coord_";
/// HDF5 keeps a few KiB for each chunk that one read touches.
constexpr Index kChunksPerRead = 256;

/// Of an object: its file, or nothing for the one that was opened, and its place there.
using Address = std::pair<std::string, hobj_ref_t>;

/// A dataset, with what is needed to find its dimensions once all are known.
struct Found {
  Array array;
  std::shared_ptr<const hdf5::Scheme> scheme = std::make_shared<hdf5::Scheme>();
  Address address;
  std::vector<hobj_ref_t> scales;
  std::vector<hsize_t> most;

  [[nodiscard]] bool is_scale() const { return array.attributes.text("class") == "DIMENSION_SCALE"; }
  [[nodiscard]] bool is_bare_dimension() const {
    return is_scale() && array.attributes.text("name").starts_with("This is a netCDF dimension but not");
  }
};

void name_dimensions(std::vector<Found>& all) {
  std::map<Address, std::string> by_address;
  std::map<std::pair<std::string, Number>, std::string> by_id;
  for (const Found& found : all) {
    by_address.emplace(found.address, found.array.name());
    const auto id = found.array.attributes.numbers("_netcdf4dimid");
    if (found.is_scale() && !id.empty()) by_id.emplace(std::pair{found.address.first, id.front()}, found.array.name());
  }
  for (Found& found : all) {
    Array& array = found.array;
    const auto ids = array.attributes.numbers("_netcdf4coordinates");
    const auto listed = split(array.attributes.text("dimensionnames"), ",");
    array.dimensions.resize(array.rank());
    for (int axis = 0; axis < array.rank(); ++axis) {
      std::string& name = array.dimensions[axis];
      if (!found.scales.empty() && found.scales[axis] != 0)
        name = by_address[{found.address.first, found.scales[axis]}];
      if (name.empty() && axis == 0 && found.is_scale()) name = array.name();
      if (name.empty() && std::ssize(ids) == array.rank()) name = by_id[{found.address.first, ids[axis]}];
      if (name.empty() && std::ssize(listed) == array.rank()) name = std::string{group_of(array.name())} + listed[axis];
    }
  }
}

/// Each dataset on an unlimited dimension has its own length; the dimension is as long as the longest.
void stretch_to_unlimited_dimensions(std::vector<Found>& all) {
  std::map<std::string, Index> lengths;
  for (const bool apply : {false, true}) {
    for (Found& found : all) {
      Layout& layout = found.array.layout;
      for (int axis = 0; axis < layout.rank(); ++axis) {
        if (found.most[axis] != H5S_UNLIMITED || found.array.dimensions[axis].empty()) continue;
        Index& length = lengths[found.array.dimensions[axis]];
        length = std::max(length, layout.extent[axis]);
        if (apply) layout.shape[axis] = length;
      }
    }
  }
}

class Hdf5Container final : public Container {
 public:
  Hdf5Container(const SourceFile& source, std::shared_ptr<const Object> bytes)
      : source_(source),
        check_(source.shown, bytes),
        file_(hdf5::open_file(source, bytes)),
        opened_(source, std::move(bytes), file_, check_) {
    std::vector<Found> all = find_datasets();
    name_dimensions(all);
    stretch_to_unlimited_dimensions(all);
    bool netcdf = H5Aexists(file_, "_NCProperties") > 0 || H5Aexists(file_, "_nc3_strict") > 0;
    std::vector<Array> arrays;
    for (Found& found : all) {
      netcdf = netcdf || found.is_scale();
      if (found.is_bare_dimension()) continue;
      arrays.push_back(std::move(found.array));
      schemes_.push_back(std::move(found.scheme));
    }
    set_contents(netcdf ? "NetCDF-4" : "HDF5", netcdf, std::move(arrays));
  }

  [[nodiscard]] Attributes group_attributes(const std::string& group) const override {
    const Handle object{H5Oopen(file_, ("/" + group).c_str(), H5P_DEFAULT)};
    return object.is_open() ? hdf5::read_attributes(object, check_) : Attributes{};
  }

  [[nodiscard]] std::vector<Number> read_numbers(const Array& array, const Position& start,
                                                 Index count) const override {
    const Layout& layout = array.layout;
    constexpr Number kMissing = std::numeric_limits<Number>::quiet_NaN();
    std::vector<Number> numbers(count, kMissing);
    if (layout.rank() == 0) {
      read_whole(open_coordinate(array), H5T_NATIVE_LDOUBLE, numbers.data());
      return numbers;
    }
    std::vector<Index> corner(start.begin(), start.begin() + layout.rank());
    if (!std::equal(corner.begin(), corner.end(), layout.extent.begin(), std::less{})) return numbers;
    if (layout.rank() == 2 && count > layout.shape[1]) return read_rows(array, corner[0], count);
    const Index stored = std::min(count, layout.extent.back() - corner.back());
    if (is_ours_to_decode(layout)) {
      numbers = read_numbers_from_chunks(source_, array, start, stored);
      numbers.resize(count, kMissing);
      return numbers;
    }
    const Handle dataset = open_coordinate(array);
    std::vector<Index> box(layout.rank(), 1);
    const Index most = layout.chunk.empty() ? count : saturating_mul(layout.chunk.back(), kChunksPerRead);
    for (Index done = 0; done < stored; done += box.back(), corner.back() += box.back()) {
      box.back() = std::min(most, stored - done);
      hdf5::read_box(dataset, H5T_NATIVE_LDOUBLE, corner, box, box, numbers.data() + done, check_);
    }
    return numbers;
  }

  [[nodiscard]] std::vector<std::string> read_text(const Array& array) const override {
    if (is_ours_to_decode(array.layout)) return read_rows_from_chunks(source_, array);
    const Handle dataset = open_coordinate(array);
    if (array.kind == Array::Kind::strings) return hdf5::read_strings(dataset, check_);
    std::string block(product(array.layout.extent), '\0');
    read_whole(dataset, check_.own(H5Dget_type(dataset)), block.data());
    return text_rows(block, array.rank() == 0 ? 1 : array.layout.extent.back());
  }

  [[nodiscard]] Index fingerprint() const override { return fingerprint_of(*opened_.bytes); }

  [[nodiscard]] bool is_self_contained() const override { return is_self_contained_; }

  [[nodiscard]] bool has_holes(const Array& array) const override {
    const Layout& layout = array.layout;
    if (layout.shape != layout.extent || scheme_of(array).others.has_gaps) return true;
    if (layout.chunk.empty()) return layout.decoding() == Decoding::direct && array.offset < 0;
    const Handle dataset = open(array);
    hsize_t written = 0;
    check_(H5Dget_num_chunks(dataset, check_.own(H5Dget_space(dataset)), &written));
    return static_cast<Index>(written) < layout.chunk_count();
  }

 private:
  void read_whole(hid_t dataset, hid_t type, void* out) const {
    check_(hdf5::gathering_reads([&] { return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out); }));
  }

  /// `count` values of an array of two dimensions, in whole rows.
  [[nodiscard]] std::vector<Number> read_rows(const Array& array, Index first_row, Index count) const {
    const Layout& layout = array.layout;
    const Index columns = layout.shape[1];
    const Index rows = layout.extent[1] < columns ? 0 : std::min(count / columns, layout.extent[0] - first_row);
    std::vector<Number> numbers(rows * columns);
    if (is_ours_to_decode(layout)) {
      numbers = read_numbers_from_chunks(source_, array, {first_row}, rows * columns);
    } else {
      const Handle dataset = open_coordinate(array);
      const Index most = layout.chunk.empty() ? rows : saturating_mul(layout.chunk[0], kChunksPerRead);
      for (Index done = 0; done < rows; done += most) {
        const std::vector<Index> corner{first_row + done, 0};
        const std::vector<Index> box{std::min(most, rows - done), columns};
        hdf5::read_box(dataset, H5T_NATIVE_LDOUBLE, corner, box, box, &numbers[done * columns], check_);
      }
    }
    numbers.resize(count, std::numeric_limits<Number>::quiet_NaN());
    return numbers;
  }

  [[nodiscard]] std::vector<Found> find_datasets() {
    std::vector<Found> all;
    std::set<Address> seen;
    for (const hdf5::Link& link : hdf5::list_links(file_, check_)) {
      if (link.is_external) is_self_contained_ = false;
      if (!link.problem.empty()) {
        Array& array = all.emplace_back().array;
        array.layout.array = link.name;
        array.problem = link.problem;
        continue;
      }
      const Handle object = check_.own(H5Oopen(file_, link.name.c_str(), H5P_DEFAULT));
      if (H5Iget_type(object) != H5I_DATASET) continue;
      Found& found = all.emplace_back(inspect(link.name, object));
      found.array.is_second_name = !seen.insert(found.address).second && !link.is_hard;
      const hdf5::OtherSources& others = found.scheme->others;
      if (!others.files.empty() || others.has_gaps || !found.array.problem.empty()) is_self_contained_ = false;
    }
    return all;
  }

  [[nodiscard]] Found inspect(const std::string& link, hid_t dataset) const {
    Found found;
    Array& array = found.array;
    Layout& layout = array.layout;
    layout.array = link;
    if (base_name(link).starts_with(kNonCoordinate)) {
      array.alias = std::string{group_of(link)}.append(base_name(link).substr(kNonCoordinate.size()));
    }
    const Handle space = check_.own(H5Dget_space(dataset));
    const int rank = check_(H5Sget_simple_extent_ndims(space));
    std::vector<hsize_t> extent(rank);
    found.most.resize(rank);
    check_(H5Sget_simple_extent_dims(space, extent.data(), found.most.data()));
    for (const hsize_t size : extent) layout.extent.push_back(static_cast<Index>(std::min<hsize_t>(size, kHuge)));
    layout.shape = layout.extent;

    const Handle type = check_.own(H5Dget_type(dataset));
    if (H5Sget_simple_extent_type(space) == H5S_NULL) {
      array.kind = Array::Kind::other;
    } else if (const auto numeric = hdf5::numeric_type(type)) {
      array.kind = Array::Kind::numbers;
      layout.type = layout.stored_type = *numeric;
    } else if (H5Tget_class(type) == H5T_STRING) {
      array.kind = H5Tget_size(type) == 1 ? Array::Kind::characters : Array::Kind::strings;
      layout.type = layout.stored_type = DType::uint8;
    }
    array.attributes = hdf5::read_attributes(dataset, check_);
    found.scheme = hdf5::describe_storage(opened_, dataset, array, check_);
    found.scales = hdf5::read_scale_references(dataset, rank, check_);
    check_(H5Rcreate(&found.address.second, dataset, ".", H5R_OBJECT, -1));
    if (found.scheme->is_linked) found.address.first = found.scheme->others.files[0].location.path;
    return found;
  }

  [[nodiscard]] const hdf5::Scheme& scheme_of(const Array& array) const { return *schemes_[&array - arrays().data()]; }
  [[nodiscard]] Handle open(const Array& array) const { return scheme_of(array).open_dataset(file_, check_); }

  /// Whether the library would need a plugin for filters that we undo without one.
  [[nodiscard]] static bool is_ours_to_decode(const Layout& layout) {
    return layout.decoding() == Decoding::parallel && layout.rank() <= kMaxRank &&
           layout.chunk_bytes() <= kMaxChunkBytes &&
           std::any_of(layout.filters.begin(), layout.filters.end(),
                       [](const Filter& filter) { return filter.id >= H5Z_FILTER_RESERVED; });
  }

  [[nodiscard]] Handle open_coordinate(const Array& array) const {
    std::string problem = array.problem;
    if (const Filter* filter = hdf5::missing_filter(array.layout)) problem = hdf5::describe_missing(*filter);
    if (problem.empty() && scheme_of(array).others.has_gaps)
      problem = "is a virtual dataset with cells that have no source; map them all";
    if (!problem.empty()) fail(ErrorCode::unsupported, "its coordinate '{}' {}", array.name(), problem);
    return open(array);
  }

  hdf5::Lock lock_;
  const SourceFile& source_;
  Checker check_;
  Handle file_;
  hdf5::OpenedFile opened_;
  std::vector<std::shared_ptr<const hdf5::Scheme>> schemes_;  ///< One for each array.
  bool is_self_contained_ = true;
};

class Hdf5Format final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return hdf5::kFormatName; }

  [[nodiscard]] bool recognises_file(const Object& file, std::string_view head) const override {
    const std::optional<Index> superblock = hdf5::find_superblock(file);
    // A tar archive of an HDF5 file would pass for one with a user block.
    return superblock && (*superblock == 0 || !is_tar_archive(head));
  }

  [[nodiscard]] std::unique_ptr<Container> open(const SourceFile& source,
                                                std::shared_ptr<const Object> file) const override {
    return std::make_unique<Hdf5Container>(source, std::move(file));
  }

  [[nodiscard]] std::shared_ptr<const ChunkScheme> load_scheme(const SavedScheme& saved) const override {
    return hdf5::Scheme::load(saved);
  }
};

}  // namespace

const Format& hdf5_format() {
  static const Hdf5Format format;
  return format;
}

}  // namespace gridstream
