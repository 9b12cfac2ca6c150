#include "readers/formats/hdf5/storage.hpp"

#include <algorithm>
#include <array>

#include "readers/codecs/codecs.hpp"
#include "readers/formats/hdf5/attempts.hpp"
#include "readers/formats/hdf5/object_header.hpp"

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

void describe_chunks(hid_t creation, Layout& layout, Scheme& scheme, const Checker& check) {
  std::vector<hsize_t> chunk(layout.rank());
  check(H5Pget_chunk(creation, layout.rank(), chunk.data()));
  for (const hsize_t size : chunk) layout.chunk.push_back(static_cast<Index>(std::clamp<hsize_t>(size, 1, kHuge)));
  layout.filters = read_filters(creation, check);
  unsigned options = 0;
  check(H5Pget_chunk_opts(creation, &options));
  scheme.is_chunked = true;
  scheme.raw_edges = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0;
}

std::optional<Number> declared_fill(hid_t creation, const Checker& check) {
  H5D_fill_value_t state = H5D_FILL_VALUE_UNDEFINED;
  check(H5Pfill_value_defined(creation, &state));
  if (state != H5D_FILL_VALUE_USER_DEFINED) return std::nullopt;
  Number fill = 0;
  check(H5Pget_fill_value(creation, H5T_NATIVE_LDOUBLE, &fill));
  return fill;
}

std::optional<Index> root_of_chunk_tree(const OpenedFile& file, hid_t dataset, const Checker& check) {
  if (!file.has_plain_metadata) return std::nullopt;
  hobj_ref_t header = 0;
  check(H5Rcreate(&header, dataset, ".", H5R_OBJECT, -1));
  const Index base = file.user_block_bytes;
  return find_chunk_tree(base + static_cast<Index>(header), base, [&](Range bytes) -> std::optional<std::string> {
    if (file.location.is_remote()) return Attempts::read_some(file.location.path, file.bytes, bytes);
    return file.bytes->read_some(bytes.begin, bytes.size());
  });
}

}  // namespace

OpenedFile::OpenedFile(const Location& file_location, std::shared_ptr<const Object> file_bytes, hid_t file,
                       const Checker& check)
    : location(file_location), bytes(std::move(file_bytes)) {
  const Handle creation = check.own(H5Fget_create_plist(file));
  hsize_t user_block = 0;
  std::size_t address_bytes = 0;
  std::size_t length_bytes = 0;
  check(H5Pget_userblock(creation, &user_block));
  check(H5Pget_sizes(creation, &address_bytes, &length_bytes));
  user_block_bytes = static_cast<Index>(user_block);
  haddr_t image_address = 0;
  hsize_t image_bytes = 0;
  check(H5Fget_mdc_image_info(file, &image_address, &image_bytes));
  has_plain_metadata = address_bytes == 8 && length_bytes == 8 && image_bytes == 0;
}

std::shared_ptr<const Scheme> describe_storage(const OpenedFile& file, hid_t dataset, Array& array,
                                               const Checker& check) {
  Layout& layout = array.layout;
  const auto scheme = std::make_shared<Scheme>();
  layout.scheme = scheme;
  scheme->link = layout.array;
  try {
    scheme->others = find_other_sources(dataset, check);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    array.problem = error.what();
  }
  scheme->is_linked = path_of(dataset, check) != file.location.path;
  if (scheme->is_linked) scheme->others.files.insert(scheme->others.files.begin(), file_of(dataset, check));

  const Handle creation = check.own(H5Dget_create_plist(dataset));
  const bool numeric = array.kind == Array::Kind::numbers;
  if (numeric) array.declared_fill = declared_fill(creation, check);
  const bool standard = array.kind == Array::Kind::characters || (numeric && is_standard(dataset, layout, check));
  const H5D_layout_t kind = check(H5Pget_layout(creation));
  if (kind == H5D_CHUNKED) {
    describe_chunks(creation, layout, *scheme, check);
    if (standard && std::all_of(layout.filters.begin(), layout.filters.end(), can_decode))
      scheme->decoding = Decoding::parallel;
    if (scheme->decoding == Decoding::parallel && !scheme->is_linked) {
      array.offset = root_of_chunk_tree(file, dataset, check).value_or(-1);
      scheme->user_block_bytes = file.user_block_bytes;
    }
  } else if (kind == H5D_CONTIGUOUS && check(H5Pget_external_count(creation)) == 0) {
    const haddr_t address = H5Dget_offset(dataset);
    const bool written = H5Dget_storage_size(dataset) > 0;
    const bool is_in_reach = standard && !scheme->is_linked && address < static_cast<haddr_t>(kHuge);
    if (written && is_in_reach) array.offset = static_cast<Index>(address);
    if (!written || is_in_reach) layout.scheme = contiguous_scheme();
  }
  return scheme;
}

}  // namespace gridstream::hdf5
