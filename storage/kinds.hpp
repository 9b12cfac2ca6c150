#pragma once

#include <string>

#include "storage/storage.hpp"

namespace gridstream {

/// The storage that a location's scheme names. Throws for a scheme that has none.
const Storage& storage_for(const Location& location);

/// Serves the URLs of one more scheme while it lives. This is where tests put storage that counts, lags or fails.
class ExtraStorage {
 public:
  ExtraStorage(std::string scheme, const Storage& storage);
  ExtraStorage(const ExtraStorage&) = delete;
  ExtraStorage& operator=(const ExtraStorage&) = delete;
  ~ExtraStorage();

 private:
  std::string scheme_;
};

}  // namespace gridstream
