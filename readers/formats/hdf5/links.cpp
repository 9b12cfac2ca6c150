#include "readers/formats/hdf5/links.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "readers/formats/hdf5/chunks/other_sources.hpp"

namespace gridstream::hdf5 {
namespace {

/// All under `group`, which `from` leads to.
std::vector<Link> links_in(hid_t group, const Link& from, const Checker& check) {
  std::vector<Link> links;
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* out) -> herr_t {
    static_cast<std::vector<Link>*>(out)->push_back(
        {name, link->type == H5L_TYPE_HARD, link->type == H5L_TYPE_EXTERNAL});
    return 0;
  };
  // HDF5 1.10 crashes if a read fails while it sorts the links of a large group. So a visit that sorts nothing goes
  // first. It meets any damage, and any read that must be put off.
  check(H5Lvisit(group, H5_INDEX_NAME, H5_ITER_NATIVE, collect, &links));
  links.clear();
  check(H5Lvisit(group, H5_INDEX_CRT_ORDER, H5_ITER_INC, collect, &links));
  for (Link& link : links) {
    link = {join_path(from.name, link.name), link.is_hard && from.is_hard, link.is_external || from.is_external};
  }
  return links;
}

/// "'/a/b'", or "'/a/b' in other.h5".
std::string target_of(hid_t file, const std::string& name, const Checker& check) {
  H5L_info_t info{};
  check(H5Lget_info(file, name.c_str(), &info, H5P_DEFAULT));
  if (info.type == H5L_TYPE_HARD) return fmt::format("'{}'", name);
  std::string value(info.u.val_size, '\0');
  check(H5Lget_val(file, name.c_str(), value.data(), value.size(), H5P_DEFAULT));
  if (info.type != H5L_TYPE_EXTERNAL) return fmt::format("'{}'", value.c_str());
  const char* other_file = nullptr;
  const char* object = nullptr;
  check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &other_file, &object));
  return fmt::format("'{}' in {}", object, other_file);
}

}  // namespace

std::vector<Link> list_links(hid_t file, const Checker& check) {
  std::vector<Link> links = links_in(file, {}, check);
  std::set<std::pair<std::string, hobj_ref_t>> entered;
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (links[i].is_hard) continue;
    const Handle object{H5Oopen(file, links[i].name.c_str(), H5P_DEFAULT)};
    if (!object.is_open()) {
      take_failure();
      links[i].problem =
          fmt::format("is a link to {}, which is missing or damaged; restore that, or choose another variable",
                      target_of(file, links[i].name, check));
      continue;
    }
    if (H5Iget_type(object) != H5I_GROUP) continue;
    H5L_info_t info{};
    check(H5Lget_info(file, links[i].name.c_str(), &info, H5P_DEFAULT));
    if (info.type == H5L_TYPE_HARD) continue;  // The visit that found it has been inside.
    hobj_ref_t address = 0;
    check(H5Rcreate(&address, object, ".", H5R_OBJECT, -1));
    if (!entered.emplace(path_of(object, check), address).second) continue;
    for (Link& inner : links_in(object, links[i], check)) links.push_back(std::move(inner));
  }
  const auto order = [](const Link& link) {
    return std::pair{!link.is_hard, std::count(link.name.begin(), link.name.end(), '/')};
  };
  std::stable_sort(links.begin(), links.end(), [&](const Link& a, const Link& b) { return order(a) < order(b); });
  return links;
}

}  // namespace gridstream::hdf5
