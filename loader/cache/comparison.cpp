#include "loader/cache/comparison.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/values/dates.hpp"
#include "loader/read/map_window.hpp"
#include "readers/formats/chunk_scheme.hpp"
#include "readers/formats/source_stamps.hpp"

namespace gridstream::cache {
namespace {

/// A strip of the cache, to compare with the sources'.
constexpr Index kComparingBytes = 256 * kKiB;

/// Whether a store lacks the object that would hold a chunk. False for cells that lie in no such object.
bool lacks_chunk(const Source& source, const Position& chunk) {
  const Layout& layout = *source.layout;
  ArrayCells cells;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const Index first = chunk[axis] * layout.chunk[axis];
    cells.ranges.push_back({{first, first + 1}});
  }
  const std::optional<Location> object = first_object_of(source, cells);
  return object && !object->exists();
}

/// Gives a strip of the sources the cache's cells wherever its store lacks a chunk.
void cover_absent_chunks(const Sweep::Strip& strip, std::span<const float> cached) {
  const StoredWindow window = stored_window(strip.window);
  for_each_chunk_part(window, [&](const ChunkPart& part) {
    if (!lacks_chunk(*window.source, part.chunk)) return true;
    for (Index row = part.rect.rows.begin; row < part.rect.rows.end; ++row) {
      const Index first = row * strip.columns.size() + part.rect.columns.begin;
      std::copy_n(cached.begin() + first, part.rect.columns.size(), strip.cells.begin() + first);
    }
    return true;
  });
}

/// What a sum goes by beside the values, where a source has other numbers for it than the cache. Empty if not.
std::string difference_in_spans(const Variable& cached, const Variable& source, const Comparison& comparison) {
  const Description& then = *cached.description;
  const Description& now = *source.description;
  if (then.span_rule == now.span_rule && then.bucket.size != now.bucket.size)
    return fmt::format("buckets of {:g}, not {:g}", now.bucket.size, then.bucket.size);
  if (!cached.spans || !source.spans || source.spans->source != Spans::Source::bounds) return {};
  const Extent& shared = comparison.shared();
  for (Index step = shared.steps.begin; step < shared.steps.end; ++step) {
    if (!shared.has(step)) continue;
    const Range found = source.spans->of(*source.own, source.own_step(step));
    const Range kept = cached.spans->of(*cached.own, cached.own_step(comparison.step_in_cache(step)));
    if (std::abs(found.begin - kept.begin) > kSecond || std::abs(found.end - kept.end) > kSecond)
      return "other bounds at " + format_time(found.end, source.own->calendar);
  }
  return {};
}

}  // namespace

std::optional<Index> cached_step(const Timeline& cached, const Timeline& sources, Index step) {
  const Time run = sources.track_of(step).run;
  const std::optional<Track> track = cached.latest_track(0, run);
  if (!track || track->run != run) return std::nullopt;
  const Index found = cached.step_from(sources.times[step], *track);
  return found < track->steps.end && cached.times[found] == sources.times[step] ? std::optional{found} : std::nullopt;
}

void sweep_over(Engine& engine, const Extent& extent, FunctionRef<void(const Sweep::Strip&)> visit) {
  const Sweep sweep{extent};
  const ThreadLease lease = sweep.lease_threads(engine, kComparingBytes);
  sweep.read_all(engine, "verifying", lease.threads, visit);
}

Comparison::Comparison(const Series& cached, const Series& sources)
    : cached_(cached),
      sources_(sources),
      shared_{&sources,
              {0, sources.timeline.steps()},
              match_sources(cached, sources),
              cached.grid->y.size(),
              cached.grid->x.size()} {
  std::vector<bool> is_shared(sources.timeline.steps());
  for (Index step = 0; step < sources.timeline.steps(); ++step)
    is_shared[step] = cached_step(cached.timeline, sources.timeline, step).has_value();
  shared_.keep(std::move(is_shared));

  for (const Variable& source : sources.variables) {
    const Variable* own = cached.variable_named(source.name);
    if (const std::string difference = difference_in_spans(*own, source, *this); !difference.empty()) {
      fail(ErrorCode::bad_data, "{}: does not fit the cache {}: '{}' has {}; convert again with mode = \"overwrite\"",
           source.segments[0].source.file->shown, cached.files[0]->shown, source.name, difference);
    }
  }
}

Index Comparison::step_in_cache(Index step) const {
  return cached_step(cached_.timeline, sources_.timeline, step).value();
}

void Comparison::require_same_values(Engine& engine, const Extent& part, Absent absent) const {
  sweep_over(engine, part, [&](const Sweep::Strip& strip) { compare(engine.pieces(), strip, absent); });
}

void Comparison::compare(PieceCache& pieces, const Sweep::Strip& strip, Absent absent) const {
  const Variable& variable = sources_.variables[sources_.channels[strip.channel].variable];
  const Variable* own = cached_.variable_named(variable.name);
  const Index channel = own->channels.begin + strip.channel - variable.channels.begin;
  const Index step = step_in_cache(strip.step);
  const Extent all = Extent::whole(cached_);
  std::vector<float> cells(strip.cells.size());
  read_window(pieces,
              {&cached_, step, channel, Walk::over(all.cells.y, strip.rows), Walk::over(all.cells.x, strip.columns)},
              cells.data());
  const auto same = [](float a, float b) { return same_bits<std::uint32_t>(a) == same_bits<std::uint32_t>(b); };
  if (std::equal(cells.begin(), cells.end(), strip.cells.begin(), same)) return;
  if (absent == Absent::is_skipped) cover_absent_chunks(strip, cells);
  const Index i = std::mismatch(cells.begin(), cells.end(), strip.cells.begin(), same).first - cells.begin();
  if (i == std::ssize(cells)) return;
  const Timeline& timeline = cached_.timeline;
  fail(ErrorCode::bad_data, "{}: differs from {}: '{}' at {}, row {}, column {} is {}, against {} there; {}",
       cached_.files[0]->shown, variable.locate(strip.step).segment->source.file->shown, cached_.channels[channel].name,
       timeline.has_dates() ? format_time(timeline.times[step], timeline.calendar) : fmt::format("step {}", step),
       strip.rows.begin + i / strip.columns.size(), strip.columns.begin + i % strip.columns.size(), cells[i],
       strip.cells[i], absent == Absent::is_skipped ? kWaysOutOfRevision : "convert again with mode = \"overwrite\"");
}

}  // namespace gridstream::cache
