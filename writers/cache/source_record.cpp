#include "writers/cache/source_record.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/threads/interruption.hpp"
#include "loader/cache/comparison.hpp"

namespace gridstream::cache {

Portions portions_after(const FolderPlan& plan, Extent earlier, const Timeline& cached) {
  const Timeline& timeline = earlier.series->timeline;
  std::vector<bool> is_cached(timeline.steps());
  for (Index step = 0; step < timeline.steps(); ++step) is_cached[step] = earlier.has(step);
  for (const Index step : plan.steps) is_cached[step] = true;
  earlier.steps = {0, timeline.steps()};
  earlier.keep(std::move(is_cached));
  const auto step_in_cache = [&](Index step) {
    const auto added = std::lower_bound(plan.steps.begin(), plan.steps.end(), step);
    if (added != plan.steps.end() && *added == step) return plan.kept_steps + (added - plan.steps.begin());
    return cached_step(cached, timeline, step).value();
  };
  return {earlier, step_in_cache};
}

void add_sources(FolderPlan& plan, const Portions& portions, zarr::CacheMarks& marks, const Reporter& reporter) {
  const Interruptible by_user{[&reporter] { reporter.poll(); }};
  std::set<const SourceFile*> used;
  const Series& series = plan.opened->fields()[0].series;
  for (const Variable& variable : series.variables) {
    for (const Index step : plan.steps) used.insert(variable.locate(step).segment->source.file.get());
  }
  // Not by their paths: the parts of a conversion may see them mounted in different places.
  Digest digest = Digest{}
                      .add(to_text(plan.root["consolidated_metadata"], -1))
                      .add(std::as_bytes(std::span{plan.steps}))
                      .add(marks.id);
  for (const OutCoordinate& coordinate : plan.coordinates) {
    digest.add(coordinate.bytes);
    for (const std::string& label : coordinate.labels) digest.add(label);
  }
  for (const Variable& variable : series.variables) {
    if (!variable.packing_rules.empty()) digest.add(variable.packing_rules);
  }
  std::map<std::string, std::size_t> known;
  for (std::size_t i = 0; i < marks.sources.size(); ++i) known[marks.sources[i].path] = i;
  for (const auto& file : series.files) {
    if (!used.contains(file.get())) continue;
    digest.add(file->fingerprint).add(file->edition());
    if (known.emplace(path_of_origin(*file), marks.sources.size()).second)
      marks.sources.push_back({path_of_origin(*file)});
  }
  // A file that has grown, or has been found unrevised, is recorded as it is now.
  Digest changes;
  for (const Portion& portion : portions.all()) {
    const auto place = known.find(path_of_origin(*portion.file));
    if (place == known.end()) continue;
    StampTaker taker;
    portions.add_stamps(portion, taker);
    marks.sources[place->second].stamp = portion.file->stamp;
    marks.sources[place->second].stamps[portion.name] = taker.stamp();
    if (portion.variable != nullptr) digest.add(taker.stamp().contents);
    changes.add(taker.stamp().changes);
  }
  plan.digest = changes.add(digest.value()).value();
  if (plan.kept_steps == 0) {
    marks.id = digest.value();
    marks.edition = plan.digest;
  }
  marks.mark(plan.root);
}

}  // namespace gridstream::cache
