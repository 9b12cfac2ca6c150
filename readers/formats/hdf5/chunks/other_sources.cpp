#include "readers/formats/hdf5/chunks/other_sources.hpp"

#include <algorithm>
#include <map>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/launch.hpp"
#include "readers/formats/hdf5/attempts.hpp"
#include "readers/formats/hdf5/chunks/written_cells.hpp"
#include "readers/formats/hdf5/driver.hpp"

namespace gridstream::hdf5 {
namespace {

/// Virtual datasets may be made of virtual ones, and by mistake of themselves.
constexpr int kDeepestNesting = 4;
constexpr hsize_t kMostBlocksInMapping = 1 << 16;

#if H5_VERSION_GE(2, 0, 0)
using ExternalOffset = HDoff_t;
#else
using ExternalOffset = off_t;
#endif

using Slab = std::vector<AxisCells>;

Index to_index(hsize_t size) { return static_cast<Index>(std::min<hsize_t>(size, kHuge)); }

/// For the library's functions that are called once for a name's length, and once for the name.
std::string get_name(FunctionRef<ssize_t(char*, std::size_t)> get, const Checker& check) {
  std::string name(check(get(nullptr, 0)), '\0');
  if (!name.empty()) check(get(name.data(), name.size() + 1));
  return name;
}

std::vector<hsize_t> extent_of(hid_t space, const Checker& check) {
  std::vector<hsize_t> extent(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, extent.data(), nullptr));
  return extent;
}

Index cells_in(const std::vector<Slab>& slabs) {
  Index total = 0;
  for (const Slab& slab : slabs) {
    Index cells = 1;
    for (const AxisCells& axis : slab) cells = saturating_mul(cells, axis.count());
    total = saturating_add(total, cells);
  }
  return total;
}

/// A selection in a space of `extent`. Along an unlimited axis it ends at kHuge.
std::vector<Slab> slabs_of(hid_t selection, const std::vector<hsize_t>& extent, const Checker& check) {
  const std::size_t rank = extent.size();
  const H5S_sel_type kind = H5Sget_select_type(selection);
  if (kind == H5S_SEL_NONE) return {};
  Slab slab(rank);
  if (kind == H5S_SEL_ALL) {
    for (std::size_t axis = 0; axis < rank; ++axis) slab[axis].end = to_index(extent[axis]);
    return {slab};
  }
  if (extent_of(selection, check).size() != rank)
    fail(ErrorCode::unsupported, "is a virtual dataset whose source has another rank than it expects; make it again");
  if (check(H5Sis_regular_hyperslab(selection)) > 0) {
    std::vector<hsize_t> start(rank), stride(rank), count(rank), block(rank);
    check(H5Sget_regular_hyperslab(selection, start.data(), stride.data(), count.data(), block.data()));
    for (std::size_t axis = 0; axis < rank; ++axis) {
      AxisCells& cells = slab[axis];
      cells.start = to_index(start[axis]);
      cells.block = std::max<Index>(to_index(block[axis]), 1);
      cells.stride = std::max(to_index(stride[axis]), cells.block);
      cells.end = saturating_add(cells.start + cells.block, saturating_mul(to_index(count[axis] - 1), cells.stride));
    }
    return {slab};
  }
  const auto blocks = static_cast<hsize_t>(check(H5Sget_select_hyper_nblocks(selection)));
  if (blocks > kMostBlocksInMapping)
    fail(ErrorCode::unsupported, "is a virtual dataset that maps over {} blocks from one source; copy it with h5repack",
         kMostBlocksInMapping);
  std::vector<hsize_t> corners(2 * rank * blocks);
  check(H5Sget_select_hyper_blocklist(selection, 0, blocks, corners.data()));
  std::vector<Slab> slabs;
  slabs.reserve(blocks);
  for (std::size_t first = 0; first < corners.size(); first += 2 * rank) {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      slab[axis] = {.start = to_index(corners[first + axis]), .end = to_index(corners[first + rank + axis]) + 1};
    }
    slabs.push_back(slab);
  }
  return slabs;
}

