#include "loader/statistics/passes/reuse/version_1.hpp"

#include "config/validate.hpp"
#include "core/values/hash.hpp"
#include "loader/statistics/passes/reuse/pass_names.hpp"

namespace gridstream {
namespace {

/// Of the files that hold the steps of an extent, and of what is done to their values.
std::string digest_of_data(const Extent& extent, const std::string& digest_of_transforms) {
  Digest data = extent.digest_of_times();
  for (const Variable& variable : extent.series->variables) {
    for (Index step = extent.steps.begin; step < extent.steps.end;) {
      const Variable::Location at = variable.locate(step);
      const SourceFile& file = *at.segment->source.file;
      data.add(file.fingerprint).add(file.edition()).add(at.index);
      step += at.remaining;
    }
  }
  return data.add(digest_of_transforms).hex();
}

const Source& first_source(const PassInput& input) {
  return input.series().variables[0].locate(input.extent.steps.begin).segment->source;
}

/// Version 1 counted the cells off a satellite's disc, and knew no frozen climatology.
bool version_1_did_alike(const PassInput& input) {
  return input.is_plain() && first_source(input).layout->columns_on_disc.empty() &&
         !(input.field().frozen && input.program->climatology);
}

}  // namespace

std::string Version1Results::digest_of_transforms(const PassInput& input) const {
  const Field& spec = *input.field().spec;
  std::string digest;
  for (Index place = 0; place < input.transforms; ++place) {
    std::vector<Op> ops;
    ops.reserve(input.program->ops.size());
    for (const std::vector<Op>& of_channel : input.program->ops) ops.push_back(of_channel[place]);
    std::string climatology;
    if (std::holds_alternative<Anomaly>(spec.transform[place])) {
      const SplitPlan& training = plan_.splits[training_split(job_)];
      climatology = digest_of_data(training.whole_footprints[find_field(job_, spec.name)].extent(), digest);
    }
    digest = Digest{}.add(digest).add(std::as_bytes(std::span{ops})).add(climatology).hex();
  }
  return digest;
}

PassRequest Version1Results::renamed(PassRequest todays, const PassInput& input) const {
  std::erase_if(todays.describes, [](const auto& entry) { return entry.first == "sources"; });
  const std::filesystem::path first{first_source(input).file->path};
  for (auto& [key, value] : todays.describes) {
    if (key == "first_file") value = (job_.statistics.folder.empty() ? first : first.filename()).string();
  }
  todays.data_digest = digest_of_data(input.extent, digest_of_transforms(input));
  return todays;
}

std::optional<PassResult> Version1Results::statistics(const PassInput& input, Lookup look_up) const {
  return version_1_did_alike(input) ? look_up(renamed(statistics_request(input), input)) : std::nullopt;
}

std::optional<PassResult> Version1Results::climatology(const PassInput& input, Anomaly::Period period,
                                                       Lookup look_up) const {
  return version_1_did_alike(input) ? look_up(renamed(climatology_request(input, period), input)) : std::nullopt;
}

}  // namespace gridstream
