#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "gridstream/cache.hpp"
#include "loader/memory/memory_plan.hpp"
#include "storage/program/mounts.hpp"
#include "writers/cache/parts.hpp"
#include "writers/cache/shard_writer.hpp"
#include "writers/output/output_file.hpp"
#include "writers/output/staging_folder.hpp"

namespace gridstream {
namespace cache {
namespace {

namespace fs = std::filesystem;
using Mode = ConvertOptions::Mode;

/// A step's number, and its time in the plan, the schema and the encoded coordinate, with room to grow.
constexpr Index kBytesPerStep = 64;
/// No codec makes tiles larger than this, for each byte of cells.
constexpr double kWorstRatio = 1.25;
/// Indexes and summaries add to the tiles.
constexpr double kShardOverhead = 1.02;

/// One shard of one array of a folder.
struct Item {
  std::int32_t array;
  Index number;
};

void check_options(const ConvertOptions& options) {
  constexpr Index kLongestSide = 4096;
  if (options.parts < 1 || options.part < 0 || options.part >= options.parts)
    fail(ErrorCode::invalid_job, "there is no part {} of {}; count them from 0", options.part, options.parts);
  for (const Index side : options.tile.value_or(std::array<Index, 2>{1, 1})) {
    if (side < 1 || side > kLongestSide)
      fail(ErrorCode::invalid_job, "a tile's sides must be from 1 to {} cells; try 64", kLongestSide);
  }
}

fs::path resolve_target(const fs::path& written) {
  std::error_code error;
  fs::path path = weakly_canonical(absolute(fs::path{expand_home(written)}, error), error);
  if (!path.has_filename()) path = path.parent_path();
  if (error || !path.has_filename())
    fail(ErrorCode::invalid_job, "'{}' cannot be a cache; name a new folder, like cache.zarr", written.string());
  return path;
}

/// Long slabs come first, then the pool's reuse of chunks, then threads: that is the order of what they save.
std::vector<ShardWriter> writers_for(const FolderPlan& folder, Index spare_bytes) {
  std::vector<ShardWriter> writers;
  writers.reserve(folder.arrays.size());
  for (const ArrayPlan& array : folder.arrays) {
    const Index room_bytes = (spare_bytes - ShardWriter{folder, array, 0}.own_bytes()) / 2;
    writers.emplace_back(folder, array, std::min(room_bytes, ShardWriter::useful_slab_bytes(array)));
  }
  return writers;
}

/// For threads that may each use any of `writers`. Throws if the budget has no room for one.
ThreadLease lease_threads(Engine& engine, std::span<const ShardWriter> writers) {
  Index own_bytes = 0;
  Index pool_bytes = 0;
  for (const ShardWriter& writer : writers) {
    own_bytes = std::max(own_bytes, writer.own_bytes());
    pool_bytes = std::max(pool_bytes, writer.pool_bytes());
  }
  const Index spare_bytes = engine.pool().spare_bytes();
  const Index threads = std::clamp<Index>(spare_bytes / (own_bytes + pool_bytes), 1, engine.threads());
  if (auto memory = engine.pool().reserve(threads * own_bytes)) return {threads, std::move(memory)};
  fail(ErrorCode::memory,
       "writing a shard needs {} more than the memory budget has left; raise memory.host by that much",
       format_setting(own_bytes - spare_bytes));
}

class Conversion {
 public:
  Conversion(Job job, const fs::path& target, const ConvertOptions& options, Hooks hooks)
      : job_(validated(std::move(job))),
        target_(resolve_target(on_local_disk(target))),
        options_(options),
        reporter_(std::move(hooks)) {}

  ConvertReport run() {
    if (!job_.frozen.empty())
      fail_at(job_.origin, "frozen", "a frozen job has no cache; convert the new files themselves");
    if (options_.parts == 1) check_target();  // Early, and before anything is made beside it.
    StagingFolder staging{target_, options_.part, options_.parts, reporter_};
    const auto existing = marks_at(target_);
    appends_ = existing && options_.mode == Mode::append;
    plan(existing);
    // A part that is run again may find that the others have published meanwhile.
    const bool others_published =
        options_.parts > 1 && options_.mode == Mode::create && existing && existing->edition == run_;
    if (others_published || (appends_ && report_.steps == 0)) return {.published = true};
    check_target();
    staging.enter(run_);
    const fs::path store = appends_ ? target_ : staging.store();
    protect(store, staging.scratch());
    std::vector<std::vector<Item>> work = find_work(store);
    check_disk(work, staging.folder());
    write_shards(work, store, staging);
    if (staging.check_in()) publish(staging);
    report_.missing_parts = staging.missing_parts();
    return report_;
  }