/// Null if there is none. Only a selection of one slab can have one.
AxisCells* unlimited_axis(std::vector<Slab>& slabs) {
  if (slabs.size() != 1) return nullptr;
  const auto axis =
      std::find_if(slabs[0].begin(), slabs[0].end(), [](const AxisCells& cells) { return cells.end == kHuge; });
  return axis == slabs[0].end() ? nullptr : &*axis;
}

void clip(std::vector<Slab>& slabs, const std::vector<hsize_t>& extent) {
  for (Slab& slab : slabs) {
    for (std::size_t axis = 0; axis < slab.size(); ++axis)
      slab[axis].end = std::min(slab[axis].end, to_index(extent[axis]));
  }
}

/// The opposite of slabs_of(), for slabs that are not unlimited.
Handle selection_of(const std::vector<Slab>& slabs, const std::vector<hsize_t>& extent, const Checker& check) {
  const auto new_space = [&] {
    return check.own(H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr));
  };
  Handle all = new_space();
  check(H5Sselect_none(all));
  for (const Slab& slab : slabs) {
    if (cells_in({slab}) == 0) continue;
    std::vector<hsize_t> start, stride, count, block, span;
    for (const AxisCells& axis : slab) {
      start.push_back(static_cast<hsize_t>(axis.start));
      stride.push_back(static_cast<hsize_t>(axis.stride));
      count.push_back(static_cast<hsize_t>(ceil_div(axis.end - axis.start, axis.stride)));
      block.push_back(static_cast<hsize_t>(axis.block));
      span.push_back(static_cast<hsize_t>(axis.end - axis.start));
    }
    check(H5Sselect_hyperslab(all, H5S_SELECT_OR, start.data(), stride.data(), count.data(), block.data()));
    // Only a selection of one slab can end within a block.
    if (slabs.size() == 1) check(H5Sselect_hyperslab(all, H5S_SELECT_AND, start.data(), nullptr, span.data(), nullptr));
  }
  return all;
}

/// The name of a source, in which "%b" stands for the number of its block, and "%%" for "%".
std::string name_for_block(std::string_view pattern, Index block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool is_escape = pattern[i] == '%' && i + 1 < pattern.size();
    if (is_escape) ++i;
    name += is_escape && pattern[i] == 'b' ? std::to_string(block) : std::string{pattern[i]};
  }
  return name;
}

/// A relative path stays so: the library will look for it from wherever the program is then.
std::optional<OtherFile> file_at(const std::string& path) {
  if (!may_follow(path)) return std::nullopt;
  const Location location{path, path};
  if (location.is_remote()) {
    const std::shared_ptr<const Object> object = Attempts::open(location);
    return object ? std::optional{OtherFile{location, object->stamp()}} : std::nullopt;
  }
  const Status status = location.status();
  if (status.kind != Status::Kind::object) return std::nullopt;
  return OtherFile{location, status.stamp};
}

OtherSources find_sources(hid_t dataset, int depth, const Checker& check);

class VirtualSources {
 public:
  VirtualSources(hid_t dataset, hid_t creation, int depth, const Checker& check)
      : creation_(creation),
        depth_(depth),
        check_(check),
        own_(file_of(dataset, check)),
        extent_(extent_of(check.own(H5Dget_space(dataset)), check)) {
    const Handle access = check.own(H5Dget_access_plist(dataset));
    folders_ = split(environment("HDF5_VDS_PREFIX"), ":");
    const std::string prefix =
        get_name([&](char* out, std::size_t size) { return H5Pget_virtual_prefix(access, out, size); }, check);
    if (!prefix.empty()) folders_.push_back(prefix);
    folders_.push_back(own_.location.parent().path);
    folders_.emplace_back();
  }

  OtherSources find() {
    if (depth_ > kDeepestNesting)
      fail(ErrorCode::unsupported, "is a virtual dataset whose sources nest over {} deep; copy it with h5repack",
           kDeepestNesting);
    std::size_t count = 0;
    check_(H5Pget_virtual_count(creation_, &count));
    for (std::size_t mapping = 0; mapping < count; ++mapping) add_mapping(mapping);
    Index cells = 1;
    for (const hsize_t length : extent_) cells = saturating_mul(cells, to_index(length));
    found_.has_gaps = mapped_cells_ != cells;
    return std::move(found_);
  }

