#include "loader/sampling/sampler.hpp"

#include <cmath>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "loader/fields/sites.hpp"

namespace gridstream {
namespace {

enum EpochSeed : Index { kOrder, kSharedAnchors, kDraws };
enum SampleSeed : Index { kRow, kColumn, kAnchor, kWithin };

}  // namespace

Sampler::Sampler(const OpenedJob& opened, const Split& split, const View& view, PatchShape patch,
                 const Anchors& anchors)
    : anchors_(anchors.count()),
      days_(anchors.count_days()),
      seed_(Seed{opened.job().seed} / Digest{}.add(split.name).value()),
      is_held_out_(is_held_out(split)),
      begins_within_day_(anchors.day_of(ceil_div(anchors_, days_) - 1) != anchors.day_of(0)),
      split_name_(split.name) {
  const Job& job = opened.job();
  y_ = {.length = view.y.size(), .patch = patch.rows, .align = patch.align[0]};
  x_ = {.length = view.x.size(), .patch = patch.columns, .align = patch.align[1]};
  x_.lists_sites = has_sites_as_samples(opened);
  const Series& series = opened.grid_field().series;
  if (job.patch.wrap && !series.grid->is_global()) {
    fail_at(job.origin, "patch.wrap",
            fmt::format("the columns of {} do not go once round the globe; remove it", series.files[0]->shown));
  }
  x_.wraps = job.patch.wrap && view.is_global && x_.patch < x_.length;
  if (split.order == Split::Order::tiles) {
    place_tiles(opened, split);
  } else {
    place_strata(split);
  }
  if (samples() >= kHuge)
    fail_at(job.origin, key_of(split, "per_step"), "gives more than 2^58 samples in an epoch; lower it");
}

void Sampler::place_tiles(const OpenedJob& opened, const Split& split) {
  for (PatchAxis* axis : {&y_, &x_}) {
    axis->halo = axis->patch == axis->length ? 0 : split.halo;
    axis->core = axis->patch - 2 * axis->halo;
    if (axis->core < 1) {
      fail_at(
          opened.job().origin, key_of(split, "halo"),
          fmt::format("leaves nothing of a tile of {} cells; make it at most {}", axis->patch, (axis->patch - 1) / 2));
    }
    axis->parts = ceil_div(axis->length, axis->core);
  }
}

/// Strata of equal size, as near to the shape of the patch as the factors of their number allow.
void Sampler::place_strata(const Split& split) {
  const Index rows = ceil_div(y_.length, y_.patch);
  const Index columns = ceil_div(x_.length, x_.patch);
  const Index count = split.per_step.value_or(rows * columns);
  double best = std::numeric_limits<double>::infinity();
  for (Index factor = 1; factor * factor <= count; ++factor) {
    if (count % factor != 0) continue;
    for (const Index y_parts : {factor, count / factor}) {
      const double skew = ratio(y_parts, count / y_parts) / ratio(rows, columns);
      if (std::max(skew, 1 / skew) >= best) continue;
      best = std::max(skew, 1 / skew);
      y_.parts = y_parts;
      x_.parts = count / y_parts;
    }
  }
}

Sampler Sampler::with_shared_window(Index batch) const {
  if (y_.choices() == 1 && x_.choices() == 1) return *this;  // There is only one window.
  if (anchors_ < batch && !is_fixed()) {
    fail(ErrorCode::invalid_job,
         "patch.shared: a batch of {} at one window needs as many times, and split '{}' has {}; lower batch", batch,
         split_name_, anchors_);
  }
  Sampler shared = *this;
  shared.anchors_per_point_ = batch;
  return shared;
}

Triple Sampler::lattice() const {
  return {is_fixed() ? ceil_div(anchors_, anchors_per_point_) : anchors_ / anchors_per_point_, y_.parts, x_.parts};
}

OrderPlan Sampler::order_plan(const Shuffle& shuffle, Ranks ranks) const {
  const Index steps = std::clamp<Index>(shuffle.block[0] / anchors_per_point_, 1, lattice()[0]);
  Triple block{steps, y_.parts_in(shuffle.block[1]), x_.parts_in(shuffle.block[2])};
  if (shuffle.method == Shuffle::Method::local) block = {steps, y_.parts, x_.parts};
  return {
      shuffle.method,    block, shuffle.mix, ranks.count, std::max<Index>(ranks.batch / anchors_per_point_, 1), days_,
      begins_within_day_};
}

EpochOrder Sampler::order(const Shuffle& shuffle, Ranks ranks, Index epoch) const {
  // Scores of a validation that stops after some batches are comparable only if the order stays too.
  const bool keeps_order = is_held_out_ && !is_tiled();
  return {lattice(), order_plan(shuffle, ranks), seed_ / kOrder, keeps_order ? 0 : epoch};
}

Index Sampler::anchor_of(Index point, Index nth, Index epoch) const {
  if (anchors_per_point_ == 1) return point;
  const Index number = point * anchors_per_point_ + nth;
  if (is_fixed()) return std::min(number, anchors_ - 1);
  return Permutation{anchors_, seed_ / kSharedAnchors / epoch}(number);
}

Index Sampler::anchor_at(EpochOrder& order, Index epoch, Index position) const {
  return anchor_of(order(position / anchors_per_point_).at[0], position % anchors_per_point_, epoch);
}

Pick Sampler::pick(EpochOrder& order, Index epoch, Index position, const Weights* weights, WeightTable& table) const {
  const Visit visit = order(position / anchors_per_point_);
  const auto [time, row_part, column_part] = visit.at;
  const Seed seed = seed_ / kDraws / (is_fixed() ? 0 : epoch) / time / row_part / column_part;
  Pick pick{.anchor = anchor_of(time, position % anchors_per_point_, epoch),
            .row = y_.origin(row_part, (seed / kRow).below(y_.choices())),
            .column = x_.origin(column_part, (seed / kColumn).below(x_.choices())),
            .core = {0, 0, y_.patch, x_.patch},
            .probability = 1 / (static_cast<double>(anchors_) * static_cast<double>(y_.choices()) *
                                static_cast<double>(x_.choices())),
            .anchors_nearby = visit.anchors_nearby,
            .block = visit.block,
            .seed = seed / kWithin / (position % anchors_per_point_)};
  if (anchors_per_point_ > 1) {
    pick.padding = time * anchors_per_point_ + position % anchors_per_point_ >= anchors_;
    pick.anchors_nearby = is_fixed()
                              ? Range{time * anchors_per_point_, std::min((time + 1) * anchors_per_point_, anchors_)}
                              : Range{pick.anchor, pick.anchor + 1};
  }
  if (is_tiled()) {
    const Index row = row_part * y_.core;
    const Index column = column_part * x_.core;
    pick.core = {row - pick.row, column - pick.column, std::min(y_.core, y_.length - row),
                 std::min(x_.core, x_.length - column)};
    pick.column = floor_mod(pick.column, x_.length);
    pick.probability = 1 / (static_cast<double>(anchors_) * static_cast<double>(y_.parts * x_.parts));
  }
  if (weights != nullptr) {
    const auto within_part = [&](Index part, Index parts, SampleSeed draw) {
      return (static_cast<double>(part) + (seed / draw).unit()) / static_cast<double>(parts);
    };
    weights->draw({within_part(pick.anchor, anchors_, kAnchor), within_part(row_part, y_.parts, kRow),
                   within_part(column_part, x_.parts, kColumn)},
                  table, pick);
  }
  return pick;
}

}  // namespace gridstream
