#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "core/files/checked_array.hpp"
#include "gridstream/statistics.hpp"
#include "readers/catalogue/index/stamp_judge.hpp"
#include "storage/audience.hpp"

// The JSON file that holds the result of one pass. docs/inside/formats.md has the format.

namespace gridstream {

/// What a pass over the data is asked for.
struct PassRequest {
  std::string kind;  ///< "statistics" or "climatology".
  /// What it describes, for people. Requests that agree in all of this share a file.
  std::vector<std::pair<std::string, std::string>> describes;
  std::string data_digest;  ///< Of what opening has learnt about the data. It judges the results that have no stamp.
  Index channels = 0;       ///< How many the result has statistics for.
  Index array_bytes = 0;    ///< 0 without an array.

  // These look at the files that the pass reads, and refer to its input. Both are null if it reads none.
  std::function<void(StampTaker&)> add_stamps;
  std::function<void(Audience&)> add_readers;

  /// The name of its files, without an ending.
  [[nodiscard]] std::string stem() const;
};

struct PassResult {
  std::vector<ChannelStatistics> channels;
  std::shared_ptr<const CheckedArray> array;  ///< Null unless the request has one.
  std::optional<SourceStamp> stamp;           ///< Earlier releases saved none.
};

struct SavedResult {
  enum class State { absent, unreadable, damaged, stale, current };

  State state = State::absent;
  PassResult result;  ///< A stale one has only its array, so that it can be removed.
};

/// Reads format versions 1 and 2. It tests the array's size, but not its contents.
SavedResult load_result(const std::filesystem::path& folder, const PassRequest& request, StampJudge& judge);

void save_result(const std::filesystem::path& folder, const PassRequest& request, const PassResult& result,
                 Permissions most);

}  // namespace gridstream
