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
#include "writers/cache/region_choice.hpp"
#include "writers/cache/source_record.hpp"
#include "writers/cache/step_arrays.hpp"
#include "writers/cache/step_choice.hpp"

namespace gridstream::cache {
namespace {

constexpr Index kDefaultTile = 64;

Codec wanted_codec(const ConvertOptions& options, Codec otherwise) {
  if (!options.codec) return otherwise;
  if (options.codec == ConvertOptions::Codec::none) return Codec::none;
  return options.codec == ConvertOptions::Codec::lz4 ? Codec::lz4 : Codec::zstd;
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
         "{}: was made with another `tile`, `codec` or `unpack`; leave them out to append, or use mode = \"overwrite\"",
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
    reporter.note(fmt::format("{}: leaving out {} before its last; only mode = \"overwrite\" can add those",
                              cache.folder, count_of(early, "step")));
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
      fail(ErrorCode::bad_data, "{}: counts whole seconds, and the new times have fractions; use mode = \"overwrite\"",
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
    fail(ErrorCode::invalid_job, "{}: was made {} runs = \"latest\"; append with the same, or use mode = \"overwrite\"",
         cache.folder, files.runs == RunChoice::none ? "with" : "without");
  }
  for (const VariableName& wanted : files.vars) {
    if (!cache.holds(wanted))
      fail(ErrorCode::invalid_job, "{}: has no variable '{}', and appending adds only steps; use mode = \"overwrite\"",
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
    const Source& old = cache.series.variable_named(variable.name)->segments[0].source;
    const bool keeps_stored = is_integer(old.packing.type);
    std::vector<Segment> added;
    for (const Index step : plan.steps) {
      const Segment* segment = variable.locate(step).segment;
      if (added.empty() || added.back().source.file != segment->source.file) added.push_back(*segment);
    }
    if (keeps_stored && !packs_like(added, old.packing)) {
      fail(ErrorCode::bad_data,
           "{}: keeps '{}' as the integers of its first files, and the new ones pack it otherwise; convert all files "
           "with mode = \"overwrite\" and `unpack`, after which any can be appended",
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
