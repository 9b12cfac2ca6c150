#include "writers/cache/plan.hpp"

#include <numeric>

#include "config/packing.hpp"
#include "config/spans.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/threads/interruption.hpp"
#include "loader/cache/comparison.hpp"
#include "loader/cache/revisions.hpp"
#include "readers/cf/describe.hpp"
#include "readers/formats/zarr/chunks/shard.hpp"
#include "readers/formats/zarr/metadata/metadata.hpp"
#include "writers/cache/step_arrays.hpp"
#include "writers/cache/step_choice.hpp"

namespace gridstream::cache {
namespace {

constexpr Index kDefaultTile = 64;
/// Shards grow in time to about this many tiles: few files, yet an index that is quick to read.
constexpr Index kUsualTiles = 4096;
/// They shrink in space to this, so that one thread's share stays small and a kill loses little.
constexpr Index kMostTiles = 4 * kUsualTiles;
constexpr Index kMostShardBytes = 256 * kMiB;

Codec wanted_codec(const ConvertOptions& options, Codec otherwise) {
  if (!options.codec) return otherwise;
  if (options.codec == ConvertOptions::Codec::none) return Codec::none;
  return options.codec == ConvertOptions::Codec::lz4 ? Codec::lz4 : Codec::zstd;
}

/// Shards follow the source's chunks in time and channels, so that no two need the same chunk at length.
std::vector<Index> choose_shard(const OutMaps& maps, const std::vector<Index>& tile) {
  const Variable& variable = maps.source();
  const Layout& stored = variable.description->layout;
  const int y = maps.rank() - 2;
  const Index tile_bytes = product(tile) * size_bytes(maps.type);
  const Index most = std::clamp<Index>(kMostShardBytes / tile_bytes, 1, kMostTiles);
  std::vector<Index> shard(maps.rank(), 1);
  Index room = most;
  for (int axis = 0; axis < y; ++axis) {
    const int from = maps.has_steps ? axis - 1 : axis;
    const Index chunk = from < 0 ? stored.chunk_steps() : stored.chunk[variable.description->channel_axes[from].axis];
    shard[axis] = std::min({chunk, maps.shape[axis], room});
    room /= shard[axis];
  }
  for (const int axis : {y + 1, y}) {
    const Index tiles = ceil_div(maps.shape[axis], tile[axis]);
    shard[axis] = ceil_div(tiles, ceil_div(tiles, room));
    room /= shard[axis];
  }
  if (maps.has_steps) {
    Index factor =
        std::clamp<Index>(std::min(kUsualTiles, most / 4 + 1) / product(shard), 1, ceil_div(maps.shape[0], shard[0]));
    // If shards end where files do, an append of whole files touches no old one.
    const Index per_file = ceil_div(stored.steps(), shard[0]);
    for (Index even = factor; 2 * even > factor; --even) {
      if (per_file % even != 0 && even % per_file != 0) continue;
      factor = even;
      break;
    }
    shard[0] *= factor;
  }
  for (int axis = y; axis < maps.rank(); ++axis) shard[axis] *= tile[axis];
  return shard;
}

ArrayPlan plan_array(OutMaps maps, const Json& document, Index kept_steps) {
  ArrayPlan plan{.layout = zarr::array_from_v3(maps.name + "/", document).layout,
                 .encoder = {codec_of(document), size_bytes(maps.type)},
                 .kept_steps = kept_steps};
  const std::vector<Index> shard = zarr::shard_shape(plan.layout);
  for (int axis = 0; axis < maps.rank(); ++axis) plan.shards.push_back(ceil_div(maps.shape[axis], shard[axis]));
  plan.shards[0] -= kept_steps / shard[0];
  plan.maps = std::move(maps);
  return plan;
}

/// The shortest run of cells that holds all that are used. It may go round the end of an axis that wraps.
std::pair<AxisMap, std::vector<double>> covering(const GridAxis& axis, const std::vector<bool>& used, bool wraps) {
  const Index size = axis.size();
  Index first = std::find(used.begin(), used.end(), true) - used.begin();
  Index last = used.rend() - std::find(used.rbegin(), used.rend(), true) - 1;
  Index widest = size - 1 - last + first;
  for (Index cell = first, previous = first, end = last; wraps && cell <= end; ++cell) {
    if (!used[cell]) continue;
    if (const Index gap = cell - previous - 1; gap > widest) {
      widest = gap;
      first = cell;
      last = previous;
    }
    previous = cell;
  }
  const AxisMap cells{first, 1, size};
  std::vector<double> values;
  for (Index i = 0; i < size - widest; ++i) values.push_back(axis.values[cells(i)]);
  return {cells, values};
}

/// Of a flat grid, just those that are used.
void choose_cells(const Grid& grid, const std::vector<bool>& used, GridMemory& memory, SchemaRequest& request) {
  const Index count = std::count(used.begin(), used.end(), true);
  const auto first = std::find(used.begin(), used.end(), true);
  Index next = first - used.begin();
  request.cells.x = {next, 1, grid.x.size()};
  if (std::find(first, first + count, false) != first + count) {
    const auto list_cells = [&](Index /*first*/, std::span<Index> piece) {
      for (Index& cell : piece) {
        while (!used[next]) ++next;
        cell = next++;
      }
    };
    request.cells.x = AxisMap::onto(memory.list<Index>(count, list_cells), grid.x.size());
  }
  request.x = memory.pick(grid.x.values, request.cells.x, count);
}

void choose_region(const OpenedJob& opened, SchemaRequest& request) {
  const Grid& grid = *request.field.series.grid;
  std::vector<bool> rows(grid.y.size());
  std::vector<bool> columns(grid.x.size());
  for (const Split& split : opened.job().splits) {
    const View view = view_of(opened, split);
    for (Index i = 0; i < view.y.size(); ++i) rows[view.y.cells(i)] = true;
    for (Index i = 0; i < view.x.size(); ++i) columns[view.x.cells(i)] = true;
  }
  std::tie(request.cells.y, request.y) = covering(grid.y, rows, false);
  if (grid.is_flat) return choose_cells(grid, columns, opened.grid_memory(), request);
  std::tie(request.cells.x, request.x) = covering(grid.x, columns, grid.is_global());
}

/// What the sources hold of the cache once the plan is done: its new steps, and those of `earlier`.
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

/// Records the files that the new steps come from, and seals the plan.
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

void require_same_settings(const ExistingCache& cache, const Json& document, const Layout& layout,
                           const ConvertOptions& options) {
  const auto same_tile = [&](int i) {
    const int axis = layout.rank() - 2 + i;
    return std::min((*options.tile)[i], layout.shape[axis]) == layout.chunk[axis];
  };
  if (wanted_codec(options, codec_of(document)) != codec_of(document) ||
      (options.tile && !(same_tile(0) && same_tile(1))) || (options.unpack && is_integer(layout.type))) {
    fail(ErrorCode::invalid_job,
         "{}: was made with another --tile, --codec or --unpack; leave them out to append, or use --overwrite",
         cache.folder);
  }
}

/// Leaves the steps that are later than the cache's last.
void keep_later_steps(FolderPlan& plan, const ExistingCache& cache, Reporter& reporter) {
  const Timeline& old = cache.series.timeline;
  const Timeline& timeline = plan.opened->fields()[0].series.timeline;
  const auto place = [](const Timeline& in, Index step) { return std::pair{in.track_of(step).run, in.times[step]}; };
  const auto is_no_later = [&](Index step) { return place(timeline, step) <= place(old, old.steps() - 1); };
  const Index early = std::count_if(plan.steps.begin(), plan.steps.end(),
                                    [&](Index step) { return is_no_later(step) && !cached_step(old, timeline, step); });
  if (early > 0) {
    reporter.note(fmt::format("{}: leaving out {} before its last; only --overwrite can add those", cache.folder,
                              count_of(early, "step")));
  }
  std::erase_if(plan.steps, is_no_later);
}

zarr::CacheMarks marks_for(const Field& part, const Series& series, const Schema& schema) {
  zarr::CacheMarks marks{.time_dimension = schema.time_dimension, .reading = part};
  marks.reading.spans.clear();
  for (const Variable& variable : series.variables) {
    if (const StatedSpan* span = span_for(part, variable.name)) marks.reading.spans[variable.description->name] = *span;
  }
  for (const OutMaps& maps : schema.maps) {
    if (!maps.is_coordinate) marks.variables[maps.source().description->name] = maps.name;
  }
  return marks;
}

/// Gives the schema the arrays that grow with the steps. Series with no grid are among those, and no maps.
void add_step_arrays(Schema& schema, const StepTable& table, const zarr::CacheMarks& marks) {
  if (table.timeline().has_dates()) {
    std::vector<OutCoordinate> times = table.times(marks, "");
    schema.coordinates[0] = std::move(times[0]);
    schema.coordinates.insert(schema.coordinates.end(), times.begin() + 1, times.end());
  }
  const auto is_gridless = [](const OutMaps& maps) { return maps.source().description->is_gridless(); };
  for (const OutMaps& maps : schema.maps) {
    if (!is_gridless(maps)) continue;
    OutArray array = static_cast<const OutArray&>(maps);
    array.dimensions.resize(array.dimensions.size() - 2);
    array.shape.resize(array.shape.size() - 2);
    schema.coordinates.push_back(table.values(maps.source().description->name, std::move(array)));
  }
  std::erase_if(schema.maps, is_gridless);
}

/// The arrays that grow with the steps, with the cache's and the new ones. Returns how many steps those are.
Index extend_step_arrays(FolderPlan& plan, const ExistingCache& cache, Json& documents) {
  std::vector<Index> kept(plan.kept_steps);
  std::iota(kept.begin(), kept.end(), 0);
  StepTable table;
  table.add(cache.series, kept);
  table.add(plan.opened->fields()[0].series, plan.steps);
  plan.coordinates = table.times(cache.marks, cache.folder);
  for (const OutCoordinate& times : plan.coordinates) {
    if (documents.at(times.name).at("attributes").at("units") != times.attributes.text("units"))
      fail(ErrorCode::bad_data, "{}: counts whole seconds, and the new times have fractions; use --overwrite",
           cache.folder);
    documents[times.name] = coordinate_document(times);
  }
  for (const Variable& variable : cache.series.variables) {
    if (!variable.description->is_gridless() || variable.is_static) continue;
    const std::string& name = cache.marks.variables.at(variable.name);
    documents[name]["shape"][0] = table.timeline().steps();
    plan.coordinates.push_back(
        table.values(variable.name, {.name = name, .shape = documents[name]["shape"], .type = DType::float32}));
  }
  return table.timeline().steps();
}

}  // namespace

Position ArrayPlan::shard_at(Index number) const {
  Position position{};
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    position[axis] = number % shards[axis];
    number /= shards[axis];
  }
  position[0] += kept_steps / zarr::shard_shape(layout)[0];
  return position;
}