 private:
  /// Whether there is a cache to replace.
  bool check_target() const {
    std::error_code ignored;
    if (!exists(target_, ignored) || (is_directory(target_, ignored) && fs::is_empty(target_, ignored))) return false;
    if (!marks_at(target_))
      fail(ErrorCode::io, "{}: exists and is not a gridstream cache, so it is left alone; name another output",
           target_.string());
    if (options_.mode == Mode::create)
      fail(ErrorCode::io,
           "{}: exists already; add later steps with mode = \"append\", or replace it with mode = \"overwrite\"",
           target_.string());
    if (options_.mode == Mode::overwrite) require_only_arrays(target_);
    return true;
  }

  void plan(const std::optional<zarr::CacheMarks>& existing) {
    const std::vector<FieldGroup> groups = group_fields(job_);
    if (appends_ && groups.size() > 1 && existing->folders.empty() &&
        (existing->parts.empty() || existing->parts.contains(""))) {
      fail(ErrorCode::invalid_job, "{}: holds one kind of files, and the job has {}; use mode = \"overwrite\"",
           target_.string(), groups.size());
    }
    for (const FieldGroup& group : groups) {
      if (appends_) {
        plan_later_steps(group, groups.size() == 1);
      } else {
        plan_folders(group, groups.size() == 1);
      }
    }
    Digest digest;
    for (const FolderPlan& folder : folders_) {
      require_outside(folder);
      require_shareable(folder);
      digest.add(folder.folder).add(folder.digest);
      index_bytes_ += std::max(folder.opened->index_bytes(), folder.opened->grid_memory().held_bytes());
      index_bytes_ += kBytesPerStep * std::ssize(folder.steps);
      report_.steps = std::max(report_.steps, std::ssize(folder.steps));
    }
    marks_.id = marks_.edition = run_ = is_one_folder() ? folders_[0].digest : digest.value();
  }

  [[nodiscard]] bool is_one_folder() const { return folders_.size() == 1 && folders_[0].folder.empty(); }

  void plan_folders(const FieldGroup& group, bool is_only_group) {
    const GroupParts found = split_into_parts(job_, group, reporter_);
    const bool is_alone = is_only_group && found.is_whole();
    const Index first = std::ssize(folders_);
    zarr::CacheMarks::Parts parts{.variables = found.variables};
    for (const GroupPart& part : found.parts) {
      const std::string folder =
          found.is_whole() ? group.field.name : fmt::format("{}.{}", group.field.name, parts.parts.size() + 1);
      parts.parts.push_back({folder, part.labels});
      folders_.push_back(
          plan_new(job_, group, part.field, is_alone ? Grouping::alone : Grouping::among_others, options_, reporter_));
      folders_.back().folder = is_alone ? "" : folder + "/";
    }
    const auto lies_outside = [](const FolderPlan& folder) { return folder.lies_outside_splits; };
    if (std::all_of(folders_.begin() + first, folders_.end(), lies_outside))
      fail_outside_splits(folders_[first], reporter_);
    for (const std::string& member : group.members) {
      if (found.is_whole()) {
        marks_.folders[member] = group.field.name;
      } else {
        marks_.parts[is_only_group ? "" : member] = parts;
      }
    }
  }

  void plan_later_steps(const FieldGroup& group, bool is_only_group) {
    const auto plan_one = [&](const std::string& folder, const ExistingCache& cache, const Field& files) {
      const Timeline& timeline = cache.series.timeline;
      const bool is_among_others = !is_only_group || !folder.empty();
      if (is_among_others && timeline.steps() == 1 && !timeline.has_dates()) return;  // Static.
      if (!timeline.has_dates())
        fail(ErrorCode::invalid_job, "{}: has no dates to tell later steps by; use mode = \"overwrite\"", cache.folder);
      folders_.push_back(plan_append(job_, group, files, cache, options_, reporter_));
      folders_.back().folder = folder;
    };
    for_each_folder(target_, job_, group, reporter_, plan_one);
  }

  /// Closes the cache, and the folder in which shards are written, to whoever may not read all of its sources.
  void protect(const fs::path& store, const fs::path& scratch) const {
    Audience audience{target_.parent_path()};
    for (const FolderPlan& folder : folders_) {
      if (folder.portions) folder.portions->add_readers(audience);
    }
    for (const fs::path& folder : {store, scratch}) restrict_permissions(folder, audience.permissions());
  }

