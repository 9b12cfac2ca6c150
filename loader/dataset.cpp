#include "config/validate.hpp"
#include "core/fail.hpp"
#include "loader/dataset_impl.hpp"

namespace gridstream {

Dataset::Impl::Impl(Job job, Hooks hooks)
    : context(std::move(job), std::move(hooks)),
      plan(make_plan(context)),
      calibrator(context, plan),
      device_budget(std::make_shared<std::atomic<Index>>(context.job.memory.device_bytes.value_or(kHuge))) {
  context.start(plan.memory);
}

Dataset::Dataset(Job job, Hooks hooks)
    : impl_(share_in_this_process(std::make_unique<Impl>(std::move(job), std::move(hooks)))) {}

Stream Dataset::stream(std::string_view split, const StreamOptions& options) const {
  require_unforked();
  return open_stream(impl_, split.empty() ? 0 : find_split(impl_->context.job, split), options);
}

std::vector<ChannelStatistics> Dataset::statistics(std::string_view field) const {
  require_unforked();
  return impl_->calibrator.training_statistics(field.empty() ? 0 : find_field(impl_->context.job, field));
}

void Dataset::invert(const Batch& batch, std::string_view field, std::span<float> values) const {
  require_unforked();
  const Ring& ring = *batch.lease_->ring;
  if (ring.dataset_id != impl_->context.id)
    fail(ErrorCode::misuse, "invert: the batch is from another dataset; call invert on that one");
  if (std::ssize(values) != batch[field].cells()) {
    fail(ErrorCode::misuse, "invert: got {} values for the {} cells of field '{}'; pass an array of the field's shape",
         values.size(), batch[field].cells(), field);
  }
  const Index index = find_field(impl_->context.job, field);
  invert_field(impl_->context, impl_->plan.splits[ring.split], impl_->calibrator.of_split(ring.split).programs[index],
               batch.lease_->slot(), index, values);
}

std::string Dataset::describe() const { return describe_plan(impl_->context, impl_->plan); }

}  // namespace gridstream
