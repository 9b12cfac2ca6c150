#include "loader/statistics/passes/reading/pass_values.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "config/values.hpp"
#include "core/threads/interruption.hpp"
#include "gpu/cpu/convert.hpp"
#include "loader/fields/channels/values.hpp"

namespace gridstream {
namespace {

/// Stays in the second-level cache between the stages that work on it.
constexpr Index kPlainStripCells = 16 * kKiB;
/// A strip of a sum, a difference or an expression goes through several chunks. If the pool cannot hold them all, each
/// strip decodes them again, so there should be few.
constexpr Index kReachingStripCells = kMiB;

TimeOffset offset_between(const TimeOffset& from, const TimeOffset& to, Index cadence) {
  if (amount_of(from) == 0) return to;
  if (amount_of(to) == 0 || is_in_steps(from) == is_in_steps(to))
    return with_amount(from, amount_of(to) - amount_of(from));
  const auto length = [&](const TimeOffset& offset) { return amount_of(offset) * (is_in_steps(offset) ? cadence : 1); };
  return std::chrono::microseconds{length(to) - length(from)};
}

bool any_has_op(const PassInput& input, Range channels, Op::Kind kind) {
  const auto ops = std::span{input.program->ops}.subspan(channels.begin, channels.size());
  return std::any_of(ops.begin(), ops.end(), [&](const std::vector<Op>& own) { return has_op(own, kind); });
}

/// Whether the input needs what a transform of this kind subtracts from one of some channels.
template <class Kind>
bool needs_subtrahend(const PassInput& input, Range channels) {
  if (!input.needs_subtrahends) return false;
  for (const Transform& transform : input.field().spec->transform) {
    for (Index channel = channels.begin; std::holds_alternative<Kind>(transform) && channel < channels.end; ++channel) {
      if (input.field().is_for(transform, channel)) return true;
    }
  }
  return false;
}

bool needs_baseline(const PassInput& input, Range channels) {
  return input.program->climatology && needs_subtrahend<Anomaly>(input, channels);
}

void drop_where_missing(std::span<float> cells, std::span<const float> subtrahends) {
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = std::isfinite(subtrahends[i]) ? cells[i] : missing_cell();
}

/// Of the expressions of some channels. 0 if none is derived.
Index most_inputs(const PassInput& input, Range channels) {
  Index most = 0;
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    if (const Derivation* derivation = input.field().derivation_of(channel))
      most = std::max({most, Index{1}, std::ssize(derivation->inputs)});
  }
  return most;
}

Index rows_in_strip(const PassInput& input, const Sweep::Tile& tile) {
  const bool reaches_further =
      !input.field().is_computed(tile.channels.begin) && reads_other_chunks(input, tile.channels);
  const Index cells =
      reaches_further ? kReachingStripCells / (1 + most_inputs(input, tile.channels)) : kPlainStripCells;
  return std::clamp<Index>(cells / tile.columns.size(), 1, tile.rows.size());
}

}  // namespace

std::vector<TimeOffset> difference_lags(const FieldData& field) {
  if (!field.reference) return {};
  std::map<TimeOffset, Index> counts;
  for (Index time = 0; time < field.times(); ++time) {
    const TimeOffset& base = field.offset_of(field.reference_of(time));
    ++counts[offset_between(field.offsets[time], base, field.series.timeline.cadence)];
  }
  Index common = counts.begin()->second;
  for (const auto& [lag, count] : counts) common = std::gcd(common, count);
  std::vector<TimeOffset> lags;
  for (const auto& [lag, count] : counts) lags.insert(lags.end(), count / common, lag);
  return lags;
}

bool has_difference(const PassInput& input, Range channels) {
  return any_has_op(input, channels, Op::Kind::difference) || needs_subtrahend<Difference>(input, channels);
}

bool reads_other_steps(const PassInput& input, Range channels) {
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    if (input.field().takes_sums(channel)) return true;
  }
  return has_difference(input, channels) || needs_baseline(input, channels);
}

bool reads_other_chunks(const PassInput& input, Range channels) {
  return reads_other_steps(input, channels) || most_inputs(input, channels) > 1;
}

bool steps_are_alike(const PassInput& input, Range variables) {
  const Variable& variable = input.series().variables[variables.begin];
  if (!variable.is_static || variables.size() > 1 || input.score_square || !input.sample.empty()) return false;
  if (variable.is_derived && !input.field().derivations[variables.begin]->is_static) return false;
  return !has_difference(input, variable.channels) && !any_has_op(input, variable.channels, Op::Kind::anomaly);
}

Index ValueReader::size_bytes(const PassInput& input, const Sweep::Tile& tile) {
  Index buffers = 1 + most_inputs(input, tile.channels);
  if (has_difference(input, tile.channels)) buffers += 2;
  if (any_has_op(input, tile.channels, Op::Kind::anomaly) || needs_baseline(input, tile.channels)) buffers += 1;
  return buffers * rows_in_strip(input, tile) * tile.columns.size() * Index{sizeof(float)};
}

