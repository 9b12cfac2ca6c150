#include "loader/sampling/plan.hpp"

#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "gpu/device.hpp"
#include "loader/sampling/points.hpp"

namespace gridstream {
namespace {

constexpr Index kDefaultBatch = 16;
/// The default batch shrinks until a slot is no larger than this.
constexpr Index kDefaultSlotBytes = 128 * kMiB;
constexpr Index kMostPlanes = Index{1} << 40;

/// What the host keeps for each field of a sample: the heads of two short lists, with malloc's overhead.
constexpr Index kListBytes = 64;
/// And for each of its times: the step, its date, and a range of steps to keep.
constexpr Index kBytesPerTime = sizeof(Index) + sizeof(Time) + sizeof(Range);
/// An anchor's step, and its running weight.
constexpr Index kBytesPerAnchor = sizeof(std::int32_t) + sizeof(double);
constexpr Index kCoordinateBytes = sizeof(double);
constexpr Index kPointBytes = sizeof(Point);

FieldLayout lay_out(const Footprint& footprint, Index batch) {
  const FieldData& field = footprint.field();
  const Field& spec = *field.spec;
  const auto [method, size] = spec.subsample;
  FieldLayout layout;
  FieldFormat& format = layout.format;
  format = {.planes = std::min(product({batch, field.times(), field.channels()}), kMostPlanes),
            .channels = field.channels(),
            .mean_side = method == Subsample::Method::mean ? size : 1,
            .op_count = std::ssize(spec.transform),
            .dtype = spec.dtype,
            .points = method == Subsample::Method::points,
            .mask = spec.mask,
            .baseline = std::any_of(spec.transform.begin(), spec.transform.end(),
                                    [](const Transform& t) { return std::holds_alternative<Anomaly>(t); })};
  if (method == Subsample::Method::stride) {
    // Skipping rows costs the host nothing. For every second column, a plain copy beats picking them out.
    layout.strides.rows = size;
    if (size == 2) {
      format.column_stride = size;
    } else {
      layout.strides.columns = size;
    }
  }
  format.staged_rows = format.points ? 1 : ceil_div(footprint.rows(), layout.strides.rows);
  format.staged_columns = format.points ? size : ceil_div(footprint.columns(), layout.strides.columns);
  layout.channel_offsets = {0};
  for (const Channel& channel : field.series.channels) {
    const Index bytes =
        product({format.staged_rows, format.staged_columns, field.series.variables[channel.variable].cell_bytes});
    layout.channel_offsets.push_back(saturating_add(layout.channel_offsets.back(), FieldFormat::aligned(bytes)));
  }
  format.cell_block_bytes = product({batch, field.times(), layout.channel_offsets.back()});
  layout.shape = format.points
                     ? std::vector<Index>{batch, field.times(), size, field.channels()}
                     : std::vector<Index>{batch, field.times(), field.channels(), format.rows(), format.columns()};
  return layout;
}

void lay_out(SplitPlan& split, Index batch) {
  split.fields.clear();
  Index per_sample = sizeof(Sample) + sizeof(Pick);
  for (const Footprint& footprint : split.footprints) {
    const FieldLayout& layout = split.fields.emplace_back(lay_out(footprint, batch));
    per_sample += kListBytes + kBytesPerTime * footprint.field().times();
    per_sample += kCoordinateBytes * (layout.y_count() + layout.x_count());
    if (layout.format.points) per_sample += footprint.cells() + kPointBytes * layout.x_count();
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
  if (wanted) fail(ErrorCode::device, "cannot use {}: {}, or use --device cpu", job.device, obstacle);
  reporter.note("using the CPU, because " + obstacle.substr(0, obstacle.find(';')));
  return kCpu;
}

void fit_device_budget(Plan& plan, const Memory& memory) {
  Index slot_bytes = 0;
  for (const SplitPlan& split : plan.splits) slot_bytes += cuda_device_slot_bytes(split.formats());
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

/// What can be told wrong about a field's transforms without reading its values.
void check_transforms(const OpenedJob& opened, const FieldData& field) {
  const std::string key = key_of(*field.spec, "transform");
  for (const Transform& transform : field.spec->transform) {
    if (std::holds_alternative<Anomaly>(transform) && (field.is_static || !field.series.timeline.has_dates())) {
      fail_at(
          opened.job().origin, key,
          fmt::format("anomaly needs dates, and {} has none, or only one; remove it", field.series.files[0]->shown));
    }
    const auto* normalise = std::get_if<Normalise>(&transform);
    if (normalise == nullptr) continue;
    for (const Index count : {std::ssize(normalise->centre), std::ssize(normalise->spread)}) {
      if (count <= 1 || count == field.channels()) continue;
      fail_at(opened.job().origin, key,
              fmt::format("normalise has {} numbers for {}; give one, or one for each", count,
                          count_of(field.channels(), "channel")));
    }
  }
}

/// Where a split's samples can lie. Its batches and its shuffle are planned later, with those of the other splits.
SplitPlan place_samples(const OpenedJob& opened, const Split& split, Reporter& reporter) {
  Selection selection = select(opened, split, reporter);
  const PatchShape patch = patch_shape(opened, split, selection.view);
  std::vector<Footprint> footprints;
  footprints.reserve(selection.fields.size());
  for (Extent& extent : selection.fields)
    footprints.emplace_back(opened, std::ssize(footprints), std::move(extent), patch);
  Anchors anchors{opened, split, footprints};
  Sampler sampler{opened, split, selection.view, patch, anchors.count()};
  if (split.weight == Split::Weight::area) row_areas(opened, selection.view, key_of(split, "weight"));
  return {&split, std::move(selection.view), std::move(footprints), std::move(anchors), std::move(sampler)};
}

void plan_shuffles(Plan& plan, Reporter& reporter) {
  for (SplitPlan& split : plan.splits) {
    split.shuffle = plan_shuffle(split.spec->shuffle, split.footprints, split.anchors, split.sampler, plan.batch,
                                 plan.memory.pool_bytes);
    const Index working = split.shuffle.working_bytes;
    if (working > plan.memory.pool_bytes) {
      reporter.note(
          fmt::format("split '{}': its shuffle needs {} of decoded chunks at a time, and the budget leaves {}, so "
                      "chunks will be decoded repeatedly; raise --memory, or use --shuffle auto",
                      split.spec->name, format_bytes(working), format_bytes(plan.memory.pool_bytes)));
    }
    plan.memory.unplanned_bytes = std::clamp<Index>(plan.memory.pool_bytes - working, 0, plan.memory.unplanned_bytes);
  }
}

}  // namespace

std::vector<FieldFormat> SplitPlan::formats() const {
  std::vector<FieldFormat> all;
  all.reserve(fields.size());
  for (const FieldLayout& field : fields) all.push_back(field.format);
  return all;
}

Plan make_plan(const OpenedJob& opened, Reporter& reporter) {
  const Job& job = opened.job();
  Plan plan;
  MemoryNeeds needs{
      .budget_bytes = job.memory.host_bytes, .index_bytes = opened.index_bytes(), .slots = job.memory.slots};
  for (const FieldData& field : opened.fields()) {
    check_transforms(opened, field);
    needs.series.push_back(&field.series);
  }
  for (const Split& split : job.splits) {
    const SplitPlan& added = plan.splits.emplace_back(place_samples(opened, split, reporter));
    needs.index_bytes += kBytesPerAnchor * added.anchors.count();
    needs.index_bytes += kCoordinateBytes * (added.view.y.size() + added.view.x.size());
  }
  plan.batch = job.batch ? *job.batch : default_batch(plan.splits, opened);
  for (SplitPlan& split : plan.splits) {
    if (job.patch.shared) split.sampler = split.sampler.with_shared_window(plan.batch);
    if (!split.sampler.is_tiled() && split.sampler.samples() < plan.batch) {
      fail_at(job.origin, "batch",
              fmt::format("is {}, but an epoch of split '{}' has only {}; lower it, or raise per_step", plan.batch,
                          split.spec->name, count_of(split.sampler.samples(), "sample")));
    }
    lay_out(split, plan.batch);
    needs.slot_bytes = saturating_add(needs.slot_bytes, split.slot_bytes);
  }
  plan.memory = plan_memory(needs);
  plan_shuffles(plan, reporter);
  plan.slots = plan.memory.slots;
  plan.device = choose_device(job, reporter);
  if (plan.device != kCpu) fit_device_budget(plan, job.memory);
  return plan;
}

}  // namespace gridstream
