#include "loader/statistics/passes/pass_cost.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/words/report.hpp"
#include "tools/words/shuffle_words.hpp"

namespace gridstream::cli {
namespace {

void print_split(const Json& split, Index world) {
  print_line("split {}", plain(split["name"]));
  print_line("  epoch     {} samples: {} anchors x {} {} of {} in {} cells", plain(split["samples_per_epoch"]),
             plain(split["anchors"]), plain(split["per_step"]), split["order"] == "tiles" ? "tiles" : "random patches",
             plain(split["patch"], " x "), plain(split["region"], " x "));
  if (split.contains("slice")) {
    const Json& cells = split["slice"]["cells"];
    print_line("  slice     {} of {}: {} x {} cells from row {}, column {} of each patch",
               plain(split["slice"]["number"]), plain(split["slice"]["count"]), plain(cells[2]), plain(cells[3]),
               plain(cells[0]), plain(cells[1]));
  }
  print_line("  batches   {}{}", plain(split["batches_per_epoch"]),
             world > 1 ? fmt::format(" for each of {} ranks", world) : "");
  print_line("  shuffle   {}{}", plain(split["shuffle"]), holding_in_words(split));
  if (split["order"] == "random") print_line("  spread    {}", spread_in_words(split));
  if (const double decoded = split["decoded_bytes_per_sample"]; decoded > 0) {
    print_line("  waste     about {:.1f} bytes decoded for each one used",
               decoded / split["used_bytes_per_sample"].get<double>());
  }
  if (const Json& downloads = split["downloads_per_epoch"]; !downloads.is_null()) {
    print_line("  download  about {} in {}, {}", format_bytes(downloads["bytes"]),
               count_of(downloads["requests"], "request"),
               downloads["first_epoch_only"] ? "in the first epoch only" : "in each epoch");
  }
  for (const Json& other : split["alternatives"]) {
    print_line("  faster    {}", alternative_in_words(other, other["gain"], split));
  }
  for (const Json& field : split["fields"]) {
    print_line("  field     {}: {} [{}]{}{}{}; {}", plain(field["name"]), plain(field["dtype"]),
               plain(field["shape"], ", "), field["grid"] == "same" ? "" : ", grid " + plain(field["grid"]),
               field["static"] ? ", static" : "", field["mask"] ? ", with a mask" : "",
               abridge(plain_items(field["channels"]), 8));
  }
  for (const Json& field : split.value("outputs", Json::array())) {
    print_line("  output    {}: [{}]; {}", plain(field["name"]), plain(field["shape"], ", "),
               abridge(plain_items(field["channels"]), 8));
  }
}

void print_pass(const Json& pass) {
  const Index disk_bytes = pass["disk_bytes"];
  print_line("pass        {}: decodes {}, in about {}{}", plain(pass["task"]), format_bytes(pass["decoded_bytes"]),
             format_seconds(pass["seconds"]), disk_bytes > 0 ? ", and saves " + format_bytes(disk_bytes) : "");
  if (pass["can_be_sampled"] && pass["seconds"] >= kLongPassSeconds)
    print_line("            statistics.steps (--statistics-steps) would take them from fewer steps");
}

void print_plan(const Json& plan, Index world) {
  const Json& memory = plan["memory"];
  const auto size = [&](const char* key) { return format_bytes(memory[key]); };
  print_line("device      {}, {}", plain(plan["device"]), count_of(plan["threads"], "thread"));
  print_line("memory      {}: pool {}, rings {} ({} slots each), scratch {}, index {}", size("budget_bytes"),
             size("pool_bytes"), size("ring_bytes"), plain(memory["slots"]), size("scratch_bytes"),
             size("index_bytes"));
  print_line("            the least that works is {}{}", format_setting(memory["least_budget_bytes"]),
             plan["device"] == "cpu" ? "" : "; on the GPU it takes " + size("device_bytes"));
  if (!plan["members"].empty()) print_line("members     {}", members_in_words(plan["members"]));
  for (const Json& split : plan["splits"]) print_split(split, world);
  for (const Json& pass : plan["passes"]) print_pass(pass);
}

void print_mixture(const Json& plan, Index world) {
  print_line("mixture     {} for all parts; the least that works is {}", format_bytes(plan["memory"]["budget_bytes"]),
             format_setting(plan["memory"]["least_budget_bytes"]));
  for (const Json& split : plan["splits"]) {
    std::vector<std::string> shares;
    for (const auto& part : split["batches_of_parts"].items())
      shares.push_back(fmt::format("{} of {}", plain(part.value()), part.key()));
    print_line("split {}: {} batches an epoch; {}", plain(split["name"]), plain(split["batches_per_epoch"]),
               join(shares, ", "));
  }
  for (const auto& part : plan["mix"].items()) {
    print_line("");
    print_line("part        {}, at weight {}", part.key(), plain(part.value()["weight"]));
    print_plan(part.value(), world);
  }
}

void run_check(const Arguments& arguments) {
  const Index world = stream_options_from(arguments).world;
  const Json plan = Json::parse(Dataset{job_or_mixture_from(arguments), terminal_hooks()}.describe(world));
  for (const Json& split : plan["splits"]) {
    if (!split["refusal"].is_null()) throw Error{ErrorCode::invalid_job, plain(split["refusal"])};
  }
  if (arguments.has("json")) return print_json(plan);
  if (plan.contains("mix")) return print_mixture(plan, world);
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
