#include "loader/mixture/mixture.hpp"

#include <algorithm>

#include "config/mixture.hpp"
#include "config/validate.hpp"
#include "loader/mixture/in_part.hpp"
#include "loader/mixture/mixed_stream.hpp"
#include "loader/mixture/open_parts.hpp"
#include "loader/mixture/turns.hpp"
#include "loader/read/workers.hpp"

namespace gridstream {
namespace {

bool has_split(const Job& job, const std::string& name) {
  return std::any_of(job.splits.begin(), job.splits.end(), [&](const Split& split) { return split.name == name; });
}

SplitReport describe_mixed_split(const Job& mixture, const std::vector<PartReport>& parts, const Split& split) {
  SplitReport report{.name = split.name, .is_held_out = is_held_out(split)};
  std::vector<double> weights;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const MixedJob& part = mixture.mix[i];
    if (!has_split(part.job, split.name)) continue;
    const SplitReport& own = parts[i].plan.splits[find_split(part.job, split.name)];
    if (!own.refusal.empty()) report.refusal = about_part(part.name, own.refusal);
    report.batches_per_epoch += own.batches_per_epoch;
    report.batches_of_parts.push_back({part.name, own.batches_per_epoch});
    weights.push_back(part.weight);
  }
  if (report.is_held_out) return report;
  Turns turns{weights};
  turns.advance(report.batches_per_epoch);
  for (std::size_t i = 0; i < weights.size(); ++i) report.batches_of_parts[i].batches = turns.counts()[i];
  return report;
}

}  // namespace

Dataset::Mixture::Mixture(Job job, const Hooks& hooks) : job_(validated(std::move(job))) {
  for (std::unique_ptr<DatasetFiles>& files : open_parts(job_, hooks)) {
    auto part = in_part(job_.mix[parts_.size()].name, [&] { return std::make_unique<Impl>(std::move(files)); });
    parts_.push_back(Dataset{share_in_this_process(std::move(part))});
  }
}

Stream Dataset::Mixture::stream(std::string_view split_name, const StreamOptions& options) const {
  const Split& split = split_of_mixture(job_, split_name);
  std::vector<PartStream> streams;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const MixedJob& part = job_.mix[i];
    if (!has_split(part.job, split.name)) continue;
    streams.push_back(
        {part.name, part.weight, in_part(part.name, [&] { return parts_[i].stream(split.name, options); })});
  }
  return mix_streams(std::move(streams), is_held_out(split), options.world);
}

PlanReport Dataset::Mixture::describe(Index world) const {
  PlanReport report{.memory = {.budget_bytes = job_.memory.host_bytes}};
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    report.mix.push_back({job_.mix[i].name, job_.mix[i].weight, parts_[i].describe(world)});
    report.memory.least_budget_bytes += report.mix[i].plan.memory.least_budget_bytes;
  }
  report.device = report.mix[0].plan.device;
  report.threads = report.mix[0].plan.threads;
  for (const MixedJob& part : job_.mix) {
    for (const Split& split : part.job.splits) {
      if (std::ranges::count(report.splits, split.name, &SplitReport::name) == 0)
        report.splits.push_back(describe_mixed_split(job_, report.mix, split));
    }
  }
  return report;
}

}  // namespace gridstream
