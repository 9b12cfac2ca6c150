#include "loader/sampling/sampler.hpp"

#include <cmath>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"
#include "loader/sampling/weights.hpp"

namespace gridstream {
namespace {

constexpr Index kDefaultPatch = 128;

enum Label : Index { kOrder, kBundles, kDraws };
enum Draw : Index { kRow, kColumn, kAnchor, kWithin };

Index patch_length(const Patch& patch, int axis, Index length) {
  if (!patch.size) return std::min(kDefaultPatch, length);
  return (*patch.size)[axis] == Patch::kFull ? length : (*patch.size)[axis];
}

}  // namespace

Index PatchAxis::origin(Index part, Index draw) const {
  if (core == 0) return mul_add_div(part, origins(), draw, parts);
  return wraps ? part * core - halo : std::clamp<Index>(part * core - halo, 0, length - patch);
}

Range PatchAxis::reach(Range some_parts) const {
  const Index begin = origin(some_parts.begin, 0);
  return {begin, std::min(origin(some_parts.end - 1, origins() - 1) + patch, begin + length)};
}

Index PatchAxis::parts_in(Index cells) const {
  return std::clamp<Index>(mul_add_div(cells, parts, length - 1, length), 1, parts);
}
Index PatchAxis::cells_in(Index some_parts) const {
  return std::max<Index>(mul_add_div(some_parts, length, 0, parts), 1);
}

Sampler::Sampler(const Context& context, const Split& split, const View& view, Index anchors)
    : anchors_(anchors), seed_(Seed{context.job.seed} / Digest{}.add(split.name).value()), split_name_(split.name) {
  const Job& job = context.job;
  y_ = {view.y.size(), patch_length(job.patch, 0, view.y.size())};
  x_ = {view.x.size(), patch_length(job.patch, 1, view.x.size())};
  const Series& series = context.anchor_field().series;
  if (y_.patch > y_.length || x_.patch > x_.length) {
    const bool whole = y_.length == series.grid->y.size() && x_.length == series.grid->x.size();
    fail_at(job.origin, "patch.size",
            fmt::format(
                "a patch of {} x {} is larger than the {} x {} cells of {}{}; ask for at most --patch {}x{}, or full",
                y_.patch, x_.patch, y_.length, x_.length,
                whole ? "the grid of " : fmt::format("the region of split '{}' in ", split.name),
                series.files[0]->shown, std::min(y_.patch, y_.length), std::min(x_.patch, x_.length)));
  }
  if (job.patch.wrap && !series.grid->is_global()) {
    fail_at(job.origin, "patch.wrap",
            fmt::format("the columns of {} do not go once round the globe; remove it", series.files[0]->shown));
  }
  x_.wraps = job.patch.wrap && view.is_global && x_.patch < x_.length;
  if (split.order == Split::Order::tiles) {
    place_tiles(context, split);
  } else {
    place_strata(split);
  }
  if (samples() >= kHuge)
    fail_at(job.origin, key_of(split, "per_step"), "gives more than 2^58 samples in an epoch; lower it");
}

void Sampler::place_tiles(const Context& context, const Split& split) {
  for (PatchAxis* axis : {&y_, &x_}) {
    axis->halo = axis->patch == axis->length ? 0 : split.halo;
    axis->core = axis->patch - 2 * axis->halo;
    if (axis->core < 1) {
      fail_at(
          context.job.origin, key_of(split, "halo"),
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

void Sampler::share_window(Index batch) {
  if (y_.origins() == 1 && x_.origins() == 1) return;  // There is only one window.
  if (anchors_ < batch && !is_tiled()) {
    fail(ErrorCode::invalid_job,
         "patch.shared: a batch of {} at one window needs as many times, and split '{}' has {}; lower batch", batch,
         split_name_, anchors_);
  }
  bundle_ = batch;
}

Triple Sampler::lattice() const {
  return {is_tiled() ? ceil_div(anchors_, bundle_) : anchors_ / bundle_, y_.parts, x_.parts};
}

OrderPlan Sampler::order_plan(const Shuffle& shuffle) const {
  const Index steps = std::clamp<Index>(shuffle.block[0] / bundle_, 1, lattice()[0]);
  return {shuffle.method, {steps, y_.parts_in(shuffle.block[1]), x_.parts_in(shuffle.block[2])}, shuffle.mix};
}

EpochOrder Sampler::order(const Shuffle& shuffle, Index epoch) const {
  return {lattice(), order_plan(shuffle), seed_ / kOrder / epoch};
}

Pick Sampler::pick(EpochOrder& order, Index epoch, Index position, const Weights* weights, WeightTable& table) const {
  const Visit visit = order(position / bundle_);
  const auto [time, row_part, column_part] = visit.at;
  // Tiles are the same in every epoch, and so are the points taken from them.
  const Seed seed = seed_ / kDraws / (is_tiled() ? 0 : epoch) / time / row_part / column_part;
  Pick pick{.anchor = time,
            .row = y_.origin(row_part, (seed / kRow).below(y_.origins())),
            .column = x_.origin(column_part, (seed / kColumn).below(x_.origins())),
            .core = {0, 0, y_.patch, x_.patch},
            .probability = 1 / (static_cast<double>(anchors_) * static_cast<double>(y_.origins()) *
                                static_cast<double>(x_.origins())),
            .anchors_nearby = visit.anchors_nearby,
            .seed = seed / kWithin / (position % bundle_)};
  if (bundle_ > 1) {
    pick.anchor = time * bundle_ + position % bundle_;
    pick.padding = pick.anchor >= anchors_;
    pick.anchor =
        is_tiled() ? std::min(pick.anchor, anchors_ - 1) : Permutation{anchors_, seed_ / kBundles / epoch}(pick.anchor);
    pick.anchors_nearby = is_tiled() ? Range{time * bundle_, std::min((time + 1) * bundle_, anchors_)}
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
    const auto spread = [&](Index part, Index parts, Draw draw) {
      return (static_cast<double>(part) + (seed / draw).unit()) / static_cast<double>(parts);
    };
    weights->draw({spread(pick.anchor, anchors_, kAnchor), spread(row_part, y_.parts, kRow),
                   spread(column_part, x_.parts, kColumn)},
                  table, pick);
  }
  return pick;
}

}  // namespace gridstream
