#include "loader/statistics/passes/reading/computed_pass.hpp"

#include <fmt/format.h>

#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "loader/fields/channels/values.hpp"
#include "loader/statistics/passes/reading/pass_values.hpp"
#include "loader/statistics/passes/reading/statistics_pass.hpp"
#include "loader/statistics/passes/tally.hpp"

namespace gridstream {
namespace {

std::vector<Index> steps_read_by(const PassInput& input) {
  if (!input.sample.empty()) return input.sample;
  std::vector<Index> steps;
  for (Index step = input.extent.steps.begin; step < input.extent.steps.end; ++step) {
    if (input.extent.has(step)) steps.push_back(step);
  }
  return steps;
}

}  // namespace

PassRequest computed_request(const PassInput& input, Index channel) {
  const Extent& extent = input.extent;
  Digest digest = extent.digest_of_times();
  digest.add(input.footprint->extent().digest_of_times().value());
  digest.add(std::as_bytes(std::span{input.program->ops[channel]})).add(std::as_bytes(std::span{input.weights}));
  for (const TimeOffset& lag : difference_lags(input.field())) digest.add(format_time_offset(lag));
  if (input.field().formula(channel).expression != nullptr) {  // Other times may differ where the first does not.
    for (const Derived& derived : input.field().spec->derived) digest.add(derived.name).add(derived.expression);
  }
  std::vector<float> cells(extent.columns);
  for (Index row = 0; row < extent.rows; ++row) {
    const MapWindow window{.series = extent.series,
                           .channel = channel,
                           .rows = Walk::over(extent.cells.y, {row, row + 1}),
                           .columns = {extent.cells.x, extent.columns}};
    compute_values(*input.footprint, window, input.series().timeline.times[extent.steps.begin], cells.data());
    digest.add(std::as_bytes(std::span{cells}));
  }
  return {.kind = "statistics",
          .describes = {{"channels", input.field().channel_name(channel)}, {"sources", digest.hex()}},
          .data_digest = digest.hex(),
          .channels = 1};
}

ChannelStatistics computed_statistics(Engine& engine, const PassInput& input, Index channel) {
  const std::vector<Index> steps = steps_read_by(input);
  const auto map_at = [&](Index step) {
    return Sweep::Tile{{step, step + 1}, {0, input.extent.rows}, {0, input.extent.columns}, {channel, channel + 1}};
  };
  // The first thread's strips are among the program's own memory, as in a sweep, unless they are a flat grid's long
  // row.
  constexpr Index kOwnBytes = 24 * kMiB;
  const Index each_bytes = ValueReader::size_bytes(input, map_at(steps[0]));
  const Index first_bytes = std::max<Index>(each_bytes - kOwnBytes, 0);
  const Index spare_bytes = engine.pool().spare_bytes() - first_bytes;
  const Index helpers = std::clamp<Index>(spare_bytes / each_bytes, 0, engine.threads() - 1);
  const auto memory = engine.pool().reserve(first_bytes + helpers * each_bytes);
  if (!memory && first_bytes > 0) {
    fail(ErrorCode::memory, "{}: the memory budget has no room for it; raise memory.host by {}", input.task,
         format_setting(2 * first_bytes));
  }

  std::vector<Moments> moments(steps.size());
  std::atomic<Index> cells_read = 0;
  const auto summarise_step = [&](Index i) {
    ValueReader{engine.pieces(), input, cells_read}.read(
        map_at(steps[i]), [&](const Sweep::Strip& strip) { add_strip(moments[i], strip, input); });
  };
  engine.run(fmt::format("{}: {}", input.task, input.field().channel_name(channel)), std::ssize(steps),
             memory ? 1 + helpers : 1, summarise_step);
  Tally tally{input};
  tally.add({channel, channel + 1}, moments);
  return tally.statistics()[channel];
}

}  // namespace gridstream
