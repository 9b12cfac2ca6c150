#include "writers/stitch/rank_folder.hpp"

#include <map>
#include <random>
#include <set>
#include <tuple>
#include <vector>

#include "core/fail.hpp"
#include "core/files/file.hpp"
#include "core/threads/launch.hpp"
#include "core/threads/mutex.hpp"
#include "core/values/hash.hpp"

namespace gridstream {
namespace {

std::filesystem::path folder_of_all_runs(const std::filesystem::path& output) {
  return output.parent_path() / ("." + output.filename().string() + ".tiles");
}

/// The same for all ranks of one launch, and for no other launch.
std::string name_of_run(const std::filesystem::path& output, std::string run, Index rank, Index world) {
  if (world == 1) return std::to_string(std::random_device{}());
  // Ranks that were numbered by hand, as in a job array or in one shell under srun, have no launcher in common.
  const Launch launch = read_launch(environment);
  if (run.empty() && launch.rank == rank && (launch.hides_world || launch.world == world)) run = launch.run;
  if (run.empty()) {
    fail(ErrorCode::invalid_job,
         "{}: is written by {} ranks, and nothing tells their tiles from those of a run that died; give each rank's "
         "writer the same `run`, a text that no earlier run had",
         output.string(), world);
  }
  return Digest{}.add(run).add(world).hex();
}

struct Rounds {
  Mutex mutex;  ///< No round is given out twice.
  std::map<std::tuple<std::string, std::string, Index>, Index> next GUARDED_BY(mutex);
};

Index next_round(const std::filesystem::path& output, const std::string& run, Index rank) {
  static Rounds rounds;
  const MutexLock lock{rounds.mutex};
  return rounds.next[{output.string(), run, rank}]++;
}

}  // namespace

RankFolder::RankFolder(const std::filesystem::path& output, const std::string& run, Index rank, Index world)
    : run_(name_of_run(output, run, rank, world)), world_(world) {
  folder_ = folder_of_all_runs(output) / fmt::format("{}-{}", run_, world == 1 ? 0 : next_round(output, run_, rank));
  make_folder(folder_);
  std::error_code ignored;
  std::filesystem::remove(file_of(rank), ignored);
}

RankFolder::~RankFolder() {
  std::error_code ignored;
  if (claimed_) std::filesystem::remove_all(folder_, ignored);
  std::filesystem::remove(folder_, ignored);
  std::filesystem::remove(folder_.parent_path(), ignored);
}

void RankFolder::remove_all_runs(const std::filesystem::path& output) {
  std::error_code ignored;
  std::filesystem::remove_all(folder_of_all_runs(output), ignored);
}

bool RankFolder::claim() {
  namespace fs = std::filesystem;
  std::error_code error;
  // By listing the folder: a network file system may remember that a name was absent.
  const std::set<fs::path> present(fs::directory_iterator{folder_, error}, {});
  for (Index rank = 0; rank < world_; ++rank) {
    if (!present.contains(file_of(rank))) return false;
  }
  // Each try has a name of its own, since a rank may have been killed while it published.
  const fs::path claimed = fmt::format("{}.claimed-{}", folder_.string(), std::random_device{}());
  fs::rename(folder_, claimed, error);
  if (error == std::errc::no_such_file_or_directory) return false;
  if (error) fail(ErrorCode::io, "{}: cannot rename it: {}; check its folder", folder_.string(), error.message());
  const std::string own_round = folder_.filename().string() + ".claimed";
  folder_ = claimed;
  claimed_ = true;
  for (const fs::path& other : std::vector<fs::path>(fs::directory_iterator{folder_.parent_path(), error}, {})) {
    const std::string name = other.filename().string();
    if (other != folder_ && (!name.starts_with(run_) || name.starts_with(own_round))) fs::remove_all(other, error);
  }
  return true;
}

}  // namespace gridstream
