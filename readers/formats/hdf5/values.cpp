#include "readers/formats/hdf5/values.hpp"

#include <bit>

#include "core/text.hpp"

namespace gridstream::hdf5 {
namespace {

/// Longer attributes, such as whole coordinate lists, play no part in decoding.
constexpr Index kMaxAttributeValues = 1024;

std::vector<std::string> strings_of(hid_t type, Index count, FunctionRef<void(void*)> read) {
  if (H5Tis_variable_str(type) <= 0) {
    const auto width = static_cast<Index>(H5Tget_size(type));
    if (saturating_mul(width, count) > kMaxHeaderBytes) return {};
    std::string block(width * count, '\0');
    read(block.data());
    return text_rows(block, width);
  }
  std::vector<char*> pointers(count);
  read(pointers.data());
  std::vector<std::string> strings;
  strings.reserve(count);
  for (char* pointer : pointers) {
    strings.push_back(decode_text(pointer != nullptr ? pointer : ""));
    H5free_memory(pointer);
  }
  return strings;
}

std::optional<Attribute> read_attribute(hid_t attribute, const Checker& check) {
  const Handle type = check.own(H5Aget_type(attribute));
  const Index count = check(H5Sget_simple_extent_npoints(check.own(H5Aget_space(attribute))));
  if (count == 0 || count > kMaxAttributeValues) return std::nullopt;
  if (H5Tget_class(type) == H5T_STRING) {
    return Attribute{.text =
                         join(strings_of(type, count, [&](void* out) { check(H5Aread(attribute, type, out)); }), " ")};
  }
  const auto number_type = numeric_type(type);
  if (!number_type) return std::nullopt;
  Attribute value{.numbers = std::vector<Number>(count), .type = *number_type};
  check(H5Aread(attribute, H5T_NATIVE_LDOUBLE, value.numbers.data()));
  return value;
}

}  // namespace

std::optional<DType> numeric_type(hid_t type) {
  const std::size_t size = H5Tget_size(type);
  switch (H5Tget_class(type)) {
    case H5T_FLOAT: return size <= 4 ? DType::float32 : DType::float64;
    case H5T_ENUM: return numeric_type(Handle{H5Tget_super(type)});
    case H5T_INTEGER:
      if (size == 0 || size > 8) return std::nullopt;
      return static_cast<DType>(2 * std::bit_width(size - 1) + (H5Tget_sign(type) == H5T_SGN_NONE ? 1 : 0));
    default: return std::nullopt;
  }
}

Attributes read_attributes(hid_t object, const Checker& check) {
  std::vector<std::string> names;
  const auto collect = [](hid_t /*object*/, const char* name, const H5A_info_t* /*info*/, void* out) -> herr_t {
    // A long history, or a list of every variable on a dimension, costs time and says nothing to us.
    if (!is_one_of(name, {"history", "REFERENCE_LIST", "DIMENSION_LIST"})) {
      static_cast<std::vector<std::string>*>(out)->emplace_back(name);
    }
    return 0;
  };
  // HDF5 1.10 crashes if an attribute does not decode while it lists them. A search in vain decodes them all safely.
  check(H5Aexists(object, "no attribute has this name"));
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names));
  Attributes attributes;
  for (const std::string& name : names) {
    auto value = read_attribute(check.own(H5Aopen(object, name.c_str(), H5P_DEFAULT)), check);
    if (value) attributes.set(name, std::move(*value));
  }
  return attributes;
}

std::vector<std::string> read_strings(hid_t dataset, const Checker& check) {
  const Handle type = check.own(H5Dget_type(dataset));
  const Index count = check(H5Sget_simple_extent_npoints(check.own(H5Dget_space(dataset))));
  if (count == 0) return {};
  return strings_of(type, count, [&](void* out) { check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out)); });
}

std::vector<hobj_ref_t> read_scale_references(hid_t dataset, int rank, const Checker& check) {
  if (check(H5Aexists(dataset, "DIMENSION_LIST")) == 0) return {};
  const Handle attribute = check.own(H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT));
  const Handle type = check.own(H5Aget_type(attribute));
  if (H5Sget_simple_extent_npoints(check.own(H5Aget_space(attribute))) != rank) return {};
  std::vector<hobj_ref_t> references(rank);
  if (H5Tequal(type, H5T_STD_REF_OBJ) > 0) {  // As converters from HDF4 write it.
    check(H5Aread(attribute, H5T_STD_REF_OBJ, references.data()));
  } else if (H5Tget_class(type) == H5T_VLEN && H5Tequal(check.own(H5Tget_super(type)), H5T_STD_REF_OBJ) > 0) {
    std::vector<hvl_t> lists(rank);
    check(H5Aread(attribute, check.own(H5Tvlen_create(H5T_STD_REF_OBJ)), lists.data()));
    for (int axis = 0; axis < rank; ++axis) {
      if (lists[axis].len > 0) references[axis] = *static_cast<hobj_ref_t*>(lists[axis].p);
      H5free_memory(lists[axis].p);
    }
  }
  return references;
}

}  // namespace gridstream::hdf5
