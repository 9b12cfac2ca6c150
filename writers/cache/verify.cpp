#include "config/validate.hpp"
#include "core/fail.hpp"
#include "gridstream/cache.hpp"
#include "loader/engine/memory_plan.hpp"
#include "loader/engine/sweep.hpp"
#include "writers/cache/field_groups.hpp"

namespace gridstream {
namespace cache {
namespace {

/// A strip of the cache, to compare with the sources'.
constexpr Index kComparingBytes = 256 * kKiB;

void sweep_over(Engine& engine, const Extent& extent, FunctionRef<void(const Sweep::Strip&)> visit) {
  const Sweep sweep{extent};
  const ThreadLease lease = sweep.lease_threads(engine, kComparingBytes);
  engine.run("verifying", sweep.tiles(), lease.threads,
             [&](Index tile, const Workers::Stop& stop) { sweep.read(engine.pool(), sweep.tile(tile), stop, visit); });
}

void compare(ChunkPool& pool, const Series& sources, const Sweep::Strip& strip, const Series& cached, Index step) {
  const Extent all = Extent::whole(cached);
  std::vector<float> cells(strip.cells.size());
  read_window(
      pool, {&cached, step, strip.channel, Walk::over(all.cells.y, strip.rows), Walk::over(all.cells.x, strip.columns)},
      cells.data());
  const auto same = [](float a, float b) { return same_bits<std::uint32_t>(a) == same_bits<std::uint32_t>(b); };
  const Index i = std::mismatch(cells.begin(), cells.end(), strip.cells.begin(), same).first - cells.begin();
  if (i == std::ssize(cells)) return;
  const Variable& variable = sources.variables[sources.channels[strip.channel].variable];
  fail(ErrorCode::bad_data,
       "{}: differs from {}: '{}' at {}, row {}, column {} is {}, against {} there; convert again with --overwrite",
       cached.files[0]->shown, variable.locate(strip.step).segment->source.file->shown,
       cached.channels[strip.channel].name,
       cached.timeline.has_dates() ? format_time(cached.timeline.times[step], cached.timeline.calendar)
                                   : fmt::format("step {}", step),
       strip.rows.begin + i / strip.columns.size(), strip.columns.begin + i % strip.columns.size(), cells[i],
       strip.cells[i]);
}

Field recorded_sources(const ExistingCache& cache) {
  Field field = cache.marks.reading;
  for (const auto& source : cache.marks.sources) {
    if (zarr::stamp_of_source(source.path)) field.files.push_back(source.path);
  }
  if (field.files.empty())
    fail(ErrorCode::not_found,
         "{}: the files that it was made from are gone, such as {}; name them where they are now, with the cache after "
         "-o",
         cache.folder, cache.marks.sources.empty() ? "" : cache.marks.sources[0].path);
  return field;
}

void verify_folder(const ExistingCache& cache, const Job& job, const Field& files, const Hooks& hooks,
                   VerifyReport& report) {
  Field own = cache.own_field();
  own.name = files.name + "_cache";
  Reporter reporter{hooks};
  const OpenedJob opened{job_over(job, {cache.source_field(files, true), own}), reporter};
  const Series& sources = opened.fields()[0].series;
  const Series& cached = opened.fields()[1].series;
  const GridMap cells = match_sources(cached, sources);
  Engine engine{
      plan_memory(
          {.budget_bytes = job.memory.host_bytes, .index_bytes = opened.index_bytes(), .series = {&sources, &cached}}),
      threads_for(job), reporter};

  const StridedList& times = cached.timeline.times;
  const auto step_in_cache = [&](Index step) {
    return std::lower_bound(times.begin(), times.end(), sources.timeline.times[step]) - times.begin();
  };
  std::vector<bool> shared(sources.timeline.steps());
  std::vector<bool> orphaned(times.size(), true);
  for (Index step = 0; step < sources.timeline.steps(); ++step) {
    shared[step] = std::binary_search(times.begin(), times.end(), sources.timeline.times[step]);
    if (shared[step]) orphaned[step_in_cache(step)] = false;
  }
  const Index compared = std::count(shared.begin(), shared.end(), true);
  if (compared == 0)
    fail(ErrorCode::bad_data, "{}: has no time in common with {}; name its own sources", cache.folder,
         sources.files[0]->shown);

  Extent rest = Extent::whole(cached);
  rest.kept = std::make_shared<const std::vector<bool>>(std::move(orphaned));
  const Extent common{&sources,     {0, sources.timeline.steps()},
                      cells,        rest.rows,
                      rest.columns, std::make_shared<const std::vector<bool>>(std::move(shared))};
  sweep_over(engine, common, [&](const Sweep::Strip& strip) {
    compare(engine.pool(), sources, strip, cached, step_in_cache(strip.step));
  });
  sweep_over(engine, rest, [](const Sweep::Strip& /*reading it has tested its checksums*/) {});
  report.steps_compared = std::max(report.steps_compared, compared);
  report.steps_without_source = std::max(report.steps_without_source, std::ssize(times) - compared);
}

}  // namespace
}  // namespace cache

VerifyReport verify_cache(const std::filesystem::path& cache, Job job, const Hooks& hooks) {
  const std::filesystem::path root = expand_home(cache);
  VerifyReport report;
  if (!job.fields.empty()) {
    job = validated(std::move(job));
    for (const cache::FieldGroup& group : cache::group_fields(job))
      cache::verify_folder(cache::ExistingCache{zarr::folder_of_field(root, group.field.name)}, job, group.field, hooks,
                           report);
    return report;
  }
  std::set<std::filesystem::path> folders;
  for (const auto& entry : cache::marks_at(root).value_or(zarr::CacheMarks{}).folders)
    folders.insert(root / entry.second);
  for (const auto& folder : folders.empty() ? std::set{root} : folders) {
    const cache::ExistingCache existing{folder};
    cache::verify_folder(existing, job, cache::recorded_sources(existing), hooks, report);
  }
  return report;
}

}  // namespace gridstream
