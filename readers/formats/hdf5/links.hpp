#pragma once

#include <string>
#include <vector>

#include "readers/formats/hdf5/library.hpp"

namespace gridstream::hdf5 {

/// A name in a file, with the groups that lead to it.
struct Link {
  std::string name;
  bool is_hard = true;       ///< Each link on its way is.
  bool is_external = false;  ///< Some link on its way names another file.
  std::string problem;       ///< For one that leads nowhere, worded for Array::problem.
};

/// Hard links first; of those, outer groups first, and then in order of creation where the file keeps it. A linked
/// group is entered once, so that loops end. The caller holds the Lock.
std::vector<Link> list_links(hid_t file, const Checker& check);

}  // namespace gridstream::hdf5
