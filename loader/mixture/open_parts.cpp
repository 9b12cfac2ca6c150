#include "loader/mixture/open_parts.hpp"

#include <algorithm>

#include "config/mixture.hpp"
#include "core/text.hpp"
#include "loader/mixture/in_part.hpp"

namespace gridstream {
namespace {

Hooks without_notes(Hooks hooks) {
  hooks.note = [](std::string_view /*message*/) {};
  return hooks;
}

Hooks hooks_of_part(const std::string& name, const Hooks& hooks) {
  Hooks own = hooks;
  own.note = [name, all = std::make_shared<Reporter>(hooks)](std::string_view message) {
    all->note(about_part(name, message));
  };
  return own;
}

LeastMemory sum_of_least(const std::vector<LeastMemory>& least) {
  LeastMemory together;
  for (const LeastMemory& one : least) {
    together.host_bytes += one.host_bytes;
    together.device_slot_bytes += one.device_slot_bytes;
  }
  return together;
}

/// For when the open parts have left no room for the next. `least` is what the first parts need. Each of the others is
/// opened by itself and closed again, to find what it needs.
void require_room_for_all_parts(const Job& mixture, const Hooks& hooks, std::vector<LeastMemory> least) {
  Reporter reporter{without_notes(hooks)};
  for (Index part = std::ssize(least); part < std::ssize(mixture.mix); ++part) {
    least.push_back(in_part(mixture.mix[part].name, [&] {
      return least_memory_of(OpenedJob{job_of_part(mixture, part), reporter}, reporter);
    }));
  }
  const Index least_bytes = sum_of_least(least).host_bytes;
  if (least_bytes <= mixture.memory.host_bytes) return;
  std::vector<std::string> each;
  each.reserve(least.size());
  for (std::size_t part = 0; part < least.size(); ++part)
    each.push_back(fmt::format("{} for '{}'", format_bytes(least[part].host_bytes), mixture.mix[part].name));
  fail(ErrorCode::memory,
       "a memory budget of {} is too small; the least that works is {} ({}); raise memory.host of the mixture",
       format_bytes(mixture.memory.host_bytes), format_setting(least_bytes), abridge(each));
}

Memory share_of_memory(const Job& mixture, const std::vector<LeastMemory>& least, Index part) {
  const LeastMemory together = sum_of_least(least);
  Memory memory = job_of_part(mixture, part).memory;
  memory.host_bytes = least[part].host_bytes + (mixture.memory.host_bytes - together.host_bytes) / std::ssize(least);
  if (!memory.device_bytes) return memory;
  const Index slots = *memory.device_bytes / together.device_slot_bytes;
  const Index least_slots = memory.slots.value_or(2);
  if (slots < least_slots && mixture.device != "cpu") {
    fail(ErrorCode::memory,
         "a GPU memory budget of {} is too small; the least that works is {}; raise memory.device of the mixture",
         format_bytes(*memory.device_bytes), format_setting(least_slots * together.device_slot_bytes));
  }
  memory.device_bytes = std::max(slots, least_slots) * least[part].device_slot_bytes;
  return memory;
}

}  // namespace

std::vector<std::unique_ptr<DatasetFiles>> open_parts(const Job& mixture, const Hooks& hooks) {
  std::vector<std::unique_ptr<DatasetFiles>> parts;
  std::vector<LeastMemory> least;
  Reporter silent{without_notes(hooks)};  // The plan that lasts will make its notes again.
  // A part opens within what the earlier ones leave, so that together they keep to the budget even while they open.
  Index left_bytes = mixture.memory.host_bytes;
  try {
    for (Index part = 0; part < std::ssize(mixture.mix) && left_bytes > 0; ++part) {
      const std::string& name = mixture.mix[part].name;
      in_part(name, [&] {
        Job job = job_of_part(mixture, part);
        job.memory.host_bytes = left_bytes;
        parts.push_back(std::make_unique<DatasetFiles>(std::move(job), hooks_of_part(name, hooks)));
        left_bytes -= least.emplace_back(least_memory_of(parts.back()->opened, silent)).host_bytes;
      });
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::memory || least.empty()) throw;
    parts.clear();
    require_room_for_all_parts(mixture, hooks, least);
    throw;
  }
  if (left_bytes < 0 || parts.size() < mixture.mix.size()) {
    parts.clear();
    require_room_for_all_parts(mixture, hooks, least);  // It throws, since each part needs some memory.
  }
  for (Index part = 0; part < std::ssize(parts); ++part)
    parts[part]->opened.set_memory(share_of_memory(mixture, least, part));
  return parts;
}

}  // namespace gridstream