 private:
  [[noreturn]] static void refuse(const std::string& source, std::string_view fault) {
    fail(ErrorCode::unsupported, "is a virtual dataset whose source '{}' {}", source, fault);
  }

  /// In the library's own order of search.
  [[nodiscard]] std::optional<OtherFile> find_file(std::string name) const {
    if (name == ".") return own_;
    if (name.starts_with('/')) {
      if (auto file = file_at(name)) return file;
      name.erase(0, name.rfind('/') + 1);
    }
    for (const std::string& folder : folders_) {
      if (auto file = file_at(join_path(folder, name))) return file;
    }
    return std::nullopt;
  }

  void add_mapping(std::size_t mapping) {
    const std::string file = get_name(
        [&](char* out, std::size_t size) { return H5Pget_virtual_filename(creation_, mapping, out, size); }, check_);
    const std::string dataset = get_name(
        [&](char* out, std::size_t size) { return H5Pget_virtual_dsetname(creation_, mapping, out, size); }, check_);
    std::vector<Slab> cells = slabs_of(check_.own(H5Pget_virtual_vspace(creation_, mapping)), extent_, check_);
    const Handle wanted = check_.own(H5Pget_virtual_srcspace(creation_, mapping));
    AxisCells* growing = unlimited_axis(cells);
    const bool is_numbered = name_for_block(file + dataset, 0) != name_for_block(file + dataset, 1);
    if (!is_numbered || growing == nullptr)
      return add_source(name_for_block(file, 0), name_for_block(dataset, 0), wanted, cells);

    // Each block has a source of its own. The library stops at the first that is absent.
    const Index length = to_index(extent_[growing - cells[0].data()]);
    const Index first = growing->start;
    for (Index block = 0; first + block * growing->stride < length; ++block) {
      if (!find_file(name_for_block(file, block))) break;
      growing->start = first + block * growing->stride;
      growing->end = growing->start + growing->block;
      add_source(name_for_block(file, block), name_for_block(dataset, block), wanted, cells);
    }
  }

  /// The cells that `wanted` selects in the source become `cells` of the virtual dataset.
  void add_source(const std::string& file_name, const std::string& dataset_name, hid_t wanted,
                  std::vector<Slab> cells) {
    const std::optional<OtherFile> file = find_file(file_name);
    if (!file) refuse(file_name, "is missing; put that file beside this one");
    Handle opened;
    try {
      const std::shared_ptr<const Object> object = Attempts::open(file->location);
      opened = open_file(file->location, object ? object : file->location.open());
    } catch (const Error& error) {
      refuse(file_name, fmt::format("does not open: {}", error.what()));
    }
    const Handle source{H5Dopen2(opened, dataset_name.c_str(), H5P_DEFAULT)};
    if (!source.is_open()) {
      take_failure();
      refuse(file_name, fmt::format("has no readable dataset '{}'; restore that file", dataset_name));
    }

    const std::vector<hsize_t> extent = extent_of(check_.own(H5Dget_space(source)), check_);
    std::vector<Slab> present = slabs_of(wanted, extent, check_);
    AxisCells* growing = unlimited_axis(cells);
    const AxisCells* source_growing = unlimited_axis(present);
    clip(present, extent);
    if (growing != nullptr && source_growing != nullptr) {  // It reaches as far as the source has grown.
      const Index count = source_growing->count();
      growing->end = growing->start + count / growing->block * growing->stride + count % growing->block;
    }
    if (cells_in(present) != cells_in(cells)) refuse(file_name, "has another size than it had; restore that file");
    const auto [known, is_new] = written_.try_emplace({file->location.path, dataset_name});
    if (is_new) known->second = written_cells(source, check_);
    if (known->second && cells_in(cells) > 0) {  // The library reads the other cells as the source's fill, often 0.
      const Handle from = selection_of(present, extent, check_);
      const Handle to = selection_of(cells, extent_, check_);
      cells = slabs_of(check_.own(H5Sselect_project_intersection(from, to, *known->second)), extent_, check_);
      if (cells.empty()) cells.emplace_back(extent_.size());  // The file is still a source, of no cells.
    }
    clip(cells, extent_);
    mapped_cells_ = saturating_add(mapped_cells_, cells_in(cells));

    OtherSources inner = find_sources(source, depth_ + 1, check_);
    if (inner.has_gaps || !inner.external_folder.empty())
      refuse(file_name, "lacks some of its own cells or sources; copy the data with h5repack");
    inner.files.push_back(*file);
    if (OtherFile holder = file_of(source, check_); holder.location.path != file->location.path)
      inner.files.push_back(std::move(holder));
    for (const Slab& slab : cells) {
      for (const OtherFile& one : inner.files) found_.files.push_back({one.location, one.stamp, slab});
    }
  }

