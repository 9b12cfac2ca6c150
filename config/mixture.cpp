#include "config/mixture.hpp"

#include <algorithm>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/files/file.hpp"
#include "core/text.hpp"
#include "core/values/url_parts.hpp"

namespace gridstream {
namespace {

/// A path of the mixture, so that it means the same in a part, whose file may lie elsewhere.
std::string from_any_folder(const std::string& path, const JobOrigin& origin) {
  if (path.empty() || is_url(path)) return path;
  return absolute(origin.file.parent_path() / expand_home(path)).string();
}

}  // namespace

void require_only_keys_of_mixture(const Job& mixture) {
  const auto refuse_if = [&](bool is_set, const std::string& key) {
    if (is_set) fail_at(mixture.origin, key, "a mixture has none of its own; set it in the job of each part");
  };
  refuse_if(!mixture.fields.empty(), "field");
  refuse_if(!mixture.splits.empty(), "split");
  refuse_if(mixture.statistics != StatisticsOptions{}, "statistics");
  if (mixture.patch != Patch{.size = mixture.patch.size})
    fail_at(mixture.origin, "patch", "a mixture can give only the size; set the rest in the job of each part");

  constexpr double kLeastWeight = 1e-12;
  constexpr double kMostWeight = 1e12;
  for (const MixedJob& part : mixture.mix) {
    if (!part.job.mix.empty()) {
      fail_at(mixture.origin, "mix." + part.name,
              "a part of a mixture cannot be a mixture; list its parts in the outer mixture");
    }
    if (part.weight >= kLeastWeight && part.weight <= kMostWeight) continue;
    fail_at(mixture.origin, fmt::format("mix.{}.weight", part.name),
            fmt::format("is {}; it must be from {} to {}, so remove a part that should give no batches", part.weight,
                        kLeastWeight, kMostWeight));
  }
}

Index find_part(const Job& mixture, std::string_view name) {
  std::vector<std::string> names;
  for (const MixedJob& part : mixture.mix) {
    if (part.name == name) return std::ssize(names);
    names.push_back(part.name);
  }
  if (names.empty()) fail(ErrorCode::not_found, "the job has no part '{}', since it is no mixture; name none", name);
  fail(ErrorCode::not_found, "the mixture has no part '{}'; {}", name, suggest(name, names));
}

Job job_of_part(const Job& mixture, Index part) {
  Job job = mixture.mix[part].job;
  job.origin.part = mixture.mix[part].name;
  job.seed += mixture.seed;
  job.device = mixture.device;
  job.threads = mixture.threads;
  job.slice = mixture.slice;
  job.memory.host_bytes = mixture.memory.host_bytes;
  job.memory.device_bytes = mixture.memory.device_bytes;
  if (mixture.memory.slots) job.memory.slots = mixture.memory.slots;
  if (mixture.batch) job.batch = mixture.batch;
  if (mixture.patch.size) job.patch.size = mixture.patch.size;
  if (mixture.grid) {
    job.grid = mixture.grid;
    job.grid->like = from_any_folder(job.grid->like, mixture.origin);
  }
  if (mixture.disk.size_bytes > 0) {
    job.disk = mixture.disk;
    job.disk.folder = from_any_folder(job.disk.folder, mixture.origin);
  }
  return job;
}

const Split& split_of_mixture(const Job& mixture, std::string_view name) {
  std::vector<std::string> names;
  for (const MixedJob& part : mixture.mix) {
    for (const Split& split : part.job.splits) {
      if (name.empty() ? !is_held_out(split) : split.name == name) return split;
      if (std::find(names.begin(), names.end(), split.name) == names.end()) names.push_back(split.name);
    }
  }
  if (name.empty()) return mixture.mix[0].job.splits[0];
  fail(ErrorCode::not_found, "no part of the mixture has a split '{}'; {}", name, suggest(name, names));
}

}  // namespace gridstream
