#include "loader/cache/revisions.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "loader/cache/comparison.hpp"
#include "loader/cache/portions.hpp"
#include "loader/memory/memory_plan.hpp"
#include "readers/catalogue/index/stamp_judge.hpp"

namespace gridstream::cache {
namespace {

using Origin = zarr::CacheMarks::Origin;

/// Knows which portions of its sources a cache is sure to hold as they are now.
class Records {
 public:
  Records(const std::string& folder, const zarr::CacheMarks& marks)
      : edition_(marks.edition), written_ns_(stamp_of(folder + "/zarr.json").modified_ns), judge_(folder) {
    for (const Origin& origin : marks.sources) origins_[origin.path] = &origin;
  }

  [[nodiscard]] bool has(const std::string& path) const { return origins_.contains(path); }

  /// `root` is the stamp of the file, or of the store's root, and `now` is what `sources` have just given.
  /// A file that was put in another's place, even with its size and date, is compared once.
  bool vouch_for(const std::string& path, const FileStamp& root, const std::string& portion, const SourceStamp& now,
                 StampJudge::Sources sources) {
    if (const auto found = origins_.find(path); found != origins_.end()) {
      const Origin& origin = *found->second;
      const auto saved = origin.stamps.find(portion);
      if (saved != origin.stamps.end() && saved->second == now) return true;
      const bool seems_older = origin.stamps.empty() && origin.stamp == root && now.newest_ns <= written_ns_;
      if (seems_older && judge_.vouches_by_date(written_ns_, sources)) return true;
    }
    return judge_.was_compared(name_of(path, portion), now);
  }

  void note_compared(const std::string& path, const std::string& portion, const SourceStamp& now) {
    judge_.note_compared(name_of(path, portion), now);
  }

 private:
  [[nodiscard]] Index name_of(const std::string& path, const std::string& portion) const {
    return Digest{}.add(edition_).add(path).add(portion).value();
  }

  Index edition_;
  Index written_ns_;
  StampJudge judge_;
  std::map<std::string, const Origin*> origins_;
};

Engine engine_to_compare(const ExistingCache& cache, const OpenedJob& opened, Reporter& reporter) {
  const Job& job = opened.job();
  try {
    return {plan_memory({.budget_bytes = job.memory.host_bytes,
                         .index_bytes = opened.index_bytes() + cache.series.size_bytes,
                         .series = {&opened.fields()[0].series, &cache.series}}),
            threads_for(job), reporter};
  } catch (const Error& error) {
    fail(error.code(), "{}: must be compared with sources that have changed: {}", cache.folder, error.what());
  }
}

void compare_where_in_doubt(const ExistingCache& cache, const OpenedJob& opened, const Comparison& comparison,
                            Reporter& reporter) {
  Extent doubtful = comparison.shared();
  if (doubtful.steps.size() == 0) return;
  const Portions portions{doubtful, [&](Index step) { return comparison.step_in_cache(step); }};
  Records records{cache.folder, cache.marks};
  // Under that rule a later file may rightly have other values at the cache's steps.
  const bool keeps_first = opened.job().fields[0].duplicates == Duplicates::first;
  std::vector<bool> is_doubtful(doubtful.series->timeline.steps());
  std::vector<std::pair<const Portion*, SourceStamp>> compared;
  for (const Portion& portion : portions.all()) {
    const std::string path = path_of_origin(*portion.file);
    if (keeps_first && !records.has(path)) continue;
    const auto sources = [&](StampTaker& taker) { portions.add_stamps(portion, taker); };
    const SourceStamp now = take_stamp(sources);
    if (records.vouch_for(path, portion.file->stamp, portion.name, now, sources)) continue;
    compared.emplace_back(&portion, now);
    for (const Range steps : portion.steps)
      std::fill(is_doubtful.begin() + steps.begin, is_doubtful.begin() + steps.end, true);
  }
  if (compared.empty()) return;
  doubtful.keep(std::move(is_doubtful));
  Engine engine = engine_to_compare(cache, opened, reporter);
  comparison.require_same_values(engine, doubtful, Comparison::Absent::is_skipped);
  for (const auto& [portion, stamp] : compared)
    records.note_compared(path_of_origin(*portion->file), portion->name, stamp);
}

/// Throws if the files that a cache was made from no longer fit it.
Comparison comparison_with_origins(const ExistingCache& cache, const Series& origins) {
  try {
    return {cache.series, origins};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_data) throw;
    const std::string_view text = error.what();  // Its way out is for files that the user has named.
    fail(error.code(), "{}, though it was made from that; {}", text.substr(0, text.rfind("; ")), kWaysOutOfRevision);
  }
}

/// False if the files cannot be read as the cache's sources were.
bool try_to_compare(const ExistingCache& cache, const Job& job, Field files, Reporter& reporter) {
  Reporter quiet{{.note = [](std::string_view /*said when they were converted*/) {},
                  .interrupted =
                      [&reporter] {
                        reporter.poll();
                        return false;
                      }}};
  std::optional<OpenedJob> opened;
  try {
    opened.emplace(Job{.threads = job.threads, .memory = job.memory, .fields = {std::move(files)}}, quiet);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::interrupted || error.code() == ErrorCode::memory) throw;
    return false;
  }
  compare_where_in_doubt(cache, *opened, comparison_with_origins(cache, opened->fields()[0].series), reporter);
  return true;
}

