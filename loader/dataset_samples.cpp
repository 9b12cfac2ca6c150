// The parts of Dataset that work on given samples.

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/find_key.hpp"
#include "loader/sampling/keys.hpp"
#include "loader/stream/open_stream.hpp"
#include "loader/stream/values/field_values.hpp"

namespace gridstream {
namespace {

/// Returns what `attempt` gives for the named split, or else for the first that has what it looks for.
template <class Attempt>
auto in_first_split(const Job& job, std::string_view split, Attempt attempt) {
  if (!split.empty()) return attempt(find_split(job, split));
  std::exception_ptr first_error;
  for (Index number = 0; number < std::ssize(job.splits); ++number) {
    try {
      return attempt(number);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      if (!first_error) first_error = std::current_exception();
    }
  }
  std::rethrow_exception(first_error);
}

struct GivenSamples {
  Index split;
  std::vector<Pick> picks;
};

GivenSamples pick_given(const Dataset::Impl& dataset, std::span<const Key> keys, std::string_view split) {
  if (keys.empty()) fail(ErrorCode::misuse, "the list of keys is empty; give at least one");
  const Job& job = dataset.opened().job();
  return in_first_split(job, split, [&](Index number) {
    GivenSamples given{number};
    given.picks.reserve(keys.size());
    for (const Key& key : keys) {
      Pick& pick = given.picks.emplace_back(pick_at(dataset.plan().splits[number], key));
      pick.probability = ratio(1, std::ssize(keys));
      pick.seed = Seed{job.seed} / key.step / key.row / key.column;
    }
    return given;
  });
}

}  // namespace

Key Dataset::key(const KeyQuery& query, std::string_view split) const {
  require_unforked();
  return in_first_split(impl_->opened_.job(), split, [&](Index number) {
    return find_key(impl_->opened_, impl_->plan_.splits[number], impl_->engine_, query);
  });
}

Stream Dataset::stream_of(std::span<const Key> keys, std::string_view split, const StreamOptions& options) const {
  require_unforked();
  GivenSamples given = pick_given(*impl_, keys, split);
  struct Owner {
    std::shared_ptr<Impl> dataset;
    Plan plan;
  };
  const auto owner = std::make_shared<const Owner>(
      Owner{impl_, plan_given_samples(impl_->plan_, given.split, std::move(given.picks), impl_->plan_.batch)});
  return open_stream(impl_->stream_sources(owner, owner->plan), given.split, options);
}

Batch Dataset::batch(std::span<const Key> keys, std::string_view split) const {
  require_unforked();
  GivenSamples given = pick_given(*impl_, keys, split);
  Plan plan = plan_given_samples(impl_->plan_, given.split, std::move(given.picks), std::ssize(keys));
  plan.slots = 1;
  // The batch keeps its ring, which needs neither the stream nor the plan.
  return open_stream(impl_->stream_sources(impl_, plan), given.split, {}).next().value();
}

void Dataset::invert(const Batch& batch, std::string_view field, std::span<float> values) const {
  if (PickedSamples::dataset_of(batch) != impl_->opened_.id())
    fail(ErrorCode::misuse, "invert: the batch is from another dataset; call invert on that one");
  invert(batch.sample_set(), field, values);
}

void Dataset::invert(const SampleSet& samples, std::string_view field, std::span<float> values,
                     const ValueOptions& options) const {
  require_unforked();
  const PickedSamples picked{impl_->plan_, samples};
  const SampleMaps maps = impl_->sample_maps(picked.split, find_field(impl_->opened_.job(), field));
  FieldValues{maps, picked, options}.invert(impl_->engine_, values);
}

void Dataset::transform(const SampleSet& samples, std::string_view field, std::span<float> values,
                        const ValueOptions& options) const {
  require_unforked();
  const PickedSamples picked{impl_->plan_, samples};
  const SampleMaps maps = impl_->sample_maps(picked.split, find_field(impl_->opened_.job(), field));
  FieldValues{maps, picked, options}.transform(impl_->engine_, values);
}

std::vector<std::uint8_t> Dataset::core_mask(const SampleSet& samples, std::string_view field) const {
  const PickedSamples picked{impl_->plan_, samples};
  return core_mask_of(picked, impl_->plan_.splits[picked.split], find_field(impl_->opened_.job(), field));
}

}  // namespace gridstream
