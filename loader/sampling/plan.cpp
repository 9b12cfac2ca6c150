#include "loader/sampling/plan.hpp"

#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/launch.hpp"
#include "core/text.hpp"
#include "gpu/device.hpp"
#include "loader/sampling/weights.hpp"

namespace gridstream {
namespace {

constexpr Index kDefaultBatch = 16;
/// The default batch shrinks until a slot is no larger than this.
constexpr Index kDefaultSlotBytes = 128 * kMiB;
constexpr Index kMostPlanes = Index{1} << 40;

FieldLayout lay_out(const FieldData& field, const Sampler& sampler, Index batch) {
  const Field& spec = *field.spec;
  const auto [method, size] = spec.subsample;
  FieldLayout layout;
  FieldFormat& format =
      layout.format = {.planes = std::min(product({batch, field.times(), field.channels()}), kMostPlanes),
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
    layout.row_stride = size;
    (size == 2 ? format.column_stride : layout.column_stride) = size;
  }
  format.staged_rows = format.points ? 1 : ceil_div(sampler.y().patch, layout.row_stride);
  format.staged_columns = format.points ? size : ceil_div(sampler.x().patch, layout.column_stride);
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

void lay_out(SplitPlan& split, const Context& context, Index batch) {
  split.fields.clear();
  Index per_sample = sizeof(Sample) + sizeof(Pick);
  for (const FieldData& field : context.fields) {
    const FieldLayout& layout = split.fields.emplace_back(lay_out(field, split.sampler, batch));
    per_sample += 64 + 32 * field.times() + 8 * (layout.y_count() + layout.x_count());
    if (layout.format.points) per_sample += split.sampler.y().patch * split.sampler.x().patch + 16 * layout.x_count();
  }
  const auto formats = split.formats();
  split.slot_bytes =
      std::min(kHuge, std::max(cpu_slot_bytes(formats), cuda_pinned_slot_bytes(formats)) +
                          saturating_mul(per_sample, batch) + Weights::table_bytes(*split.spec, split.sampler));
}

Index default_batch(std::vector<SplitPlan>& splits, const Context& context) {
  Index batch = kDefaultBatch;
  for (SplitPlan& split : splits) {
    if (!split.sampler.is_tiled() || splits.size() == 1)
      batch = std::min(batch, context.job.patch.shared ? split.anchors.count() : split.sampler.samples());
    for (lay_out(split, context, batch); batch > 1 && split.slot_bytes > kDefaultSlotBytes;
         lay_out(split, context, batch))
      batch /= 2;
  }
  return batch;
}

int choose_device(Context& context) {
  const std::optional<int> wanted = parse_device(context.job.device);
  if (wanted == kCpu) return kCpu;
  // Without a number, each rank of a node takes its own GPU, unless its launcher shows it only one.
  const auto own = static_cast<int>(read_launch(environment).local_rank);
  if (context.job.device.find(':') == std::string::npos && own > 0 && cuda_obstacle(own).empty()) return own;
  const std::string obstacle = cuda_obstacle(wanted.value_or(0));
  if (obstacle.empty()) return wanted.value_or(0);
  if (wanted) fail(ErrorCode::device, "cannot use {}: {}, or use --device cpu", context.job.device, obstacle);
  context.reporter.note("using the CPU, because " + obstacle.substr(0, obstacle.find(';')));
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
void check_transforms(const Context& context, const FieldData& field) {
  const std::string key = key_of(*field.spec, "transform");
  for (const Transform& transform : field.spec->transform) {
    if (std::holds_alternative<Anomaly>(transform) && (field.is_static || !field.series.timeline.has_dates())) {
      fail_at(
          context.job.origin, key,
          fmt::format("anomaly needs dates, and {} has none, or only one; remove it", field.series.files[0]->shown));
    }
    const auto* normalise = std::get_if<Normalise>(&transform);
    if (normalise == nullptr) continue;
    for (const Index count : {std::ssize(normalise->centre), std::ssize(normalise->spread)}) {
      if (count <= 1 || count == field.channels()) continue;
      fail_at(context.job.origin, key,
              fmt::format("normalise has {} numbers for {}; give one, or one for each", count,
                          count_of(field.channels(), "channel")));
    }
  }
}

void plan_shuffles(Plan& plan, Context& context) {
  for (SplitPlan& split : plan.splits) {
    split.shuffle = plan_shuffle(split.spec->shuffle, split.selection, split.anchors, split.sampler, plan.batch,
                                 plan.memory.pool_bytes);
    const Index working = split.shuffle.working_bytes;
    if (working > plan.memory.pool_bytes) {
      context.reporter.note(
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

Plan make_plan(Context& context) {
  const Job& job = context.job;
  Plan plan;
  MemoryNeeds needs{
      .budget_bytes = job.memory.host_bytes, .index_bytes = context.index_bytes, .slots = job.memory.slots};
  for (const FieldData& field : context.fields) {
    check_transforms(context, field);
    needs.series.push_back(&field.series);
  }
  for (const Split& split : job.splits) {
    Selection selection = select(context, split);
    Anchors anchors{context, split, selection};
    Sampler sampler{context, split, selection.view, anchors.count()};
    if (split.weight == Split::Weight::area) row_areas(context, selection.view, key_of(split, "weight"));
    needs.index_bytes += 12 * anchors.count() + 8 * (selection.view.y.size() + selection.view.x.size());
    plan.splits.push_back({&split, std::move(selection), std::move(anchors), std::move(sampler)});
  }
  plan.batch = job.batch ? *job.batch : default_batch(plan.splits, context);
  for (SplitPlan& split : plan.splits) {
    if (job.patch.shared) split.sampler.share_window(plan.batch);
    if (!split.sampler.is_tiled() && split.sampler.samples() < plan.batch) {
      fail_at(job.origin, "batch",
              fmt::format("is {}, but an epoch of split '{}' has only {}; lower it, or raise per_step", plan.batch,
                          split.spec->name, count_of(split.sampler.samples(), "sample")));
    }
    lay_out(split, context, plan.batch);
    needs.slot_bytes = saturating_add(needs.slot_bytes, split.slot_bytes);
  }
  plan.memory = plan_memory(needs);
  plan_shuffles(plan, context);
  plan.slots = plan.memory.slots;
  plan.device = choose_device(context);
  if (plan.device != kCpu) fit_device_budget(plan, job.memory);
  return plan;
}

}  // namespace gridstream