  /// The parts must know that they all read the same values.
  void require_shareable(const FolderPlan& folder) const {
    for (const auto& file : folder.opened->fields()[0].series.files) {
      if (options_.parts > 1 && is_transient(file->path))
        fail(ErrorCode::invalid_job,
             "{}: has no version by which other processes could know it; convert it in one part", file->shown);
    }
  }

  void require_outside(const FolderPlan& folder) const {
    for (const auto& file : folder.opened->fields()[0].series.files) {
      const std::string source = (weakly_canonical(fs::path{file->path}) / "").string();
      const std::string target = (target_ / "").string();
      if (source.starts_with(target) || target.starts_with(source))
        fail(ErrorCode::invalid_job, "{}: would be written over or into its own source, {}; name another output",
             target_.string(), file->shown);
    }
  }

  [[nodiscard]] bool is_finished(const Location& store, const FolderPlan& folder, const Item& item) const {
    reporter_.poll();
    const ArrayPlan& array = folder.arrays[item.array];
    const auto shard =
        store.child(folder.folder + zarr::key_at(array.layout, array.shard_at(item.number))).open_if_present();
    const auto trailer = shard ? zarr::read_trailer(*shard, array.layout) : std::nullopt;
    return trailer && trailer->run == folder.digest;
  }

  /// Each part takes one stretch of each array, so that all have the same mix of work.
  std::vector<std::vector<Item>> find_work(const fs::path& path) {
    const Location store = Location::of(path);
    std::vector<std::vector<Item>> work;
    Index turn = options_.part;
    for (const FolderPlan& folder : folders_) {
      std::vector<Item>& items = work.emplace_back();
      for (std::int32_t array = 0; array < std::ssize(folder.arrays); ++array) {
        const auto edge = [&](Index part) {
          return mul_add_div(folder.arrays[array].shard_count(), part, 0, options_.parts);
        };
        const Index own = turn++ % options_.parts;
        for (Index number = edge(own); number < edge(own + 1); ++number) {
          if (is_finished(store, folder, {array, number})) {
            ++report_.shards_reused;
          } else {
            items.push_back({array, number});
            report_.cell_bytes += folder.arrays[array].cell_bytes_of(folder.arrays[array].shard_at(number));
          }
        }
      }
      index_bytes_ += static_cast<Index>(items.capacity() * sizeof(Item));
    }
    return work;
  }

  /// It takes the whole budget, so only one folder has one at a time.
  Engine engine_for(const FolderPlan& folder) {
    MemoryNeeds needs{.budget_bytes = job_.memory.host_bytes, .index_bytes = index_bytes_, .slots = 1};
    for (const ArrayPlan& array : folder.arrays) {
      needs.series.push_back(array.maps.series);
      needs.slot_bytes = std::max(needs.slot_bytes, ShardWriter{folder, array, 0}.own_bytes());
    }
    return {plan_memory(needs), threads_for(job_), reporter_};
  }

  /// The disk that some shards of a folder will take, judged by compressing a few tiles of each array.
  double sampled_bytes(const FolderPlan& folder, const std::vector<Item>& items) {
    if (items.empty()) return 0;
    Engine engine = engine_for(folder);
    std::map<Index, double> ratios;
    double bytes = 0;
    for (const Item& item : items) {
      const ArrayPlan& array = folder.arrays[item.array];
      if (!ratios.contains(item.array)) ratios[item.array] = ShardWriter{folder, array, 0}.sample_ratio(engine);
      bytes += ratios[item.array] * static_cast<double>(array.cell_bytes_of(array.shard_at(item.number)));
    }
    return bytes;
  }

  void check_disk(const std::vector<std::vector<Item>>& work, const fs::path& place) {
    const auto for_all_parts = [&](double bytes) {
      return static_cast<Index>(kShardOverhead * bytes * static_cast<double>(options_.parts));
    };
    // The other parts may have written some of their shares already.
    std::error_code unknown;
    const auto free = static_cast<Index>(std::min<std::uintmax_t>(fs::space(place, unknown).available, kHuge));
    if (unknown || for_all_parts(kWorstRatio * static_cast<double>(report_.cell_bytes)) <= free) return;
    double sampled = 0;
    for (std::size_t i = 0; i < work.size(); ++i) sampled += sampled_bytes(folders_[i], work[i]);
    const Index needed = for_all_parts(sampled);
    if (needed / options_.parts > free) {
      fail(ErrorCode::io,
           "{}: needs about {} more of disk, and {} is free; free some space, write elsewhere, or use codec = \"zstd\"",
           target_.string(), format_bytes(needed), format_bytes(free));
    }
    if (needed > free)
      reporter_.note(fmt::format("{}: all parts need about {} of disk, and {} is free", target_.string(),
                                 format_bytes(needed), format_bytes(free)));
  }

