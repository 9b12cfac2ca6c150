#pragma once

#include <vector>

#include "core/json.hpp"

namespace gridstream {

/// An array, even of no items.
template <class Item>
Json json_list(const std::vector<Item>& items, Json (*json_of_item)(const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of_item(item));
  return list;
}

}  // namespace gridstream
