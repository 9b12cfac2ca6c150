#include "config/mixture.hpp"
#include "config/validate.hpp"
#include "core/fail.hpp"
#include "loader/cache/revisions.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/mixture/mixture.hpp"
#include "loader/read/extent_sources.hpp"
#include "loader/report/plan_report.hpp"
#include "loader/sampling/order/schedule.hpp"
#include "loader/stream/open_stream.hpp"

namespace gridstream {

Dataset::Impl::Impl(std::unique_ptr<DatasetFiles> files)
    : files_(std::move(files)),
      plan_(make_plan(opened_, reporter_)),
      engine_(plan_.memory, threads_for(opened_.job()), reporter_, disk_pool_for(opened_.job())),
      calibrator_(opened_, plan_, engine_),
      device_budget_(std::make_shared<Room>(opened_.job().memory.device_bytes.value_or(kHuge))) {
  for (const FieldData& field : opened_.fields()) watch_stores(field.series);
  cache::require_unrevised(opened_, reporter_);
}

SampleMaps Dataset::Impl::sample_maps(Index split, Index field) {
  require_unforked();
  return {engine_.pieces(), values_plan().splits[split], field, calibrator_.of_split(split).programs[field]};
}

Dataset::Dataset(Job job, Hooks hooks) {
  if (job.mix.empty()) {
    auto files = std::make_unique<DatasetFiles>(std::move(job), std::move(hooks));
    impl_.opened = share_in_this_process(std::make_unique<Impl>(std::move(files)));
  } else {
    mixture_ = std::make_shared<const Mixture>(std::move(job), hooks);
  }
}

const std::shared_ptr<Dataset::Impl>& Dataset::OneJob::shared() const {
  if (opened) return opened;
  fail(ErrorCode::misuse, "each part of a mixture has its own grid, channels and statistics; ask this of part(NAME)");
}

std::vector<std::string> Dataset::parts() const {
  std::vector<std::string> names;
  if (!mixture_) return names;
  for (const MixedJob& one : mixture_->job().mix) names.push_back(one.name);
  return names;
}

Dataset Dataset::part(std::string_view name) const {
  const Index number = find_part(mixture_ ? mixture_->job() : impl_->opened().job(), name);
  return mixture_->parts()[number];
}

Stream Dataset::stream(std::string_view split, const StreamOptions& options) const {
  require_unforked();
  if (mixture_) return mixture_->stream(split, options);
  const Index number = split_or_default(impl_->opened_.job(), split);
  return open_stream(impl_->stream_sources(impl_.shared(), impl_->plan_), number, options);
}

std::vector<ChannelStatistics> Dataset::statistics(std::string_view field) const {
  require_unforked();
  return impl_->calibrator_.training_statistics(impl_->opened_.field_or_default(field));
}

PlanReport Dataset::describe(std::int64_t world) const {
  if (world < 1 || world > kMostRanks)
    fail(ErrorCode::invalid_job, "there is no world of {} ranks; give at least 1", world);
  if (mixture_) return mixture_->describe(world);
  return describe_plan(impl_->opened_, impl_->plan_, impl_->engine_, impl_->calibrator_.forecast(), world);
}

}  // namespace gridstream
