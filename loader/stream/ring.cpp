#include "loader/stream/ring.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "loader/fields/sites.hpp"

namespace gridstream {
namespace {

SlotField make_field(const FieldLayout& layout, const Footprint& footprint, Index batch, bool augments) {
  const Index times = footprint.field().times();
  SlotField field;
  field.steps.resize(batch * times);
  field.times.resize(batch * times);
  if (footprint.field().has_runs()) {
    field.runs.resize(batch * times);
    field.leads.resize(batch * times);
  }
  field.y.resize(batch * layout.y_count());
  field.x.resize(batch * layout.x_count());
  field.y_in_place.resize(augments ? field.y.size() : 0);
  field.x_in_place.resize(augments ? field.x.size() : 0);
  field.given_cells = footprint.given_cells({});
  field.steps_to_keep.resize(batch);
  if (layout.format.points) {
    field.points.resize(batch);
    for (auto& points : field.points) points.reserve(layout.x_count());
    field.validity.resize(batch * footprint.count_given_cells());
  }
  return field;
}

[[noreturn]] void fail_for_room(const Plan& plan, const SplitPlan& split, std::string_view budget, std::string_view key,
                                Index size_bytes) {
  if (plan.slots == 1 && !split.given.empty()) {  // Dataset::batch(). A stream has at least two slots.
    fail(ErrorCode::memory,
         "the {} has no room for a batch of {}, which takes {}; ask for fewer at once, stream those keys, drop "
         "earlier batches, or raise {}",
         budget, count_of(plan.batch, "key"), format_setting(size_bytes), key);
  }
  fail(ErrorCode::memory,
       "the {} has no room for another stream, which takes {}; drop a stream and its batches, or raise {}", budget,
       format_setting(size_bytes), key);
}

}  // namespace

Ring::Ring(const OpenedJob& opened, Engine& engine, const Plan& plan, Index split_number, const Budget& device_budget)
    : host_memory(engine.pool().reserve(plan.slots * plan.splits[split_number].slot_bytes)),
      split(split_number),
      dataset_id(opened.id()),
      part(opened.job().origin.part),
      members(opened.anchor_axis().members),
      sites(has_sites_as_samples(opened) ? opened.grid_field().series.grid : nullptr) {
  const SplitPlan& own = plan.splits[split];
  augments = own.spec->augment.has_value();
  if (!host_memory) {
    fail_for_room(plan, own, "memory budget", "memory.host", plan.slots * own.slot_bytes);
  }
  const auto formats = own.formats();
  if (plan.device == kCpu) {
    device = make_cpu_device(formats, plan.slots);
  } else {
    device_memory.emplace(device_budget, plan.slots * cuda_device_slot_bytes(formats));
    if (device_budget->free_bytes < 0) {
      fail_for_room(plan, own, "GPU memory budget", "memory.device", plan.slots * cuda_device_slot_bytes(formats));
    }
    device = make_cuda_device(plan.device, formats, plan.slots);
  }
  for (std::size_t i = 0; i < own.fields.size(); ++i) {
    const FieldData& field = opened.fields()[i];
    names.push_back({field.spec->name, field.channel_names(), own.fields[i].shape});
    for (Index channel = 0; channel < field.channels(); ++channel) {
      names.back().units.push_back(field.units(channel));
      names.back().kinds.emplace_back(field.kind(channel));
    }
  }
  for (Index index = 0; index < plan.slots; ++index) {
    Slot& slot = slots.emplace_back();
    slot.picks.resize(plan.batch);
    slot.samples.resize(plan.batch);
    slot.fields.reserve(names.size());
    for (Index i = 0; i < std::ssize(names); ++i) {
      const SlotField& field =
          slot.fields.emplace_back(make_field(own.fields[i], own.footprints[i], plan.batch, augments));
      const FieldBuffers& buffers = device->buffers(index, i);
      slot.tensors.push_back({.name = names[i].name,
                              .data = buffers.output,
                              .mask = buffers.mask,
                              .shape = names[i].shape,
                              .dtype = formats[i].dtype,
                              .device = plan.device,
                              .channels = names[i].channels,
                              .units = names[i].units,
                              .kinds = names[i].kinds,
                              .times = field.times,
                              .calendar = opened.fields()[i].series.timeline.calendar,
                              .runs = field.runs,
                              .leads = field.leads,
                              .y = field.y,
                              .x = field.x,
                              .y_in_place = augments ? field.y_in_place : field.y,
                              .x_in_place = augments ? field.x_in_place : field.x});
    }
    outcomes.emplace_back();
    free.push_back(plan.slots - 1 - index);
  }
}

void Ring::reclaim_slots() {
  const MutexLock lock{mutex};
  const std::vector<Index> waiting = unreclaimed;
  for (const Index index : waiting) {
    {
      const MutexUnlock unlocked{mutex};
      device->reclaim(index);
    }
    if (!device->is_back(index)) continue;
    std::erase(unreclaimed, index);
    free.push_back(index);
  }
}

void Ring::take_back(Index index) {
  device->take_back(index);
  const MutexLock lock{mutex};
  if (!device->is_back(index)) {
    unreclaimed.push_back(index);
    return;
  }
  free.push_back(index);
  if (on_free) on_free();
}

}  // namespace gridstream