std::vector<Range> ArrayPlan::cells_of(const Position& shard) const {
  const std::vector<Index> shape = zarr::shard_shape(layout);
  std::vector<Range> cells(layout.rank());
  for (int axis = 0; axis < layout.rank(); ++axis)
    cells[axis] = {shard[axis] * shape[axis], std::min((shard[axis] + 1) * shape[axis], layout.shape[axis])};
  cells[0].begin = std::max(cells[0].begin, kept_steps);
  return cells;
}

Index ArrayPlan::cell_bytes_of(const Position& shard) const {
  Index bytes = encoder.cell_bytes;
  for (const Range cells : cells_of(shard)) bytes *= cells.size();
  return bytes;
}

void FolderPlan::commit(const std::filesystem::path& cache, const std::filesystem::path& scratch) const {
  if (steps.empty()) return;
  const StoreWriter store{cache / folder, scratch};
  for (const OutCoordinate& coordinate : coordinates) store.put_coordinate(coordinate, kept_steps);
  store.put_documents(root);
}

void fail_outside_splits(const FolderPlan& plan, Reporter& reporter) {
  const Split& split = plan.opened->job().splits[0];
  select(*plan.opened, split, view_of(*plan.opened, split), reporter);
}

FolderPlan plan_new(const Job& job, const FieldGroup& group, const Field& part, Grouping grouping,
                    const ConvertOptions& options, Reporter& reporter) {
  FolderPlan plan{.opened = std::make_unique<const OpenedJob>(job_over(job, {part}), reporter)};
  require_unrevised(*plan.opened, reporter);
  const FieldData& field = plan.opened->fields()[0];
  const Timeline& timeline = field.series.timeline;
  const bool is_static =
      timeline.kind == TimeAxis::Kind::none || (grouping != Grouping::alone && timeline.steps() == 1);
  if (!is_static) plan.steps = steps_to_cache(*plan.opened, group);
  plan.lies_outside_splits = !is_static && plan.steps.empty();
  if (plan.steps.empty()) plan.steps = {0};

  StepTable table;
  table.add(field.series, plan.steps);
  SchemaRequest request{.field = field, .timeline = table.timeline(), .unpack = options.unpack};
  choose_region(*plan.opened, request);
  if (timeline.kind == TimeAxis::Kind::steps && plan.steps[0] > 0) request.timeline.kind = TimeAxis::Kind::numbers;
  const Interruptible by_user = plan.opened->interruptible();
  Schema schema = make_schema(request, plan.opened->grid_memory());
  zarr::CacheMarks marks = marks_for(part, field.series, schema);
  table.name_arrays(schema, group.uses, marks);
  add_step_arrays(schema, table, marks);

  Json documents = Json::object();
  for (const OutCoordinate& coordinate : schema.coordinates)
    documents[coordinate.name] = coordinate_document(coordinate);
  for (OutMaps& maps : schema.maps) {
    std::vector<Index> tile(maps.rank(), 1);
    const Index usual = schema.is_flat ? kDefaultTile * kDefaultTile : kDefaultTile;
    for (int i = 0; i < 2; ++i)
      tile[maps.rank() - 2 + i] = std::min(options.tile ? (*options.tile)[i] : usual, maps.shape[maps.rank() - 2 + i]);
    const Json& document = documents[maps.name] =
        array_document(maps, tile, choose_shard(maps, tile), wanted_codec(options, Codec::lz4));
    plan.arrays.push_back(plan_array(std::move(maps), document, 0));
  }
  plan.root = group_document(schema.attributes, documents);
  plan.coordinates = std::move(schema.coordinates);
  plan.grid_coordinates = std::move(schema.grid_coordinates);

  const Extent nothing_yet{&field.series, {}, request.cells, std::ssize(request.y), std::ssize(request.x)};
  plan.portions = portions_after(plan, nothing_yet, Timeline{});
  add_sources(plan, *plan.portions, marks, reporter);
  return plan;
}

