#pragma once

#include "loader/fields/channels/field_layout.hpp"
#include "loader/memory/memory_plan.hpp"
#include "loader/sampling/patches/patch_slice.hpp"
#include "loader/sampling/planner/shuffle_plan.hpp"

namespace gridstream {

/// All that follows for one split from the job and the files' metadata.
struct SplitPlan {
  const Split* spec;
  View view;
  /// For each field, under the whole patch. Statistics and weights go by these, so that slices agree.
  std::vector<Footprint> whole_footprints;
  /// The same under the job's slice of the patch: what batches hold.
  std::vector<Footprint> footprints;
  Anchors anchors;
  Sampler sampler;
  PatchSlice slice;
  std::vector<FieldLayout> fields;
  Index slot_bytes = 0;               ///< On the host, for whichever device needs more.
  ShufflePlan shuffle;                ///< For one rank.
  std::vector<Pick> given;            ///< If there are any, every epoch is these: in this order,
  std::optional<Seed> given_order;    ///< or else in one that is drawn from this and the epoch.
  std::vector<FieldVectors> vectors;  ///< For each field.
  bool augments = false;              ///< Its split asks for that, and its samples go to a stream.

  /// Those of a frozen job's outputs. They are among the `whole_footprints`, but only with_outputs() adds them to the
  /// `footprints` and the `fields`, so no stream plans or reads for them.
  std::vector<Footprint> output_footprints;

  /// Of an epoch, and whether its last batches are filled up. Else the remainder is dropped.
  [[nodiscard]] Index samples() const { return given.empty() ? sampler.samples() : std::ssize(given); }
  [[nodiscard]] bool pads() const { return sampler.is_fixed() || !given.empty(); }

  [[nodiscard]] std::vector<FieldFormat> formats() const;

  /// That of a field's extent; and that of its cells in a batch, which is the job's if it is interpolated.
  [[nodiscard]] const View& stored_view(Index field) const;
  [[nodiscard]] const View& given_view(Index field) const;
};

struct Plan {
  const OpenedJob* opened = nullptr;
  Index batch = 0;
  std::vector<SplitPlan> splits;
  MemoryNeeds needs;
  MemoryPlan memory;
  int device = 0;
  Index slots = 0;  ///< Of each ring: the memory plan's, or fewer to fit memory.device.
  Index device_bytes = 0;
};

struct LeastMemory {
  Index host_bytes = 0;
  Index device_slot_bytes = 0;  ///< One slot of each split, on a GPU.
};

/// What the job needs, even where its own budgets are smaller.
LeastMemory least_memory_of(const OpenedJob& opened, Reporter& reporter);

/// Throws if the job does not fit the data, the budgets or the machine.
Plan make_plan(const OpenedJob& opened, Reporter& reporter);

/// A copy for a model's values, and not for streams: it lays out the outputs too. Empty if the job has none.
std::optional<Plan> with_outputs(const Plan& plan);

/// A copy in which one split has just these samples, in batches of `batch`.
Plan plan_given_samples(Plan plan, Index split, std::vector<Pick> picks, Index batch);

}  // namespace gridstream