  hid_t creation_;
  int depth_;
  const Checker& check_;
  OtherFile own_;
  std::vector<hsize_t> extent_;
  std::vector<std::string> folders_;
  OtherSources found_;
  Index mapped_cells_ = 0;
  std::map<std::pair<std::string, std::string>, std::optional<Handle>> written_;  ///< By file and dataset.
};

/// Raw files that hold the cells in a row. Their names start at the current folder, unless HDF5_EXTFILE_PREFIX is
/// set. Where the first is not there, we try beside the HDF5 file.
OtherSources find_external_storage(hid_t dataset, hid_t creation, const Checker& check) {
  constexpr std::size_t kLongestPath = 4096;
  const Handle access = check.own(H5Dget_access_plist(dataset));
  std::string folder =
      get_name([&](char* out, std::size_t size) { return H5Pget_efile_prefix(access, out, size); }, check);
  const Index cells = check(H5Sget_simple_extent_npoints(check.own(H5Dget_space(dataset))));
  Index left_bytes = saturating_mul(cells, to_index(H5Tget_size(check.own(H5Dget_type(dataset)))));
  OtherSources found;
  for (int i = 0; i < check(H5Pget_external_count(creation)) && left_bytes > 0; ++i) {
    std::string name(kLongestPath, '\0');
    ExternalOffset offset = 0;
    hsize_t room = 0;
    check(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &room));
    name.resize(name.find('\0'));
    if (i == 0 && folder.empty() && !name.starts_with('/') && !file_at(name)) {
      folder = found.external_folder = file_of(dataset, check).location.parent().path;
    }
    const auto file = file_at(name.starts_with('/') ? name : join_path(folder, name));
    if (!file)
      fail(ErrorCode::unsupported, "keeps its values in '{}', which is missing; put that file beside this one", name);
    const Index size = std::min(left_bytes, to_index(room));
    if (file->stamp.size_bytes - size < offset) {
      fail(ErrorCode::unsupported, "keeps its values in '{}', which is truncated; {}", name,
           advice_on_damage(file->location.shown));
    }
    left_bytes -= size;
    found.files.push_back(*file);
  }
  return found;
}

OtherSources find_sources(hid_t dataset, int depth, const Checker& check) {
  const Handle creation = check.own(H5Dget_create_plist(dataset));
  if (check(H5Pget_layout(creation)) == H5D_VIRTUAL) return VirtualSources{dataset, creation, depth, check}.find();
  if (check(H5Pget_external_count(creation)) > 0) return find_external_storage(dataset, creation, check);
  return {};
}

}  // namespace

Index AxisCells::count() const {
  const Index span = std::max<Index>(end - start, 0);
  return span / stride * block + std::min(span % stride, block);
}

OtherFile file_of(hid_t object, const Checker& check) {
  const std::string path = path_of(object, check);
  const Location location{path, path};
  return {location, location.object_stamp()};
}

std::string path_of(hid_t object, const Checker& check) {
  return get_name([&](char* out, std::size_t size) { return H5Fget_name(object, out, size); }, check);
}

OtherSources find_other_sources(hid_t dataset, const Checker& check) { return find_sources(dataset, 0, check); }

}  // namespace gridstream::hdf5
