#pragma once

#include <functional>

#include "readers/formats/hdf5/library.hpp"
#include "tests/support/files.hpp"

namespace gridstream::test {

using hdf5::Handle;
using Sizes = std::vector<hsize_t>;
using Creation = std::function<void(hid_t)>;

inline const hdf5::Checker& checked() {
  static const hdf5::Checker checker{"the test's file"};
  return checker;
}

inline Creation chunks(const Sizes& sizes, const Creation& more = {}) {
  return [=](hid_t properties) {
    checked()(H5Pset_chunk(properties, static_cast<int>(sizes.size()), sizes.data()));
    if (more) more(properties);
  };
}

/// Writes a file through HDF5 itself. Attributes and chunks go to the object last made.
class H5File {
 public:
  explicit H5File(const std::string& path, bool latest = false, hsize_t user_block = 0) {
    const Handle creation{H5Pcreate(H5P_FILE_CREATE)};
    const Handle access{H5Pcreate(H5P_FILE_ACCESS)};
    H5Pset_userblock(creation, user_block);
    if (latest) H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
    H5Pset_create_intermediate_group(links_, 1);
    file_ = checked().own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access));
  }

  H5File& group(const std::string& name) {
    last_ = checked().own(H5Gcreate2(file_, name.c_str(), links_, H5P_DEFAULT, H5P_DEFAULT));
    return *this;
  }

  H5File& dataset(const std::string& name, hid_t type, const Sizes& shape, const Numbers& values,
                  const Creation& setup = {}, const Sizes& most = {}) {
    const Handle properties{H5Pcreate(H5P_DATASET_CREATE)};
    if (setup) setup(properties);
    const Handle space{
        H5Screate_simple(static_cast<int>(shape.size()), shape.data(), most.empty() ? nullptr : most.data())};
    last_ = checked().own(H5Dcreate2(file_, name.c_str(), type, space, links_, properties, H5P_DEFAULT));
    if (!values.empty()) checked()(H5Dwrite(last_, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
    return *this;
  }

  H5File& chunk(const Sizes& corner, std::string_view bytes, unsigned skipped = 0) {
    checked()(H5Dwrite_chunk(last_, H5P_DEFAULT, skipped, corner.data(), bytes.size(), bytes.data()));
    return *this;
  }

  H5File& attr(const std::string& name, double value) { return attr(name, H5T_NATIVE_DOUBLE, &value); }

  H5File& attr(const std::string& name, const std::string& text) {
    const Handle type{H5Tcopy(H5T_C_S1)};
    H5Tset_size(type, text.size());
    return attr(name, type, text.data());
  }

  /// An external link, or a soft one if `file` is empty.
  H5File& link(const std::string& name, const std::string& target, const std::string& file = "") {
    checked()(file.empty()
                  ? H5Lcreate_soft(target.c_str(), file_, name.c_str(), links_, H5P_DEFAULT)
                  : H5Lcreate_external(file.c_str(), target.c_str(), file_, name.c_str(), links_, H5P_DEFAULT));
    return *this;
  }

  /// A DIMENSION_LIST of plain references, which crashes netCDF-C.
  H5File& plain_references(const std::vector<std::string>& scales) {
    std::vector<hobj_ref_t> references(scales.size());
    for (std::size_t i = 0; i < scales.size(); ++i) H5Rcreate(&references[i], file_, scales[i].c_str(), H5R_OBJECT, -1);
    return attr("DIMENSION_LIST", H5T_STD_REF_OBJ, references.data(), references.size());
  }

 private:
  H5File& attr(const std::string& name, hid_t type, const void* value, hsize_t count = 1) {
    const Handle attribute{
        H5Acreate2(last_, name.c_str(), type, Handle{H5Screate_simple(1, &count, nullptr)}, H5P_DEFAULT, H5P_DEFAULT)};
    checked()(H5Awrite(attribute, type, value));
    return *this;
  }

  Handle links_{H5Pcreate(H5P_LINK_CREATE)};
  Handle file_;
  Handle last_;
};

}  // namespace gridstream::test
