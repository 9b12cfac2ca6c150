#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gridstream/dtype.hpp"
#include "gridstream/export.hpp"
#include "gridstream/files_report.hpp"
#include "gridstream/job.hpp"
#include "gridstream/sample.hpp"

// How a job will be loaded, as Dataset::describe gives it and `gridstream check` shows it.

namespace gridstream {

/// How decoded cells wait for their samples: in memory as whole maps of chunks, in memory as just the cells of each
/// sample, or in the disk pool.
enum class HeldAs { pieces, cutouts, disk };

[[nodiscard]] GRIDSTREAM_API std::string_view name(HeldAs held_as);

/// A shuffle plan, and what it gives and takes.
struct ShuffleReport {
  std::string plan;   ///< As a split's `shuffle` takes it.
  double spread = 0;  ///< The different days among 256 samples in a row.
  HeldAs held_as = HeldAs::pieces;
  double decoded_bytes_per_sample = 0;
};

/// A change that would make a split faster.
struct AlternativeReport {
  enum class Change { shuffle, memory, disk, convert };

  Change change = Change::shuffle;
  std::int64_t size_bytes = 0;  ///< Of the memory or the disk.
  std::string flags;            ///< That make the change on the command line; for `convert`, those of that command.
  double gain = 1;              ///< How many times as fast, roughly.
  ShuffleReport shuffle;
};

[[nodiscard]] GRIDSTREAM_API std::string_view name(AlternativeReport::Change change);

/// About what an epoch downloads, on all ranks together.
struct DownloadsReport {
  std::int64_t size_bytes = 0;
  std::int64_t requests = 0;
  bool first_epoch_only = false;
};

/// The window of each patch that this rank takes.
struct SliceReport {
  std::int64_t number = 0, count = 1;
  Window cells;
  Window counted;  ///< Those of them that count for this rank.
};

/// A field, as batches hold it.
struct FieldReport {
  std::string name;
  std::vector<std::int64_t> shape;
  DType dtype = DType::float32;
  bool has_mask = false;
  bool is_static = false;
  GridUse grid = GridUse::same;
  std::vector<std::string> channels;
};

/// How many batches of a mixture's epoch come from one part.
struct PartBatches {
  std::string part;
  std::int64_t batches = 0;
};

struct SplitReport {
  std::string name;
  bool is_held_out = false;
  std::int64_t batches_per_epoch = 0;  ///< Of each rank.
  std::string refusal;                 ///< Why a stream of it would not open. Empty if one would.
  /// Only in a mixture, whose splits have none of the members below: those are in the reports of its parts.
  std::vector<PartBatches> batches_of_parts;

  Split::Order order = Split::Order::random;
  std::array<std::int64_t, 2> region{}, patch{}, align{};  ///< Rows and columns.
  std::optional<SliceReport> slice;
  std::vector<std::string> sites;  ///< Their names, where sites are samples.
  std::int64_t anchors = 0;
  std::int64_t per_step = 0;
  std::int64_t samples_per_epoch = 0;

  std::vector<FieldReport> fields;
  std::vector<FieldReport> outputs;  ///< Of a frozen job: the fields that no batch holds.
  std::int64_t slot_bytes = 0;

  ShuffleReport shuffle;
  double spread_of_full = 0;  ///< That a full shuffle would give.
  double used_bytes_per_sample = 0;
  bool fits_in_memory = false;
  bool fits_on_disk = false;
  std::int64_t bytes_on_disk = 0;                      ///< That all of it would take in the disk pool.
  std::optional<DownloadsReport> downloads_per_epoch;  ///< None if its sources are local.
  std::vector<AlternativeReport> alternatives;
};

/// How memory.host is divided. A mixture has only the first two.
struct MemoryReport {
  std::int64_t budget_bytes = 0;
  std::int64_t least_budget_bytes = 0;
  std::int64_t index_bytes = 0;
  std::int64_t slots = 0;  ///< Of each ring.
  std::int64_t ring_bytes = 0;
  std::int64_t decoders = 0;
  std::int64_t scratch_bytes = 0;
  std::int64_t pool_bytes = 0;
  std::int64_t device_bytes = 0;  ///< On the GPU, beside the budget.
};

struct DiskReport {
  std::int64_t size_bytes = 0;
  std::filesystem::path folder;
};

/// A reading of the data that the first stream will wait for, such as for statistics.
struct PassReport {
  std::string task;
  std::int64_t decoded_bytes = 0;
  double seconds = 0;           ///< Roughly, with all threads of all ranks.
  std::int64_t disk_bytes = 0;  ///< For its result.
  bool can_be_sampled = false;  ///< statistics.steps would shorten it.
};

struct PartReport;

struct PlanReport {
  std::string device;  ///< "cpu" or "cuda:N".
  std::int64_t threads = 0;
  MemoryReport memory;
  std::vector<SplitReport> splits;
  /// Only in a mixture, which has none of the members below: those are in the reports of its parts.
  std::vector<PartReport> mix;

  std::int64_t batch = 0;
  MembersReport members;
  std::vector<std::string> sites;  ///< The names of all, where sites are samples.
  std::optional<DiskReport> disk;
  std::vector<PassReport> passes;
  std::vector<std::string> warnings;
};

struct PartReport {
  std::string name;
  double weight = 1;
  PlanReport plan;
};

/// As `gridstream check --json` prints it.
[[nodiscard]] GRIDSTREAM_API std::string to_json(const PlanReport& report);

}  // namespace gridstream
