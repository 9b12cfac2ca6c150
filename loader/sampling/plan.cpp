#include "loader/sampling/plan.hpp"

#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "gpu/device.hpp"
#include "loader/fields/channels/sum_choice.hpp"
#include "loader/fields/points.hpp"
#include "loader/sampling/overlap.hpp"
#include "loader/sampling/patches/augment.hpp"
#include "loader/sampling/patches/points_apart.hpp"
#include "loader/sampling/planner/resident_sites.hpp"
#include "loader/sampling/planner/split_shuffle.hpp"
#include "loader/sampling/weighting/area_weights.hpp"

namespace gridstream {
namespace {

/// What the host keeps for each field of a sample: the heads of two short lists, with malloc's overhead.
constexpr Index kListBytes = 64;
/// And for each of its times: the step, its date, and a range of steps to keep.
constexpr Index kBytesPerTime = sizeof(Index) + sizeof(Time) + sizeof(Range);
/// An anchor's step, and its running weight.
constexpr Index kBytesPerAnchor = sizeof(std::int32_t) + sizeof(double);
constexpr Index kCoordinateBytes = sizeof(double);
constexpr Index kPointBytes = sizeof(Point);
constexpr Index kPositionBytes = sizeof(std::uint32_t);

void lay_out(SplitPlan& split, Index batch) {
  split.fields.clear();
  Index per_sample = sizeof(Sample) + sizeof(Pick);
  for (const Footprint& footprint : split.footprints) {
    const View& view = split.given_view(std::ssize(split.fields));
    const FieldLayout& layout = split.fields.emplace_back(
        lay_out_field(footprint, view, batch, split.spec->augment, split.vectors[split.fields.size()]));
    per_sample += kListBytes + kBytesPerTime * footprint.field().frames();
    if (footprint.field().has_runs()) per_sample += 2 * Index{sizeof(Time)} * footprint.field().times();
    per_sample += kCoordinateBytes * (layout.y_count() + layout.x_count()) * (split.spec->augment ? 2 : 1);
    if (!layout.format.points) continue;
    per_sample += footprint.count_given_cells() + kPointBytes * layout.x_count();
    if (layout.format.is_interpolated())
      per_sample += footprint.cells() + kPositionBytes * layout.onto_patch.positions();
  }
  const auto formats = split.formats();
  split.slot_bytes =
      std::min(kHuge, std::max(cpu_slot_bytes(formats), cuda_pinned_slot_bytes(formats)) +
                          saturating_mul(per_sample, batch) + Weights::table_bytes(*split.spec, split.sampler.axes()));
}

Index default_batch(std::vector<SplitPlan>& splits, const OpenedJob& opened) {
  Index batch = kDefaultBatch;
  for (SplitPlan& split : splits) {
    if (!split.sampler.is_tiled() || splits.size() == 1)
      batch = std::min(batch, opened.job().patch.shared ? split.anchors.count() : split.sampler.samples());
    lay_out(split, batch);
    while (batch > 1 && split.slot_bytes > kDefaultSlotBytes) {
      batch /= 2;
      lay_out(split, batch);
    }
  }
  return batch;
}

int choose_device(const Job& job, Reporter& reporter) {
  const std::optional<int> wanted = parse_device(job.device);
  if (wanted == kCpu) return kCpu;
  const int number = job.device.find(':') == std::string::npos ? default_gpu() : *wanted;
  const std::string obstacle = cuda_obstacle(number);
  if (obstacle.empty()) return number;
  if (wanted) fail(ErrorCode::device, "cannot use {}: {}, or use device = \"cpu\"", job.device, obstacle);
  reporter.note("using the CPU, because " + obstacle.substr(0, obstacle.find(';')));
  return kCpu;
}

Index device_slot_bytes(const Plan& plan) {
  Index bytes = 0;
  for (const SplitPlan& split : plan.splits) bytes += cuda_device_slot_bytes(split.formats());
  return bytes;
}

void fit_device_budget(Plan& plan, const Memory& memory) {
  const Index slot_bytes = device_slot_bytes(plan);
  const Index least = memory.slots.value_or(2);
  if (memory.device_bytes) plan.slots = std::min(plan.slots, *memory.device_bytes / slot_bytes);
  if (plan.slots < least) {
    fail(ErrorCode::memory,
         "a GPU memory budget of {} is too small; the least that works is {} ({} of {}); raise memory.device, or lower "
         "the batch or the patch",
         format_bytes(memory.device_bytes.value_or(0)), format_setting(least * slot_bytes), count_of(least, "slot"),
         format_bytes(slot_bytes));
  }
  plan.device_bytes = plan.slots * slot_bytes;
}

/// For each field; null for one on the job's grid. Fields that lie alike on one grid share their overlay.
std::vector<std::shared_ptr<const Overlay>> make_overlays(const OpenedJob& opened, const View& view, PatchShape patch,
                                                          GridMatches& matches) {
  std::map<std::tuple<const Grid*, GridUse, Index>, std::shared_ptr<const Overlay>> made;
  std::vector<std::shared_ptr<const Overlay>> overlays;
  for (const FieldData& field : opened.fields()) {
    std::shared_ptr<const Overlay>& overlay = made[{field.series.grid.get(), field.spec->grid, field.spec->margin}];
    if (!overlay && field.spec->grid != GridUse::same)
      overlay = std::make_shared<const Overlay>(opened, field, view, patch, matches.of(field, view));
    overlays.push_back(overlay);
  }
  return overlays;
}

std::vector<Footprint> make_footprints(const OpenedJob& opened, const Split& split, const Selection& selection,
                                       PatchShape patch, GridMatches& matches) {
  std::vector<Footprint> footprints;
  for (const auto& overlay : make_overlays(opened, selection.view, patch, matches))
    footprints.emplace_back(opened, split, std::ssize(footprints), selection.fields[footprints.size()], patch, overlay);
  return footprints;
}

std::vector<Footprint> footprints_under_slice(const OpenedJob& opened, const View& view,
                                              const std::vector<Footprint>& whole, const PatchSlice& slice,
                                              GridMatches& matches) {
  if (slice.count() == 1) return whole;
  const Window taken = slice.cells(slice.number());
  const PatchShape shape{taken.rows, taken.columns, whole[0].patch().align};
  std::vector<Footprint> footprints;
  for (const auto& overlay : make_overlays(opened, view, shape, matches))
    footprints.push_back(whole[footprints.size()].under_slice(shape, overlay));
  return footprints;
}

Index overlay_bytes(const SplitPlan& split) {
  std::set<const Overlay*> seen{nullptr};
  Index bytes = 0;
  for (const std::vector<Footprint>* footprints : {&split.whole_footprints, &split.footprints}) {
    for (const Footprint& footprint : *footprints) {
      if (seen.insert(footprint.overlay()).second) bytes += footprint.overlay()->size_bytes();
    }
  }
  return bytes;
}

/// Where a split's samples can lie. Its batches and its shuffle are planned later, with those of the other splits.
/// `matches` are those of the split before, which serve this one too if it has the same region.
SplitPlan place_samples(const OpenedJob& opened, const Split& split, std::optional<GridMatches>& matches,
                        Reporter& reporter) {
  View view = view_of(opened, split);
  if (!matches || !matches->is_for(view)) matches.emplace(opened, view);
  const PatchShape patch = fit_patches(opened, split, view, *matches, reporter);
  Selection selection = select(opened, split, std::move(view), reporter);
  const PatchSlice slice{opened, selection.view, patch};
  std::vector<Footprint> footprints = make_footprints(opened, split, selection, patch, *matches);
  require_points_of_same_cells(footprints, opened.job().origin);
  Anchors anchors{opened, split, footprints, reporter};
  // A job uses few of a forecast's leads, and its statistics are to be of those.
  for (Index field = 0; field < std::ssize(footprints); ++field) {
    if (footprints[field].field().has_runs()) footprints[field].keep_steps(anchors.steps_used(field));
    require_spans_of_one_length(footprints[field].field(), footprints[field].extent(), opened.job().origin);
  }
  Sampler sampler{opened, split, selection.view, patch, anchors};
  require_one_piece(opened, split, selection.view, {sampler.y().patch, sampler.x().patch});
  if (split.weight == Split::Weight::area) require_areas(opened, opened.grid_field().series, key_of(split, "weight"));
  std::vector<Footprint> sliced = footprints_under_slice(opened, selection.view, footprints, slice, *matches);
  if (const Reopening* reopening = opened.reopening())
    reopening->require_whole_region({selection.view.y.size(), selection.view.x.size()}, patch.align);
  const auto first_output = std::find_if(sliced.begin(), sliced.end(), [](auto& one) { return one.field().is_output; });
  std::vector<Footprint> outputs{first_output, sliced.end()};
  sliced.erase(first_output, sliced.end());
  return {.spec = &split,
          .view = std::move(selection.view),
          .whole_footprints = std::move(footprints),
          .footprints = std::move(sliced),
          .anchors = std::move(anchors),
          .sampler = std::move(sampler),
          .slice = slice,
          .output_footprints = std::move(outputs)};
}

void plan_shuffles(Plan& plan, Reporter& reporter) {
  for (SplitPlan& split : plan.splits) {
    make_sites_resident(*plan.opened, split.footprints, plan.memory.pool_bytes);
    split.shuffle = shuffle_for(plan, split, split.spec->shuffle, 1);
    note_shortfalls(plan, split, split.shuffle, reporter);
    const Index working = split.shuffle.holding == Holding::disk ? 0 : split.shuffle.working_bytes;
    // A pool that only just holds a plan's cells would evict some of them for each spare buffer and each fetch.
    const Index slack = working / 8;
    plan.memory.unplanned_bytes =
        std::clamp<Index>(plan.memory.pool_bytes - working - slack, 0, plan.memory.unplanned_bytes);
  }
}

/// The splits with their slots, and what they need of memory.
Plan plan_samples(const OpenedJob& opened, Reporter& reporter) {
  const Job& job = opened.job();
  Plan plan{.opened = &opened};
  MemoryNeeds& needs = plan.needs;
  needs = {.budget_bytes = job.memory.host_bytes,
           .index_bytes = opened.index_bytes(),
           .slots = job.memory.slots,
           .has_disk_pool = job.disk.size_bytes > 0};
  for (const FieldData& field : opened.fields()) {
    if (field.stored_channels() > 0) needs.series.push_back(&field.series);
  }
  std::optional<GridMatches> matches;
  for (const Split& split : job.splits) {
    SplitPlan& added = plan.splits.emplace_back(place_samples(opened, split, matches, reporter));
    plan_augmentation(opened, added);
    needs.index_bytes += kBytesPerAnchor * added.anchors.count();
    if (Weights::lists_valid_sites(split, added.sampler.axes()))
      needs.index_bytes += ValidSites::size_bytes(added.anchors.count(), added.view.x.size());
    needs.index_bytes += added.view.size_bytes() + overlay_bytes(added);
  }
  require_held_out_apart(opened, plan.splits);
  plan.batch = job.batch ? *job.batch : default_batch(plan.splits, opened);
  for (SplitPlan& split : plan.splits) {
    if (job.patch.shared) split.sampler = split.sampler.with_shared_window(plan.batch);
    if (!split.pads() && split.samples() < plan.batch) {
      fail_at(job.origin, "batch",
              fmt::format("is {}, but an epoch of split '{}' has only {}; lower it, or raise per_step", plan.batch,
                          split.spec->name, count_of(split.sampler.samples(), "sample")));
    }
    lay_out(split, plan.batch);
    needs.slot_bytes = saturating_add(needs.slot_bytes, split.slot_bytes);
  }
  return plan;
}

}  // namespace

std::vector<FieldFormat> SplitPlan::formats() const {
  std::vector<FieldFormat> all;
  all.reserve(fields.size());
  for (const FieldLayout& field : fields) all.push_back(field.format);
  return all;
}

const View& SplitPlan::stored_view(Index field) const {
  const Overlay* overlay = footprints[field].overlay();
  return overlay != nullptr ? overlay->view() : view;
}

const View& SplitPlan::given_view(Index field) const {
  return footprints[field].own_grid() != nullptr ? stored_view(field) : view;
}

LeastMemory least_memory_of(const OpenedJob& opened, Reporter& reporter) {
  const Interruptible by_user = opened.interruptible();
  const Plan plan = plan_samples(opened, reporter);
  return {std::max(plan_least_memory(plan.needs).budget_bytes, opened.grid_memory().least_budget_bytes()),
          device_slot_bytes(plan)};
}

Plan make_plan(const OpenedJob& opened, Reporter& reporter) {
  const Job& job = opened.job();
  const Interruptible by_user = opened.interruptible();
  Plan plan = plan_samples(opened, reporter);
  plan.memory = plan_memory(plan.needs);
  plan.memory.least_budget_bytes = std::max(plan.memory.least_budget_bytes, opened.grid_memory().least_budget_bytes());
  plan_shuffles(plan, reporter);
  plan.slots = plan.memory.slots;
  plan.device = choose_device(job, reporter);
  if (plan.device != kCpu) fit_device_budget(plan, job.memory);
  return plan;
}

std::optional<Plan> with_outputs(const Plan& plan) {
  if (plan.splits[0].output_footprints.empty()) return std::nullopt;
  Plan whole = plan;
  for (SplitPlan& split : whole.splits) {
    split.footprints.insert(split.footprints.end(), split.output_footprints.begin(), split.output_footprints.end());
    lay_out(split, whole.batch);
  }
  return whole;
}

Plan plan_given_samples(Plan plan, Index split, std::vector<Pick> picks, Index batch) {
  SplitPlan& own = plan.splits[split];
  plan.batch = batch;
  lay_out(own, batch);
  own.given = std::move(picks);
  // They follow no plan, so the pool simply keeps what was used last.
  const Holding holding = own.shuffle.holding == Holding::disk ? Holding::disk : Holding::pieces;
  own.shuffle = {.shuffle = own.shuffle.shuffle, .holding = holding, .all_fits = own.shuffle.all_fits};
  return plan;
}

}  // namespace gridstream
