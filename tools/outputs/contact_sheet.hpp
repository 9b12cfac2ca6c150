#pragma once

#include <string>
#include <vector>

#include "gridstream/batch.hpp"
#include "gridstream/job.hpp"
#include "tools/outputs/picture.hpp"

namespace gridstream::cli {

/// `count` cells of a tensor from `first` on, as float32 on the host.
std::vector<float> fetch_floats(const Batch& batch, const Tensor& tensor, std::int64_t first, std::int64_t count);

/// What a column shows, and the ends of its colour bar.
struct SheetColumn {
  std::string field, channel, time, units;
  float low = 0;
  float high = 0;
};

struct ContactSheet {
  Picture picture;
  std::vector<SheetColumn> columns;
};

/// The first samples of a batch: a row for each sample, and a column for each field, time and channel. Columns that
/// show one channel after the same transforms share a scale. Missing cells are grey.
ContactSheet draw_contact_sheet(const Batch& batch, const Job& job);

}  // namespace gridstream::cli
