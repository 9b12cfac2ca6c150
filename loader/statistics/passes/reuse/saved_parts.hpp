#pragma once

#include "loader/statistics/passes/stretches.hpp"
#include "loader/statistics/saved/statistics_store.hpp"

namespace gridstream {

/// The records of one stretch's parts whose sources have not changed since.
///
/// They are in "N.stamped.log". Earlier releases wrote "N.log", which is only read, since nothing but its own date
/// tells how old its records are.
class SavedParts {
 public:
  struct Found {
    const PartLog& log;
    PartLog::Record record;
  };

  /// As they are now. The arguments must outlive it.
  SavedParts(const PassInput& input, const StatisticsStore& store, const Stretch& stretch);

  [[nodiscard]] std::optional<Found> find(const PassPart& part) const;

  /// The log to add to, without its superseded last records. Null if another process holds it.
  std::shared_ptr<PartLog> claim(Permissions most);

 private:
  [[nodiscard]] std::filesystem::path path_of_log(std::string_view ending) const;
  [[nodiscard]] bool is_current(const PartLog& log, const PartLog::Record& record, const PassPart& part) const;

  const PassInput& input_;
  const StatisticsStore& store_;
  const Stretch& stretch_;
  std::shared_ptr<PartLog> stamped_, unstamped_;
};

}  // namespace gridstream
