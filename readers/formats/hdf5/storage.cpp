#include "readers/formats/hdf5/storage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "readers/codecs/codecs.hpp"
#include "readers/formats/hdf5/chunks.hpp"

namespace gridstream::hdf5 {
namespace {

/// Whether the stored bytes are the host's own type, up to their order.
bool is_standard(hid_t dataset, Layout& layout, const Checker& check) {
  const Handle stored = check.own(H5Dget_type(dataset));
  if (H5Tget_class(stored) == H5T_ENUM) return false;
  const Handle native = native_type(dataset, check);
  const H5T_order_t order = H5Tget_order(stored);
  const bool swapped = order != H5Tget_order(native);
  if (order != H5T_ORDER_LE && order != H5T_ORDER_BE) return false;
  check(H5Tset_order(native, order));
  if (H5Tequal(stored, native) <= 0) return false;
  layout.swapped = swapped && H5Tget_size(stored) > 1;
  return true;
}

std::vector<Filter> read_filters(hid_t creation, const Checker& check) {
  std::vector<Filter> filters;
  for (int i = 0; i < check(H5Pget_nfilters(creation)); ++i) {
    std::array<char, 64> label{};
    unsigned flags = 0;
    unsigned first_value = 0;
    std::size_t values = 1;
    const int id =
        check(H5Pget_filter2(creation, i, &flags, &values, &first_value, label.size() - 1, label.data(), nullptr));
    filters.push_back({id, id == Filter::shuffle ? first_value : 0, filter_name(id, label.data())});
  }
  return filters;
}

/// The library reads a virtual dataset's lost source as fill, without a word.
std::string find_lost_source(const std::string& path, hid_t creation, const Checker& check) {
  if (std::getenv("HDF5_VDS_PREFIX") != nullptr) return {};  // NOLINT(concurrency-mt-unsafe): we never set any
  std::size_t count = 0;
  check(H5Pget_virtual_count(creation, &count));
  for (std::size_t i = 0; i < count; ++i) {
    std::string name(check(H5Pget_virtual_filename(creation, i, nullptr, 0)), '\0');
    check(H5Pget_virtual_filename(creation, i, name.data(), name.size() + 1));
    const std::filesystem::path source{name};
    const auto folder = std::filesystem::path{path}.parent_path();
    std::error_code ignored;
    if (name != "." && name.find('%') == std::string::npos && !exists(folder / source, ignored) &&
        !exists(folder / source.filename(), ignored) && !exists(source, ignored)) {
      return fmt::format("is a virtual dataset whose source '{}' is missing; put that file beside this one", name);
    }
  }
  return {};
}

}  // namespace

void describe_storage(const std::string& path, hid_t dataset, Array& array, const Checker& check) {
  Layout& layout = array.layout;
  const Handle creation = check.own(H5Dget_create_plist(dataset));
  const H5D_layout_t kind = check(H5Pget_layout(creation));
  const bool standard = array.kind == Array::Kind::numbers && is_standard(dataset, layout, check);
  const auto scheme = std::make_shared<Scheme>();
  layout.scheme = scheme;
  if (kind == H5D_CHUNKED) {
    std::vector<hsize_t> chunk(layout.rank());
    check(H5Pget_chunk(creation, layout.rank(), chunk.data()));
    for (const hsize_t size : chunk) layout.chunk.push_back(static_cast<Index>(std::clamp<hsize_t>(size, 1, kHuge)));

    layout.filters = read_filters(creation, check);
    unsigned options = 0;
    check(H5Pget_chunk_opts(creation, &options));
    scheme->raw_edges = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0;
    if (standard && std::all_of(layout.filters.begin(), layout.filters.end(), can_decode)) {
      scheme->decoding = Decoding::parallel;
    }
  } else if (kind == H5D_CONTIGUOUS && check(H5Pget_external_count(creation)) == 0) {
    const haddr_t address = H5Dget_offset(dataset);
    const bool written = H5Dget_storage_size(dataset) > 0;
    if (written && address < static_cast<haddr_t>(kHuge)) array.offset = static_cast<Index>(address);
    if (!written || (standard && array.offset >= 0)) layout.scheme = contiguous_scheme();
  } else if (kind == H5D_VIRTUAL) {
    array.problem = find_lost_source(path, creation, check);
  }
}

}  // namespace gridstream::hdf5
