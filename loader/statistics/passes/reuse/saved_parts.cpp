#include "loader/statistics/passes/reuse/saved_parts.hpp"

#include <algorithm>

namespace gridstream {
namespace {

constexpr std::string_view kStampedEnding = ".stamped.log";
constexpr std::string_view kUnstampedEnding = ".log";

}  // namespace

SavedParts::SavedParts(const PassInput& input, const StatisticsStore& store, const Stretch& stretch)
    : input_(input),
      store_(store),
      stretch_(stretch),
      stamped_(PartLog::open(path_of_log(kStampedEnding))),
      unstamped_(PartLog::open(path_of_log(kUnstampedEnding))) {}

std::filesystem::path SavedParts::path_of_log(std::string_view ending) const {
  return (store_.folder() / stretch_.stem).concat(ending);
}

bool SavedParts::is_current(const PartLog& log, const PartLog::Record& record, const PassPart& part) const {
  if (record.key.place != part.key.place) return false;
  const auto sources = [&](StampTaker& taker) { add_stamps_of_part(input_, part.variables, part.steps, taker); };
  if (record.stamp) return store_.judge().vouches_for(*record.stamp, part.stamp, sources);
  return record.key == part.key && store_.judge().vouches_by_date(log.written_ns(), sources);
}

std::optional<SavedParts::Found> SavedParts::find(const PassPart& part) const {
  for (const PartLog* log : {stamped_.get(), unstamped_.get()}) {
    const auto record = log->find([&](const PartLog::Record& one) { return is_current(*log, one, part); });
    if (record) return Found{*log, *record};
  }
  return std::nullopt;
}

std::shared_ptr<PartLog> SavedParts::claim(Permissions most) {
  std::shared_ptr<PartLog> log = PartLog::claim(path_of_log(kStampedEnding), most);
  if (!log) return nullptr;
  log->trim([&](const PartLog::Record& record) {
    return std::any_of(stretch_.parts.begin(), stretch_.parts.end(), [&](const PassPart& part) {
      return part.key.place == record.key.place && !is_current(*log, record, part);
    });
  });
  stamped_ = log;
  return log;
}

}  // namespace gridstream
