#pragma once

#include <filesystem>

#include "core/file.hpp"
#include "core/function_ref.hpp"
#include "core/reporter.hpp"
#include "gridstream/job.hpp"
#include "gridstream/statistics.hpp"

namespace gridstream {

/// What a pass over the data is asked for.
struct PassRequest {
  std::string kind;  ///< "statistics" or "climatology".
  /// What it describes, for people. Requests that agree in all of this share a file.
  std::vector<std::pair<std::string, std::string>> describes;
  std::string data_digest;  ///< If this changes, the saved result is stale.
  Index channels = 0;       ///< How many the result has statistics for.
  bool has_array = false;
};

struct PassResult {
  std::vector<ChannelStatistics> channels;
  std::string array_path;  ///< Empty unless the request has an array.
};

/// Keeps the results of passes, so that each is made once: by the first process to ask, while the others wait.
class StatisticsStore {
 public:
  /// Writes the request's array, if it has one, to the file that it is given.
  using Pass = FunctionRef<std::vector<ChannelStatistics>(const File* array)>;

  StatisticsStore(const Job& job, Reporter& reporter);
  StatisticsStore(const StatisticsStore&) = delete;
  StatisticsStore& operator=(const StatisticsStore&) = delete;
  ~StatisticsStore();

  PassResult obtain(const PassRequest& request, Pass pass);

 private:
  void fall_back(std::string_view reason);
  void wait_for(const File& lock);

  Reporter& reporter_;
  std::filesystem::path folder_;
  bool temporary_ = false;
};

}  // namespace gridstream