/// For sources that no longer make one series, as when those of one variable have been deleted. Returns those
/// in which no variable can be read.
std::vector<std::string> compare_one_by_one(const ExistingCache& cache, const Job& job,
                                            const std::vector<std::string>& paths, Reporter& reporter) {
  const Field all = cache.source_field(cache.marks.reading, false);
  std::vector<std::string> unread;
  for (const std::string& path : paths) {
    bool is_read = false;
    for (const VariableName& variable : all.vars) {
      Field one = all;
      one.files = {path};
      one.vars = {variable};
      is_read = try_to_compare(cache, job, std::move(one), reporter) || is_read;
    }
    if (!is_read) unread.push_back(path);
  }
  return unread;
}

/// Whether a source on disk is surely unchanged, as far as can be told without opening it.
bool is_plainly_unchanged(const Origin& origin, const FileStamp& now, Records& records) {
  const std::string whole{Portion::kWholeFile};
  const bool is_one_file = origin.stamps.empty() ? !Location::of(origin.path).is_folder()
                                                 : origin.stamps.size() == 1 && origin.stamps.contains(whole);
  return is_one_file &&
         records.vouch_for(origin.path, now, whole, source_stamp_of(now), [&](StampTaker& taker) { taker.add(now); });
}

}  // namespace

void note_changed_origins(const std::string& folder, const zarr::CacheMarks& marks, Reporter& reporter) {
  std::vector<std::string> changed;
  for (const Origin& origin : marks.sources) {
    if (!is_url(origin.path) && zarr::stamp_of_source(origin.path).value_or(origin.stamp) != origin.stamp)
      changed.push_back(origin.path);
  }
  if (!changed.empty())
    reporter.note(
        fmt::format("{}: {} changed after it was made, so their values are compared", folder, abridge(changed, 2)));
}

void require_unrevised(const std::filesystem::path& folder, const Job& job, Reporter& reporter) {
  const Interruptible by_user{[&reporter] { reporter.poll(); }};
  const zarr::CacheMarks marks = marks_at(folder).value_or(zarr::CacheMarks{});
  if (marks.sources.empty()) return;
  Records records{absolute(folder), marks};
  Field files = marks.reading;
  std::vector<std::string> doubtful;
  for (const Origin& origin : marks.sources) {
    reporter.poll();
    // A cache must open without the network.
    const std::optional<FileStamp> now = is_url(origin.path) ? std::nullopt : zarr::stamp_of_source(origin.path);
    if (!now) continue;
    files.files.push_back(origin.path);
    if (!is_plainly_unchanged(origin, *now, records)) doubtful.push_back(origin.path);
  }
  if (doubtful.empty()) return;

  const ExistingCache cache{folder, job};
  const bool has_dates = cache.series.timeline.has_dates();
  const bool knows_steps = has_dates || files.files.size() == marks.sources.size();  // Or only by their order.
  const bool with_static = files.files[0] == marks.sources[0].path;  // Later files may have other static maps.
  if (knows_steps && try_to_compare(cache, job, cache.source_field(files, with_static), reporter)) return;
  const std::vector<std::string> unread = has_dates ? compare_one_by_one(cache, job, doubtful, reporter) : doubtful;
  if (unread.empty()) return;
  reporter.note(
      fmt::format("{}: cannot be compared with {}, which can no longer be read as before; it is used as it is",
                  cache.folder, abridge(unread, 2)));
}

void require_unrevised(const OpenedJob& opened, Reporter& reporter) {
  std::set<const SourceFile*> seen;
  for (const FieldData& field : opened.fields()) {
    for (const auto& file : field.series.files) {
      if (zarr::is_cache(*file) && !is_url(file->path) && seen.insert(file.get()).second)
        require_unrevised(file->path, opened.job(), reporter);
    }
  }
}

void require_agreement(const ExistingCache& cache, const OpenedJob& sources, Reporter& reporter) {
  const Interruptible by_user{[&reporter] { reporter.poll(); }};
  compare_where_in_doubt(cache, sources, Comparison{cache.series, sources.fields()[0].series}, reporter);
}

}  // namespace gridstream::cache
