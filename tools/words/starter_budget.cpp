#include "tools/words/starter_budget.hpp"

#include "gridstream/dataset.hpp"
#include "tools/words/report.hpp"

namespace gridstream::cli {

std::string budget_comment(const std::string& job_text) {
  constexpr double kWasteWorthAComment = 3;
  Job job = parse_job(job_text);
  job.device = "cpu";  // Planning needs no GPU.
  Json train;
  try {
    const Dataset data{std::move(job), {.note = [](std::string_view /*check will say it*/) {}}};
    train = Json::parse(data.describe())["splits"][0];
  } catch (const Error& error) {
    // The job is still a good start, for one who knows what to change in it.
    return fmt::format("# As it stands, this job is refused: {}\n", error.what());
  }
  const double used = train["used_bytes_per_sample"];
  const double waste = train["decoded_bytes_per_sample"].get<double>() / used;
  for (const Json& other : train["alternatives"]) {
    if (waste <= kWasteWorthAComment || other["change"] != "memory") continue;
    return fmt::format("# This budget decodes {:.0f} bytes for each one used. With host = \"{}\" it is {:.2g}.\n",
                       waste, format_setting(other["size_bytes"]),
                       other["decoded_bytes_per_sample"].get<double>() / used);
  }
  return {};
}

}  // namespace gridstream::cli
