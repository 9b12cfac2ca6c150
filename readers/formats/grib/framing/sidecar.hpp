#pragma once

#include <string>
#include <vector>

#include "storage/storage.hpp"

// The list of messages that producers publish beside a file: NCEP's .idx, and ECMWF's .index.

namespace gridstream::grib {

struct ListedMessage {
  Index begin = 0;
  Index maps = 1;
  /// What the list says of it, without times, members and plain levels. Messages of one producer that agree in this
  /// hold the same variables.
  std::string subject;
};

/// In the order of the file. Empty unless the whole text is such a list.
std::vector<ListedMessage> parse_sidecar(std::string_view text);

/// Empty if there is none, or with a note if it cannot be read: a list only saves time.
std::vector<ListedMessage> read_sidecar(const Location& file, FunctionRef<void(std::string_view)> note);

}  // namespace gridstream::grib