  Index write_shard(const FolderPlan& folder, const ShardWriter& writer, const Item& item, const StoreWriter& store,
                    PieceCache& pieces) {
    const ArrayPlan& array = folder.arrays[item.array];
    const Position shard = array.shard_at(item.number);
    const std::string key = folder.folder + zarr::key_at(array.layout, shard);
    std::unique_ptr<Object> previous;
    if (shard[0] * zarr::shard_shape(array.layout)[0] < array.kept_steps) {
      previous = Location::of(target_).child(key).open_if_present();
      if (!previous || !zarr::read_summaries(*previous, array.layout, true))
        fail(ErrorCode::bad_data,
             "{}: this shard is missing or damaged, so it cannot be extended; convert again with mode = \"overwrite\"",
             (target_ / key).string());
    }
    const auto out = store.start(key);
    const Index size = writer.write({pieces, shard, out->file(), previous.get(), folder.digest, cell_bytes_done_});
    out->publish();
    return size;
  }

  void write_shards(const std::vector<std::vector<Item>>& work, const fs::path& path, const StagingFolder& staging) {
    const StoreWriter store{path, staging.scratch()};
    const Index total = ceil_div(report_.cell_bytes, kMiB);
    Progress progress{reporter_, "converting, in MiB", total};
    std::atomic<Index> stored_bytes = 0;
    for (std::size_t i = 0; i < work.size(); ++i) {
      if (work[i].empty()) continue;
      FolderPlan& folder = folders_[i];
      Engine engine = engine_for(folder);
      const std::vector<ShardWriter> writers = writers_for(folder, engine.pool().spare_bytes());
      const ThreadLease lease = lease_threads(engine, writers);
      engine.run(
          std::ssize(work[i]), lease.threads,
          [&](Index n) {
            stored_bytes += write_shard(folder, writers[work[i][n].array], work[i][n], store, engine.pieces());
          },
          [&](Index n, Needs& needs) {
            const Item& item = work[i][n];
            writers[item.array].announce(engine.pieces(), folder.arrays[item.array].shard_at(item.number), needs);
          },
          [&](Index /*done*/) { progress.update(std::min(cell_bytes_done_ / kMiB, total - 1)); });
      report_.shards_written += std::ssize(work[i]);
    }
    progress.update(total);
    report_.stored_bytes = stored_bytes;
    sync_folders(path);
  }

  void publish(StagingFolder& staging) {
    const fs::path path = appends_ ? target_ : staging.store();
    const Location store = Location::of(path);
    for (const FolderPlan& folder : folders_) {
      for (std::int32_t array = 0; array < std::ssize(folder.arrays); ++array) {
        for (Index number = 0; number < folder.arrays[array].shard_count(); ++number) {
          if (is_finished(store, folder, {array, number})) continue;
          staging.reopen();
          fail(ErrorCode::io, "{}: a finished shard has gone from {}; run all parts again", target_.string(),
               staging.folder().string());
        }
      }
    }
    make_folder(staging.scratch());
    for (const FolderPlan& folder : folders_) folder.commit(path, staging.scratch());
    if (appends_) {
      staging.finish();
    } else {
      Json outer{{"zarr_format", 3}, {"node_type", "group"}};
      marks_.mark(outer);
      if (!is_one_folder()) StoreWriter{path, staging.scratch()}.put_documents(outer);
      staging.publish(check_target());
    }
    report_.published = true;
  }

  const Job job_;
  const fs::path target_;
  const ConvertOptions options_;

  Reporter reporter_;

  bool appends_ = false;
  std::vector<FolderPlan> folders_;
  zarr::CacheMarks marks_;  ///< Of the outer group, where there are several folders.
  Index run_ = 0;
  Index index_bytes_ = 0;
  std::atomic<Index> cell_bytes_done_ = 0;
  ConvertReport report_;
};

}  // namespace
}  // namespace cache

ConvertReport convert(Job job, const std::filesystem::path& cache, const ConvertOptions& options, Hooks hooks) {
  cache::check_options(options);
  try {
    return cache::Conversion{std::move(job), cache, options, std::move(hooks)}.run();
  } catch (const std::filesystem::filesystem_error& error) {
    fail(ErrorCode::io, "{}: {}; check it, then run the same command again", error.path1().string(),
         error.code().message());
  }
}

}  // namespace gridstream
