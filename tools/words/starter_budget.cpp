#include "tools/words/starter_budget.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "gridstream/dataset.hpp"

namespace gridstream::cli {

std::string budget_comment(const std::string& job_text) {
  constexpr double kWasteWorthAComment = 3;
  Job job = parse_job(job_text);
  job.device = "cpu";  // Planning needs no GPU.
  SplitReport train;
  try {
    const Dataset data{std::move(job), {.note = [](std::string_view /*check will say it*/) {}}};
    train = data.describe().splits[0];
  } catch (const Error& error) {
    // The job is still a good start, for one who knows what to change in it.
    return fmt::format("# As it stands, this job is refused: {}\n", error.what());
  }
  const double used = train.used_bytes_per_sample;
  const double waste = train.shuffle.decoded_bytes_per_sample / used;
  for (const AlternativeReport& other : train.alternatives) {
    if (waste <= kWasteWorthAComment || other.change != AlternativeReport::Change::memory) continue;
    return fmt::format("# This budget decodes {:.0f} bytes for each one used. With host = \"{}\" it is {:.2g}.\n",
                       waste, format_setting(other.size_bytes), other.shuffle.decoded_bytes_per_sample / used);
  }
  return {};
}

}  // namespace gridstream::cli
