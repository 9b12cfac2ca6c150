#pragma once

#include <filesystem>
#include <memory>

#include "gridstream/statistics.hpp"
#include "loader/statistics/saved/checked_array.hpp"

// The JSON file that holds the result of one pass. docs/statistics.md has the format.

namespace gridstream {

/// What a pass over the data is asked for.
struct PassRequest {
  std::string kind;  ///< "statistics" or "climatology".
  /// What it describes, for people. Requests that agree in all of this share a file.
  std::vector<std::pair<std::string, std::string>> describes;
  std::string data_digest;  ///< If this changes, the saved result is stale.
  Index channels = 0;       ///< How many the result has statistics for.
  Index array_bytes = 0;    ///< 0 without an array.

  /// The name of its files, without an ending.
  [[nodiscard]] std::string stem() const;
};

struct PassResult {
  std::vector<ChannelStatistics> channels;
  std::shared_ptr<const CheckedArray> array;  ///< Null unless the request has one.
};

struct SavedResult {
  enum class State { absent, damaged, stale, current };

  State state = State::absent;
  PassResult result;  ///< A stale one has only its array, so that it can be removed.
};

/// Reads format versions 1 and 2. It tests the array's size, but not its contents.
SavedResult load_result(const std::filesystem::path& folder, const PassRequest& request);

void save_result(const std::filesystem::path& folder, const PassRequest& request, const PassResult& result);

}  // namespace gridstream
