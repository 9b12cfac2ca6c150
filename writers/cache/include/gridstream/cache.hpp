#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "gridstream/export.hpp"
#include "gridstream/hooks.hpp"
#include "gridstream/job.hpp"

// The tiled cache: a Zarr store that serves fully random patches. docs/reference/cache.md describes it.

namespace gridstream {

struct ConvertOptions {
  enum class Codec { none, lz4, zstd };
  enum class Mode {
    create,
    overwrite,  ///< Replaces a cache, once the new one is whole.
    append,     ///< Adds the steps that are later than the cache's last. Creates it if there is none.
  };

  Mode mode = Mode::create;
  /// Rows and columns. Default: 64 x 64. This and the next two are a cache's for good, so an append keeps them.
  std::optional<std::array<std::int64_t, 2>> tile;
  std::optional<Codec> codec;  ///< Default: lz4.
  bool unpack = false;         ///< Stores float32 even where the files' integers could be kept.
  /// This process does share `part`, from 0, of `parts`. The last to finish publishes the cache.
  std::int64_t part = 0;
  std::int64_t parts = 1;
};

struct ConvertReport {
  bool published = false;  ///< False while other parts are at work.
  /// The parts that had not finished when this one did. Nothing is published until each has been run.
  std::vector<std::int64_t> missing_parts;
  std::int64_t steps = 0;  ///< That the conversion adds, in the field that has most.
  // Of this part.
  std::int64_t shards_written = 0;
  std::int64_t shards_reused = 0;  ///< From an earlier run that was stopped.
  std::int64_t cell_bytes = 0;     ///< What was written, before and after compression.
  std::int64_t stored_bytes = 0;
};

/// Writes the variables, levels, times and region that a job reads to a cache, within the job's memory budget. After
/// a failure or a kill, the same call goes on from the shards that were finished.
GRIDSTREAM_API ConvertReport convert(Job job, const std::filesystem::path& cache, const ConvertOptions& options = {},
                                     Hooks hooks = {});

struct VerifyReport {
  std::int64_t steps_compared = 0;
  std::int64_t steps_without_source = 0;  ///< Only their checksums could be tested.
};

/// Compares each cell of a cache with the job's files; if the job has no fields, with the files that the cache was
/// made from. Throws ErrorCode::bad_data at the first difference.
GRIDSTREAM_API VerifyReport verify_cache(const std::filesystem::path& cache, Job job = {}, const Hooks& hooks = {});

}  // namespace gridstream
