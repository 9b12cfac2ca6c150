#include "loader/statistics/field_contents.hpp"

#include <algorithm>

#include "config/transforms.hpp"
#include "core/threads/interruption.hpp"
#include "loader/fields/selection.hpp"
#include "loader/read/extent_sources.hpp"
#include "readers/formats/chunks/chunk_reader.hpp"
#include "readers/formats/zarr/chunks/objects.hpp"
#include "readers/formats/zarr/store.hpp"

namespace gridstream {
namespace {

/// Sampling a store takes reads, while a file's fingerprint is known from its opening.
constexpr Index kMostSampledArrays = 8;

struct DataDigests {
  std::string data, settled;
};

/// Of some of a file's chunks that hold the cells, and no later steps. Empty if only a library can find them.
std::optional<Index> sample_full_chunks(const Source& source, const ArrayCells& cells) {
  constexpr Index kSampled = 4;
  constexpr Index kSampledBytes = 4 * kKiB;
  const Layout& layout = *source.layout;
  if (layout.scheme->traits().decoding == Decoding::library) return std::nullopt;
  Position chunk{};
  for (int axis = 0; axis < layout.rank(); ++axis) chunk[axis] = cells.ranges[axis][0].begin / layout.chunk[axis];
  const int growing = std::max(cells.growing_axis, 0);
  const Index first = chunk[growing];
  const Index full = cells.growing_axis < 0 ? 1 : cells.end / layout.chunk[growing] - first;
  const Index count = std::min(full, kSampled);
  ChunkReader chunks{0};
  ReadCounters unused;
  const auto reader = chunks.open(source, unused);
  Digest digest;
  add_packing(digest, source.packing);
  for (Index i = 0; i < count; ++i) {
    chunk[growing] = first + i * (full - 1) / std::max<Index>(count - 1, 1);
    const std::optional<StoredChunk> stored = reader->locate(chunk);
    if (!stored) continue;
    if (stored->object == nullptr) return std::nullopt;
    digest.add(stored->object->read_some(stored->bytes.begin, std::min(stored->bytes.size(), kSampledBytes)));
  }
  return digest.value();
}

/// What stands for `sample` in the array with a variable's last step, where more steps may be added.
Index settled_sample(const Source& source, const ArrayCells& cells, Index sample) {
  if (source.layout->scheme->digest_of_held(cells)) return sample;  // That is of these cells alone.
  if (!source.file->store)
    return source.file->is_remote() ? sample : sample_full_chunks(source, cells).value_or(sample);
  if (source.file->store->format() != zarr::kFormatName) return sample;  // That is of its first step.
  const zarr::ObjectRows objects{*source.layout, cells};
  return objects.is_full(objects.rows()[0]) ? sample : zarr::digest_of_coding(*source.layout);
}

DataDigests digest_of_data(const FieldData& field, const Extent& extent) {
  Digest digest = extent.digest_of_times();
  const std::vector<Range> stretches = stretches_of(extent);
  const Series& series = *extent.series;
  Digest settled = digest;
  Index arrays_in_stores = 0;
  Index last_arrays = 0;
  for (const Variable& variable : series.variables) {
    if (variable.is_derived) continue;
    const std::vector<Range> steps = steps_behind(series, variable, field.sum_of(variable), stretches);
    for_each_array({extent, variable, steps}, [&](const Source& source, const ArrayCells& cells) {
      Interruptible::poll();
      if (source.file->store) {
        add_packing(digest, source.packing);
        add_packing(settled, source.packing);
      }
      const bool is_sampled =
          !source.file->store || &variable == series.variables.data() || ++arrays_in_stores < kMostSampledArrays;
      if (!is_sampled) return;
      const Index sample = sample_contents(source, cells);
      digest.add(sample);
      if (source.file != variable.locate(steps.back().end - 1).segment->source.file) {
        settled.add(sample);
      } else if (++last_arrays <= kMostSampledArrays) {
        settled.add(settled_sample(source, cells, sample));
      }
    });
  }
  return {digest.hex(), settled.hex()};
}

/// Empty if some bytes cannot be read. That is an error only for the batches that need them.
DataDigests try_digest_of_data(const FieldData& field, const Extent& extent) {
  try {
    return digest_of_data(field, extent);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::interrupted) throw;
    return {};
  }
}

Index steps_of_all_variables(const Series& series) {
  Index steps = series.timeline.steps();
  for (const Variable& variable : series.variables) steps += variable.own ? variable.own->steps() : 0;
  return steps;
}

std::string digest_of_numbers(const Program& program) {
  Digest digest;
  for (const std::vector<Op>& ops : program.ops) digest.add(std::as_bytes(std::span{ops}));
  return digest.hex();
}

}  // namespace

Extent extent_in_state(const OpenedJob& opened, const SplitPlan& split, Index field) {
  const FieldData& data = opened.fields()[field];
  return data.has_runs() ? steps_in(opened, *split.spec, data.series) : split.whole_footprints[field].extent();
}

FieldContents contents_of(const FieldData& field, const Extent& extent, const Program& program,
                          const CheckedArray* scores, const Reporter& reporter) {
  const Interruptible by_user{[&reporter] { reporter.poll(); }};
  const Field& spec = *field.spec;
  const DataDigests digests = spec.files.empty() ? DataDigests{} : try_digest_of_data(field, extent);
  return {.name = spec.name,
          .data = digests.data,
          .settled = digests.settled,
          .steps = steps_of_all_variables(field.series),
          .numbers = find_transform<Normalise>(spec) != nullptr ? digest_of_numbers(program) : "",
          .climatology = program.climatology ? program.climatology->digest_of_means() : "",
          .scores = scores != nullptr ? scores->digest() : "",
          .numbers_follow_times = field.has_runs() || find_transform<Difference>(spec) != nullptr};
}

}  // namespace gridstream