ValueReader::ValueReader(PieceCache& pieces, const PassInput& input, std::atomic<Index>& cells_read)
    : pieces_(pieces), input_(input), cells_read_(cells_read), lags_(difference_lags(input.field())) {}

void ValueReader::apply(const MapWindow& window, std::span<const Op> ops, std::span<float> cells,
                        const float* reference) {
  const bool has_anomaly = has_op(ops, Op::Kind::anomaly);
  const bool masks = needs_baseline(input_, {window.channel, window.channel + 1});
  if (has_anomaly || masks) {
    baseline_.resize(cells.size());
    read_window(pieces_, input_.program->climatology->under(window), baseline_.data());
  }
  apply_ops(ops, cells, has_anomaly ? baseline_.data() : nullptr, reference);
  if (masks) drop_where_missing(cells, baseline_);
}

/// `ops` hold no difference. False if the split lacks a step of the window's sum.
bool ValueReader::load(const MapWindow& window, std::span<const Op> ops, std::vector<float>& cells) {
  const Footprint& footprint = *input_.footprint;
  if (footprint.field().takes_sums(window.channel) && !footprint.steps_under(window.step, window.channel)) return false;
  cells.resize(window.rows.count * window.columns.count);
  read_values(pieces_, footprint, window, input_.series().timeline.times[window.step], cells.data());
  apply(window, ops, cells, nullptr);
  return true;
}

/// False if the split lacks the step that lies `lag` from the window's.
bool ValueReader::load_reference(const MapWindow& window, const TimeOffset& lag, std::span<const Op> ops) {
  const auto base = input_.footprint->step_at(window.step, lag);
  if (!base) return false;
  MapWindow base_window = window;
  base_window.step = *base;
  return load(base_window, ops, reference_);
}

void ValueReader::read_strip(Sweep::Strip strip, Visitor visit) {
  const std::span<const Op> ops = input_.program->ops[strip.channel];
  const Index place = difference_place(ops.data(), std::ssize(ops));
  if (!load(strip.window, ops.first(place), cells_)) return;
  strip.cells = cells_;
  if (needs_subtrahend<Difference>(input_, {strip.channel, strip.channel + 1})) {
    // A step has one score, whichever of the field's times it serves, so a cell must have its reference at every lag.
    for (const TimeOffset& lag : lags_) {
      if (load_reference(strip.window, lag, ops)) drop_where_missing(cells_, reference_);
    }
  }
  if (place == std::ssize(ops)) return visit(strip);

  for (const TimeOffset& lag : lags_) {
    if (!load_reference(strip.window, lag, ops.first(place))) continue;
    difference_ = cells_;
    apply(strip.window, ops.subspan(place), difference_, reference_.data());
    strip.cells = difference_;
    visit(strip);
  }
}

void ValueReader::read(const Sweep::Tile& tile, Visitor visit) {
  const Extent& extent = input_.extent;
  const Index strip_rows = rows_in_strip(input_, tile);
  // The next tiles want the other steps of a chunk that a sum, a difference or an expression reaches into.
  const Range steps_to_keep = reads_other_chunks(input_, tile.channels) ? extent.steps : tile.steps;
  for_each_map(extent, tile, [&](MapWindow window) {
    window.steps_to_keep = {&steps_to_keep, 1};
    for (Index row = tile.rows.begin; row < tile.rows.end; row += strip_rows) {
      Interruptible::poll();
      const Range rows{row, std::min(row + strip_rows, tile.rows.end)};
      window.rows = Walk::over(extent.cells.y, rows);
      read_strip({window.step, window.channel, rows, tile.columns, window, {}}, visit);
      cells_read_ += rows.size() * tile.columns.size();
    }
  });
}

void ValueReader::announce(PieceCache& pieces, const PassInput& input, const Sweep::Tile& tile, Needs& needs) {
  const Footprint& footprint = *input.footprint;
  const auto add = [&](const MapWindow& window) {
    if (footprint.field().takes_sums(window.channel) && !footprint.steps_under(window.step, window.channel)) return;
    for_each_stored_window(footprint, window,
                           [&](const MapWindow& stored) { gridstream::announce(pieces, stored, needs); });
    const Range channel{window.channel, window.channel + 1};
    if (any_has_op(input, channel, Op::Kind::anomaly) || needs_baseline(input, channel))
      gridstream::announce(pieces, input.program->climatology->under(window), needs);
  };
  const auto lags = has_difference(input, tile.channels) ? difference_lags(input.field()) : std::vector<TimeOffset>{};
  for_each_map(input.extent, tile, [&](const MapWindow& window) {
    add(window);
    MapWindow base = window;
    for (const TimeOffset& lag : lags) {
      base.step = footprint.step_at(window.step, lag).value_or(window.step);
      add(base);
    }
  });
}

}  // namespace gridstream
