#include "loader/statistics/passes/passes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/threads/interruption.hpp"
#include "loader/statistics/passes/reading/climatology_pass.hpp"
#include "loader/statistics/passes/reading/computed_pass.hpp"
#include "loader/statistics/passes/reuse/cache_summaries.hpp"
#include "loader/statistics/passes/shared_pass.hpp"

namespace gridstream {
namespace {

using Lookup = Version1Results::Lookup;

std::optional<PassResult> saved_statistics(const PassInput& input, const PassRequest& request,
                                           const Version1Results& version_1, Lookup look_up) {
  if (auto saved = look_up(request)) return saved;
  return version_1.statistics(input, look_up);
}

/// A cache's summaries are of all its plain values.
bool summaries_could_serve(const PassInput& input) {
  return input.transforms == 0 && input.weights.empty() && input.is_plain();
}

ChannelStatistics stand_in() { return {.count = 1, .std = 1, .max = 1}; }

PassInput one_variable_of(PassInput input, Index variable) {
  input.variables = {variable};
  return input;
}

/// A piece for each variable, without an array where that is not saved. One saved piece may hold all variables.
std::vector<Climatology::Piece> saved_pieces(const PassInput& input, Anomaly::Period period,
                                             const Version1Results& version_1, Lookup look_up) {
  const Series& series = input.series();
  if (const auto saved = version_1.climatology(input, period, look_up))
    return {{{0, std::ssize(series.channels)}, saved->array}};
  std::vector<Climatology::Piece> pieces;
  for (const Index variable : input.variables) {
    const auto saved = look_up(climatology_request(one_variable_of(input, variable), period));
    pieces.push_back({series.variables[variable].channels, saved ? saved->array : nullptr, saved && saved->stamp});
  }
  return pieces;
}

/// The input, cut down to the variables whose pieces lack their arrays.
PassInput still_to_average(PassInput input, std::span<const Climatology::Piece> pieces) {
  input.variables.clear();
  for (const Climatology::Piece& piece : pieces) {
    if (!piece.array) input.variables.push_back(input.series().channels[piece.channels.begin].variable);
  }
  return input;
}

std::shared_ptr<const Climatology> join_pieces(const PassInput& input, Anomaly::Period period,
                                               std::vector<Climatology::Piece> pieces) {
  std::vector<std::string> digests(input.series().variables.size());
  for (const Index variable : input.variables) {
    const PassInput one = one_variable_of(input, variable);
    const PassRequest request = climatology_request(one, period);
    const auto piece = std::find_if(pieces.begin(), pieces.end(), [&](const Climatology::Piece& own) {
      return own.channels.overlaps(input.series().variables[variable].channels);
    });
    // What an earlier release made after its own climatology is saved under the data's digest.
    digests[variable] = request.stem() + (piece->is_stamped ? piece->array->digest() : request.data_digest);
  }
  return std::make_shared<const Climatology>(input.series(), Periods{input.extent, period}, std::move(pieces),
                                             std::move(digests));
}

}  // namespace

std::optional<PassResult> PassRunner::from_summaries(const PassInput& input, const PassRequest& request) {
  StatisticsStore& store = store_.of(input.series());
  if (!summaries_could_serve(input) || !has_summaries(input.extent, input.score_square)) return std::nullopt;
  return store.make(request, [&](const File* array) {
    std::optional<ScoreOutput> scores;
    if (array != nullptr) scores.emplace(ScoreOutput{*array, *input.score_square});
    if (auto known = statistics_from_summaries(engine_.reporter(), input.extent, scores ? &*scores : nullptr))
      return std::move(*known);
    return SharedPass{engine_, store, input}.collect(array);
  });
}

PassResult PassRunner::statistics(const PassInput& input) {
  StatisticsStore& store = store_.of(input.series());
  const Interruptible by_user{[this] { engine_.reporter().poll(); }};
  const PassRequest request = statistics_request(input);
  if (auto saved = saved_statistics(input, request, version_1_, [&](const PassRequest& r) { return store.find(r); }))
    return std::move(*saved);
  store.prepare(input.task, 2 * request.array_bytes);  // Scores lie in the parts, and in the whole.
  if (auto summarised = from_summaries(input, request)) return std::move(*summarised);

  announce(cost_of_missing_parts(input, store, engine_.reporter()), engine_.threads(), engine_.reporter());
  SharedPass pass{engine_, store, input};
  pass.contribute();
  return store.make(request, [&](const File* array) { return pass.collect(array); });
}

ChannelStatistics PassRunner::of_computed(const PassInput& input, Index channel) {
  StatisticsStore& store = store_.of(input.series());
  const PassRequest request = computed_request(input, channel);
  if (const auto saved = store.find(request)) return saved->channels[0];
  store.prepare(input.task, 0);
  const auto compute = [&](const File* /*array*/) { return std::vector{computed_statistics(engine_, input, channel)}; };
  return store.make(request, compute).channels[0];
}

std::shared_ptr<const Climatology> PassRunner::climatology(const PassInput& input, Anomaly::Period period) {
  const Interruptible by_user{[this] { engine_.reporter().poll(); }};
  return join_pieces(input, period, make_pieces(input, period));
}

std::vector<Climatology::Piece> PassRunner::make_pieces(const PassInput& input, Anomaly::Period period) {
  StatisticsStore& store = store_.of(input.series());
  auto pieces =
      saved_pieces(input, period, version_1_, [&](const PassRequest& request) { return store.find(request); });
  const PassInput missing = still_to_average(input, pieces);
  if (missing.variables.empty()) return pieces;

  const Periods periods{input.extent, period};
  Index scratch_bytes = 0;
  for (const Index variable : missing.variables) {
    const PassInput one = one_variable_of(input, variable);
    scratch_bytes = std::max(scratch_bytes, ClimatologyPass{engine_, one, periods}.scratch_bytes());
  }
  store.prepare(input.task, climatology_request(missing, period).array_bytes + scratch_bytes);
  announce(cost_of_reading(missing), engine_.threads(), engine_.reporter());

  // Each process takes the next variable that no other has.
  const auto try_to_make = [&](Climatology::Piece& piece) {
    const Index variable = input.series().channels[piece.channels.begin].variable;
    PassInput one = one_variable_of(input, variable);
    one.task = fmt::format("{}: {}", input.task, input.series().variables[variable].name);
    const auto made = store.try_to_make(climatology_request(one, period), [&](const File* array) {
      ClimatologyPass{engine_, one, periods}.run(*array, store.folder());
      return std::vector<ChannelStatistics>{};
    });
    if (made) piece = {piece.channels, made->array, made->stamp.has_value()};
  };
  for (const Stopwatch waited;; wait_for_others(waited, engine_.reporter())) {
    for (Climatology::Piece& piece : pieces) {
      if (!piece.array) try_to_make(piece);
    }
    if (still_to_average(input, pieces).variables.empty()) return pieces;
  }
}

PassResult PassForecaster::statistics(const PassInput& input) {
  const StatisticsStore& store = store_.of(input.series());
  const Interruptible by_user{[this] { reporter_.poll(); }};
  const PassRequest request = statistics_request(input);
  if (auto saved = saved_statistics(input, request, version_1_, [&](const PassRequest& r) { return store.peek(r); }))
    return std::move(*saved);
  const bool is_summarised = summaries_could_serve(input) && has_summaries(input.extent, input.score_square);
  if (!is_summarised && counted_.insert(request.stem()).second) {
    costs_.push_back(cost_of_missing_parts(input, store, reporter_));
    costs_.back().disk_bytes = 2 * request.array_bytes;
  }
  return {.channels = std::vector<ChannelStatistics>(request.channels, stand_in())};
}

ChannelStatistics PassForecaster::of_computed(const PassInput& /*input*/, Index /*channel*/) { return stand_in(); }

std::shared_ptr<const Climatology> PassForecaster::climatology(const PassInput& input, Anomaly::Period period) {
  const StatisticsStore& store = store_.of(input.series());
  const Interruptible by_user{[this] { reporter_.poll(); }};
  auto pieces =
      saved_pieces(input, period, version_1_, [&](const PassRequest& request) { return store.peek(request); });
  const PassInput missing = still_to_average(input, pieces);
  if (missing.variables.empty()) return join_pieces(input, period, std::move(pieces));
  const PassRequest request = climatology_request(missing, period);
  if (counted_.insert(request.stem()).second) {
    costs_.push_back(cost_of_reading(missing));
    costs_.back().disk_bytes = request.array_bytes;
  }
  return nullptr;
}

}  // namespace gridstream
