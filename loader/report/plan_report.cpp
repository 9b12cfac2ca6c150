#include "loader/report/plan_report.hpp"

#include "config/validate.hpp"
#include "gpu/device.hpp"
#include "loader/fields/sites.hpp"
#include "loader/report/files_report.hpp"
#include "loader/report/shuffle_report.hpp"
#include "loader/stream/open_stream.hpp"

namespace gridstream {
namespace {

void describe_fields(SplitReport& report, const OpenedJob& opened, const Plan& plan, Index split) {
  const std::optional<Plan> whole = with_outputs(plan);
  const std::vector<FieldLayout>& layouts = (whole ? *whole : plan).splits[split].fields;
  for (std::size_t i = 0; i < opened.fields().size(); ++i) {
    const FieldData& field = opened.fields()[i];
    std::vector<FieldReport>& list = field.is_output ? report.outputs : report.fields;
    list.push_back({.name = field.spec->name,
                    .shape = layouts[i].shape,
                    .dtype = field.spec->dtype,
                    .has_mask = field.spec->mask,
                    .is_static = field.is_static,
                    .grid = field.spec->grid,
                    .channels = field.channel_names()});
  }
}

SplitReport describe_split(const OpenedJob& opened, const Plan& plan, const SplitPlan& split, Index world) {
  const Sampler& sampler = split.sampler;
  const Index batches = split.pads() ? ceil_div(sampler.samples(), plan.batch) : sampler.samples() / plan.batch;
  SplitReport report{.name = split.spec->name,
                     .is_held_out = is_held_out(*split.spec),
                     .batches_per_epoch = split.pads() ? ceil_div(batches, world) : batches / world,
                     .refusal = shortage_of_samples(plan, split, world),
                     .order = sampler.is_tiled() ? Split::Order::tiles : Split::Order::random,
                     .region = {sampler.y().length, sampler.x().length},
                     .patch = {sampler.y().patch, sampler.x().patch},
                     .align = {sampler.y().align, sampler.x().align},
                     .anchors = split.anchors.count(),
                     .per_step = sampler.y().parts * sampler.x().parts,
                     .samples_per_epoch = sampler.samples(),
                     .slot_bytes = split.slot_bytes};
  if (has_sites(opened)) report.sites = names_of_sites_in(split.view, *opened.grid_field().series.grid);
  if (const PatchSlice& slice = split.slice; slice.count() > 1) {
    report.slice = SliceReport{.number = slice.number(),
                               .count = slice.count(),
                               .cells = slice.cells(slice.number()),
                               .counted = slice.counted(slice.number())};
  }
  return report;
}

MemoryReport describe_memory(const Plan& plan, Index threads) {
  const MemoryPlan& memory = plan.memory;
  const Index decoders = memory.decoders_for(threads);
  const Index index = memory.index_bytes + memory.sizes.address_bytes;
  const Index scratch = memory.scratch_bytes(decoders) + memory.disk_buffer_bytes();
  const Index rings = memory.ring_bytes / memory.slots * plan.slots;
  return {.budget_bytes = memory.budget_bytes,
          .least_budget_bytes = memory.least_budget_bytes,
          .index_bytes = index,
          .slots = plan.slots,
          .ring_bytes = rings,
          .decoders = decoders,
          .scratch_bytes = scratch,
          .pool_bytes = memory.budget_bytes - index - rings - scratch,
          .device_bytes = plan.device_bytes};
}

/// `threads` are those of all ranks, which share each pass.
PassReport describe_pass(const PassCost& pass, Index threads) {
  return {.task = pass.task,
          .decoded_bytes = pass.decoded_bytes,
          .seconds = pass.core_seconds / static_cast<double>(threads),
          .disk_bytes = pass.disk_bytes,
          .can_be_sampled = pass.can_be_sampled};
}

}  // namespace

PlanReport describe_plan(const OpenedJob& opened, const Plan& plan, const Engine& engine,
                         const CalibrationForecast& forecast, Index world) {
  PlanReport report{.device = plan.device == kCpu ? "cpu" : "cuda:" + std::to_string(plan.device),
                    .threads = engine.threads(),
                    .memory = describe_memory(plan, engine.threads()),
                    .batch = plan.batch,
                    .members = describe_members(opened.anchor_axis().members)};
  if (has_sites(opened)) {
    const Grid& grid = *opened.grid_field().series.grid;
    for (Index cell = 0; cell < grid.x.size(); ++cell) report.sites.push_back(grid.site_name(cell));
  }
  if (const DiskPool::Settings disk = disk_pool_for(opened.job()); disk.size_bytes > 0)
    report.disk = DiskReport{.size_bytes = disk.size_bytes, .folder = disk.folder};
  for (Index number = 0; number < std::ssize(plan.splits); ++number) {
    SplitReport& split = report.splits.emplace_back(describe_split(opened, plan, plan.splits[number], world));
    describe_fields(split, opened, plan, number);
    describe_shuffle(split, plan, plan.splits[number], world, engine.reporter());
    if (split.refusal.empty() && forecast.refusals[number]) split.refusal = forecast.refusals[number]->what();
  }
  for (const PassCost& pass : forecast.passes) report.passes.push_back(describe_pass(pass, engine.threads() * world));
  for (const std::string& note : engine.reporter().notes()) report.warnings.push_back(note);
  return report;
}

}  // namespace gridstream
