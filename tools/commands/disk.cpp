#include "core/files/file.hpp"
#include "gridstream/kept.hpp"
#include "tools/outputs/print_json.hpp"

namespace gridstream::cli {
namespace {

void run_disk(const Arguments& arguments) {
  const std::vector<std::string>& sources = arguments.positional();
  if (sources.size() > 1) throw UsageError{"name at most one job file"};
  Job job = sources.empty() ? Job{} : load_job(sources[0]);
  if (arguments.has("disk-folder"))
    job.disk.folder = std::filesystem::absolute(expand_home(arguments.required("disk-folder")));
  const bool clears = arguments.has("clear");
  const std::vector<KeptFolder> folders = clears ? clear_kept(arguments.required("clear"), job) : kept_on_disk(job);
  if (arguments.has("json")) {
    Json list = Json::array();
    for (const KeptFolder& folder : folders) {
      list.push_back({{"kind", folder.kind},
                      {"path", folder.path.string()},
                      {"files", folder.files},
                      {"bytes", folder.size_bytes}});
    }
    return print_json({{"folders", list}, {"cleared", clears}});
  }
  for (const KeptFolder& folder : folders) {
    print_line("{:<11} {}{} in {}, {}", folder.kind, clears ? "removed " : "", format_bytes(folder.size_bytes),
               count_of(folder.files, "file"), folder.path.string());
  }
}

}  // namespace

Command disk_command() {
  return {"disk",
          "[JOB]",
          "Show or clear what gridstream keeps on disk: the disk pool, the index and statistics.",
          {"", "job.toml --clear pool", "--disk-folder /local/scratch --clear all"},
          {{"clear", "WHAT", "pool, index, statistics or all"},
           {"disk-folder", "DIR", "where the disk pool is (default: the job's, or the cache folder)"}},
          run_disk};
}

}  // namespace gridstream::cli
