#pragma once

#include <array>
#include <filesystem>
#include <vector>

#include "gridstream/batch.hpp"

namespace gridstream::cli {

/// `count` cells of a tensor from `first` on, as float32 on the host.
std::vector<float> fetch_floats(const Batch& batch, const Tensor& tensor, std::int64_t first, std::int64_t count);

/// A PNG picture of the first samples of a batch: a row for each sample, and a column for each field, time and
/// channel. Each column has its own colour scale; missing cells are grey.
class ContactSheet {
 public:
  explicit ContactSheet(const Batch& batch);
  void write(const std::filesystem::path& path) const;

 private:
  std::int64_t width_ = 0;
  std::vector<std::array<std::uint8_t, 3>> pixels_;
};

}  // namespace gridstream::cli
