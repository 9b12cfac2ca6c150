#pragma once

#include "core/reporter.hpp"
#include "gridstream/job.hpp"
#include "loader/engine/chunk_pool.hpp"
#include "loader/engine/workers.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

struct MemoryPlan;

/// A field of the job, with its data.
struct FieldData {
  const Field* spec = nullptr;
  Series series;
  std::vector<TimeOffset> offsets;  ///< At least one.
  bool is_static = false;           ///< Its only step serves every anchor.

  [[nodiscard]] Index channels() const { return std::ssize(series.channels); }
  [[nodiscard]] Index times() const { return std::ssize(offsets); }
};

/// What everything that reads a job's data shares.
struct Context {
  /// Validates the job and opens its fields.
  Context(Job unchecked, Hooks hooks);

  /// Makes the pool and the workers.
  void start(const MemoryPlan& plan);

  /// The field whose steps are the anchors, and whose grid the others are matched to.
  [[nodiscard]] const FieldData& anchor_field() const { return fields[anchor_field_number]; }

  const Index id;  ///< Unique in the process.
  const Job job;
  Reporter reporter;
  std::vector<FieldData> fields;
  Index anchor_field_number = 0;
  Index index_bytes = 0;
  Index threads = 0;
  std::unique_ptr<ChunkPool> pool;
  std::unique_ptr<Workers> workers;
};

}  // namespace gridstream
