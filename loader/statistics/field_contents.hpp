#pragma once

#include "core/files/checked_array.hpp"
#include "loader/sampling/plan.hpp"
#include "loader/statistics/program.hpp"

namespace gridstream {

/// Digests of what a field's batches are made from, besides the job, for stream states. None depends on paths or dates,
/// so a job may be copied with its data. Each is empty where there is nothing to digest.
struct FieldContents {
  std::string name;
  std::string data;         ///< Of the times, and of a sample of the stored bytes. Files added later do not change it.
  std::string settled;      ///< The same without the bytes that change as steps are added to the last file or chunk.
  Index steps = 0;          ///< Of the whole series, which tell whether it has grown.
  std::string numbers;      ///< Those of its transforms, whether learnt or read from files.
  std::string climatology;  ///< Of the means.
  std::string scores;       ///< By which `min_valid` and `importance` choose patches.
  bool numbers_follow_times = false;  ///< Other `times` rightly give other numbers.
};

/// `scores` may be null.
FieldContents contents_of(const FieldData& field, const Extent& extent, const Program& program,
                          const CheckedArray* scores, const Reporter& reporter);

/// The steps by which a state knows a field's data. The footprint of forecast runs has just the leads that `times`
/// asks for, and those may change between epochs.
Extent extent_in_state(const OpenedJob& opened, const SplitPlan& split, Index field);

}  // namespace gridstream
