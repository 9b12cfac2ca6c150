// The parts of Dataset that work on given samples.

#include <deque>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/find_key.hpp"
#include "loader/sampling/keys.hpp"
#include "loader/sampling/planner/given_reads.hpp"
#include "loader/stream/open_stream.hpp"
#include "loader/stream/values/field_values.hpp"
#include "loader/stream/values/put_back.hpp"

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

/// A long list of given samples takes its memory from the budget. A short one is among the program's own.
std::optional<Reservation> reserve_for_keys(Engine& engine, Index keys) {
  const Index size_bytes = saturating_mul(keys, sizeof(Pick));
  if (size_bytes <= kMiB) return std::nullopt;
  std::optional<Reservation> memory = engine.pool().reserve(size_bytes);
  if (!memory) {
    fail(ErrorCode::memory, "the memory budget has no room for a list of {}; raise memory.host by {}",
         count_of(keys, "key"), format_setting(size_bytes));
  }
  return memory;
}

/// What it takes to work on a model's values for one field of some samples.
struct FieldOfSamples {
  FieldOfSamples(Dataset::Impl& dataset, const SampleSet& samples, std::string_view field)
      : engine(dataset.engine()),
        picked(dataset.plan(), samples),
        maps(dataset.sample_maps(picked.split, find_field(dataset.opened().job(), field))) {}

  Engine& engine;
  PickedSamples picked;
  SampleMaps maps;
};

/// What went wrong with one query, to follow the name of its row.
std::string cause_in(const Error& error) {
  constexpr std::string_view kPlace = "key: ";
  const std::string_view message = error.what();
  return std::string{message.substr(message.starts_with(kPlace) ? kPlace.size() : 0)};
}

[[noreturn]] void fail_rows(std::vector<Index> rows, Index all, const std::string& first_cause) {
  constexpr Index kRowsNamed = 20;
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const Index row : rows) names.push_back(std::to_string(row));
  const std::string message = fmt::format(
      "key: the data has no sample for {} of {}, which you may drop: {} {}. In row {}, {}", rows.size(),
      count_of(all, "row"), rows.size() == 1 ? "row" : "rows", abridge(names, kRowsNamed), rows[0], first_cause);
  throw KeysNotFound{message, std::move(rows)};
}

}  // namespace

KeysNotFound::KeysNotFound(std::string_view message, std::vector<std::int64_t> rows)
    : Error(ErrorCode::not_found, message), rows_(std::make_shared<const std::vector<std::int64_t>>(std::move(rows))) {}

Key Dataset::key(const KeyQuery& query, std::string_view split) const {
  require_unforked();
  return in_first_split(impl_->opened_.job(), split, [&](Index number) {
    return KeyFinder{impl_->opened_, impl_->plan_.splits[number], impl_->engine_}.find(query);
  });
}

std::vector<Key> Dataset::keys(std::span<const KeyQuery> queries, std::string_view split) const {
  constexpr Index kRowsBetweenPolls = 256;
  require_unforked();
  const Job& job = impl_->opened_.job();
  if (!split.empty()) find_split(job, split);  // Its absence is no row's fault.
  std::deque<KeyFinder> finders;
  for (const SplitPlan& each : impl_->plan_.splits) finders.emplace_back(impl_->opened_, each, impl_->engine_);
  std::vector<Key> found;
  std::vector<Index> lacking;
  std::string first_cause;
  for (Index row = 0; row < std::ssize(queries); ++row) {
    if (row % kRowsBetweenPolls == 0) impl_->reporter_.poll();
    try {
      found.push_back(in_first_split(job, split, [&](Index number) { return finders[number].find(queries[row]); }));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::misuse) fail(ErrorCode::misuse, "key: row {}: {}", row, cause_in(error));
      if (error.code() != ErrorCode::not_found) throw;
      if (lacking.empty()) first_cause = cause_in(error);
      lacking.push_back(row);
    }
  }
  if (!lacking.empty()) fail_rows(std::move(lacking), std::ssize(queries), first_cause);
  return found;
}

Stream Dataset::stream_of(std::span<const Key> keys, std::string_view split, const StreamOptions& options) const {
  require_unforked();
  struct Owner {
    std::shared_ptr<Impl> dataset;
    std::optional<Reservation> memory;
    Plan plan;
  };
  const auto owner = std::make_shared<Owner>(Owner{impl_.shared(), reserve_for_keys(impl_->engine_, std::ssize(keys))});
  GivenSamples given = pick_given(*impl_, keys, split);
  owner->plan = plan_given_samples(impl_->plan_, given.split, std::move(given.picks), impl_->plan_.batch);
  plan_reads_of_given(owner->plan, given.split);
  if (options.shuffle_keys)
    owner->plan.splits[given.split].given_order = Seed{impl_->opened_.job().seed} / Digest{}.add("keys").value();
  return open_stream(impl_->stream_sources(owner, owner->plan), given.split, options);
}

Batch Dataset::batch(std::span<const Key> keys, std::string_view split) const {
  require_unforked();
  GivenSamples given = pick_given(*impl_, keys, split);
  Plan plan = plan_given_samples(impl_->plan_, given.split, std::move(given.picks), std::ssize(keys));
  plan.slots = 1;
  plan.splits[given.split].augments = false;
  // The batch keeps its ring, which needs neither the stream nor the plan.
  return open_stream(impl_->stream_sources(impl_.shared(), plan), given.split, {}).next().value();
}

void Dataset::invert(const SampleSet& samples, std::string_view field, std::span<float> values,
                     const ValueOptions& options) const {
  const FieldOfSamples given{Impl::of(*this, samples), samples, field};
  FieldValues{given.maps, given.picked, options}.invert(given.engine, values);
}

void Dataset::transform(const SampleSet& samples, std::string_view field, std::span<float> values,
                        const ValueOptions& options) const {
  const FieldOfSamples given{Impl::of(*this, samples), samples, field};
  FieldValues{given.maps, given.picked, options}.transform(given.engine, values);
}

void Dataset::put_back(const SampleSet& samples, std::string_view field, std::span<float> values,
                       const ValueOptions& options) const {
  const FieldOfSamples given{Impl::of(*this, samples), samples, field};
  put_values_back(given.maps, given.picked, options, values);
}

std::vector<std::uint8_t> Dataset::core_mask(const SampleSet& samples, std::string_view field) const {
  const Impl& own = Impl::of(*this, samples);
  const PickedSamples picked{own.plan_, samples};
  return core_mask_of(picked, own.values_plan().splits[picked.split], find_field(own.opened_.job(), field));
}

}  // namespace gridstream
