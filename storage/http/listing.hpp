#pragma once

#include <string>
#include <vector>

#include "storage/http/service.hpp"

namespace gridstream::http {

struct ListedEntry {
  std::string name;  ///< Within the folder.
  Status status;
};

/// One page of what a bucket holds directly in a folder.
struct ListingPage {
  bool is_refused = false;
  Response refusal;
  std::vector<ListedEntry> entries;
  bool has_keys = false;  ///< Even if only the empty object by which some tools mark a folder.
  std::string next;       ///< The token for the next page; empty on the last.
};

struct ListingQuery {
  std::string prefix;  ///< Of the names.
  std::string token;
  bool is_deep = false;  ///< Also what the folders in it hold, with slashes in the names.
};

ListingPage list_page(const Service& service, const Location& folder, const ListingQuery& query);

}  // namespace gridstream::http
