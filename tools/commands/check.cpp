#include "config/values.hpp"
#include "loader/statistics/passes/pass_cost.hpp"
#include "tools/command.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/words/list_words.hpp"
#include "tools/words/shuffle_words.hpp"

namespace gridstream::cli {
namespace {

void print_fields(const SplitReport& split) {
  constexpr Index kChannelsShown = 8;
  for (const FieldReport& field : split.fields) {
    print_line("  field     {}: {} [{}]{}{}{}; {}", field.name, name(field.dtype), sizes_in_words(field.shape, ", "),
               field.grid == GridUse::same ? "" : ", grid " + format_grid_use(field.grid),
               field.is_static ? ", static" : "", field.has_mask ? ", with a mask" : "",
               abridge(field.channels, kChannelsShown));
  }
  for (const FieldReport& field : split.outputs) {
    print_line("  output    {}: [{}]; {}", field.name, sizes_in_words(field.shape, ", "),
               abridge(field.channels, kChannelsShown));
  }
}

void print_split(const SplitReport& split, Index world) {
  const bool is_tiled = split.order == Split::Order::tiles;
  print_line("split {}", split.name);
  print_line("  epoch     {} samples: {} anchors x {} {} of {} in {} cells", split.samples_per_epoch, split.anchors,
             split.per_step, is_tiled ? "tiles" : "random patches", sizes_in_words(split.patch, " x "),
             sizes_in_words(split.region, " x "));
  if (const auto& slice = split.slice) {
    print_line("  slice     {} of {}: {} x {} cells from row {}, column {} of each patch", slice->number, slice->count,
               slice->cells.rows, slice->cells.columns, slice->cells.row, slice->cells.column);
  }
  print_line("  batches   {}{}", split.batches_per_epoch, world > 1 ? fmt::format(" for each of {} ranks", world) : "");
  print_line("  shuffle   {}", shuffle_in_words(split));
  if (!is_tiled) print_line("  spread    {}", spread_in_words(split));
  if (const double decoded = split.shuffle.decoded_bytes_per_sample; decoded > 0)
    print_line("  waste     about {:.1f} bytes decoded for each one used", decoded / split.used_bytes_per_sample);
  if (const auto& downloads = split.downloads_per_epoch) {
    print_line("  download  about {} in {}, {}", format_bytes(downloads->size_bytes),
               count_of(downloads->requests, "request"),
               downloads->first_epoch_only ? "in the first epoch only" : "in each epoch");
  }
  for (const AlternativeReport& other : split.alternatives)
    print_line("  faster    {}", alternative_in_words(other, other.gain, split));
  print_fields(split);
}

void print_pass(const PassReport& pass) {
  print_line("pass        {}: decodes {}, in about {}{}", pass.task, format_bytes(pass.decoded_bytes),
             format_seconds(pass.seconds), pass.disk_bytes > 0 ? ", and saves " + format_bytes(pass.disk_bytes) : "");
  if (pass.can_be_sampled && pass.seconds >= kLongPassSeconds)
    print_line("            statistics.steps (--statistics-steps) would take them from fewer steps");
}

void print_plan(const PlanReport& plan, Index world) {
  const MemoryReport& memory = plan.memory;
  print_line("device      {}, {}", plan.device, count_of(plan.threads, "thread"));
  print_line("memory      {}: pool {}, rings {} ({} slots each), scratch {}, index {}",
             format_bytes(memory.budget_bytes), format_bytes(memory.pool_bytes), format_bytes(memory.ring_bytes),
             memory.slots, format_bytes(memory.scratch_bytes), format_bytes(memory.index_bytes));
  print_line("            the least that works is {}{}", format_setting(memory.least_budget_bytes),
             plan.device == "cpu" ? "" : "; on the GPU it takes " + format_bytes(memory.device_bytes));
  if (!plan.members.labels.empty()) print_line("members     {}", members_in_words(plan.members));
  for (const SplitReport& split : plan.splits) print_split(split, world);
  for (const PassReport& pass : plan.passes) print_pass(pass);
}

void print_mixture(const PlanReport& plan, Index world) {
  print_line("mixture     {} for all parts; the least that works is {}", format_bytes(plan.memory.budget_bytes),
             format_setting(plan.memory.least_budget_bytes));
  for (const SplitReport& split : plan.splits) {
    std::vector<std::string> shares;
    shares.reserve(split.batches_of_parts.size());
    for (const PartBatches& share : split.batches_of_parts)
      shares.push_back(fmt::format("{} of {}", share.batches, share.part));
    print_line("split {}: {} batches an epoch; {}", split.name, split.batches_per_epoch, join(shares, ", "));
  }
  for (const PartReport& part : plan.mix) {
    print_line("");
    print_line("part        {}, at weight {}", part.name, number_in_words(part.weight));
    print_plan(part.plan, world);
  }
}

void run_check(const Arguments& arguments) {
  const Index world = stream_options_from(arguments).world;
  const PlanReport plan = Dataset{job_or_mixture_from(arguments), terminal_hooks()}.describe(world);
  for (const SplitReport& split : plan.splits) {
    if (!split.refusal.empty()) throw Error{ErrorCode::invalid_job, split.refusal};
  }
  if (arguments.has("json")) return print(to_json(plan) + "\n");
  if (!plan.mix.empty()) return print_mixture(plan, world);
  print_plan(plan, world);
}

}  // namespace

Command check_command() {
  return {"check",
          "SOURCE",
          "Show a job's shapes, epochs, memory plan and shuffle plan, without reading values.",
          {"job.toml", "job.toml --memory 4GiB --world 8", "data/*.nc --patch 256x256 --steps 2"},
          sampling_flags(),
          run_check};
}

}  // namespace gridstream::cli
