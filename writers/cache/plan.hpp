#pragma once

#include "gridstream/cache.hpp"
#include "loader/cache/portions.hpp"
#include "writers/cache/array_plan.hpp"
#include "writers/cache/field_groups.hpp"
#include "writers/output/zarr_output.hpp"

namespace gridstream::cache {

/// All that a conversion writes for one group. It follows from the job and the files' metadata, never from the
/// budget or the threads, so that every part and every rerun comes to the same.
struct FolderPlan {
  std::string folder;  ///< In the cache: empty, or ending in "/".
  std::unique_ptr<const OpenedJob> opened;
  std::vector<Index> steps;          ///< The source's step for each one that is added.
  bool lies_outside_splits = false;  ///< It has one step only so that its member or its variables exist.
  Index kept_steps = 0;
  std::vector<ArrayPlan> arrays;
  std::vector<OutCoordinate> coordinates;
  std::unique_ptr<const Series> grid_coordinates;
  std::optional<Portions> portions;  ///< Empty if no step is added.
  Json root;
  Index digest = 0;

  /// The coordinates, and then the documents, with which the shards come into force.
  void commit(const std::filesystem::path& cache, const std::filesystem::path& scratch) const;
};

/// Whether a group has the cache to itself, or is among several folders.
enum class Grouping { alone, among_others };

/// `part` reads the group, or one of its parts.
FolderPlan plan_new(const Job& job, const FieldGroup& group, const Field& part, Grouping grouping,
                    const ConvertOptions& options, Reporter& reporter);

/// Throws, with the times that there are, for a plan none of whose steps lies in a split.
void fail_outside_splits(const FolderPlan& plan, Reporter& reporter);

/// `files` reads those of the group's files that belong to this folder.
FolderPlan plan_append(const Job& job, const FieldGroup& group, const Field& files, const ExistingCache& cache,
                       const ConvertOptions& options, Reporter& reporter);

}  // namespace gridstream::cache