FolderPlan plan_append(const Job& job, const FieldGroup& group, const Field& files, const ExistingCache& cache,
                       const ConvertOptions& options, Reporter& reporter) {
  if (files.runs != cache.marks.reading.runs) {
    fail(ErrorCode::invalid_job, "{}: was made {} runs = \"latest\"; append with the same, or use --overwrite",
         cache.folder, files.runs == RunChoice::none ? "with" : "without");
  }
  for (const VariableName& wanted : files.vars) {
    if (!cache.holds(wanted))
      fail(ErrorCode::invalid_job, "{}: has no variable '{}', and --append adds only steps; use --overwrite",
           cache.folder, wanted.stored);
  }
  FolderPlan plan{
      .opened = std::make_unique<const OpenedJob>(job_over(job, {cache.source_field(files, false)}), reporter),
      .kept_steps = cache.series.timeline.steps(),
      .root = cache.root};
  const Series& series = plan.opened->fields()[0].series;
  const Extent shared = Comparison{cache.series, series}.shared();
  require_unrevised(cache.folder, job, reporter);
  require_agreement(cache, *plan.opened, reporter);
  plan.steps = steps_to_cache(*plan.opened, group);
  keep_later_steps(plan, cache, reporter);
  if (plan.steps.empty()) return plan;

  Json& documents = plan.root["consolidated_metadata"]["metadata"];
  const Index steps = extend_step_arrays(plan, cache, documents);
  for (Index i = 0; i < std::ssize(series.variables); ++i) {
    const Variable& variable = series.variables[i];
    if (variable.description->is_gridless()) continue;
    const auto own = std::find_if(cache.series.variables.begin(), cache.series.variables.end(),
                                  [&](const Variable& v) { return v.name == variable.name; });
    const Source& old = own->segments[0].source;
    const bool keeps_stored = is_integer(old.packing.type);
    std::vector<Segment> added;
    for (const Index step : plan.steps) {
      const Segment* segment = variable.locate(step).segment;
      if (added.empty() || added.back().source.file != segment->source.file) added.push_back(*segment);
    }
    if (keeps_stored && !packs_like(added, old.packing)) {
      fail(ErrorCode::bad_data,
           "{}: keeps '{}' as the integers of its first files, and the new ones pack it otherwise; convert all files "
           "with "
           "--overwrite --unpack, after which any can be appended",
           cache.folder, variable.name);
    }
    const std::string& name = cache.marks.variables.at(variable.name);
    require_same_settings(cache, documents[name], *old.layout, options);
    documents[name]["shape"][0] = steps;
    OutMaps maps{{.name = name, .shape = documents[name]["shape"], .type = old.packing.type}};
    maps.series = &series;
    maps.variable = i;
    maps.cells = shared.cells;
    maps.has_steps = true;
    maps.packing = old.packing;
    maps.keeps_stored = keeps_stored;
    plan.arrays.push_back(plan_array(std::move(maps), documents[name], plan.kept_steps));
  }
  zarr::CacheMarks marks = cache.marks;
  plan.portions = portions_after(plan, shared, cache.series.timeline);
  add_sources(plan, *plan.portions, marks, reporter);
  return plan;
}

}  // namespace gridstream::cache
