#pragma once

#include "gridstream/job.hpp"
#include "readers/cf/file_info.hpp"

namespace gridstream {

/// The channels of one variable: the product of its channel axes, narrowed by the job's `select`.
class ChannelSet {
 public:
  /// Throws ErrorCode::invalid_job, with the bare cause, for a value that `first` lacks.
  ChannelSet(const Description& first, const std::map<std::string, std::vector<double>>& select);

  /// "t[level=500]", or just "t".
  [[nodiscard]] std::vector<std::string> names(const std::string& variable) const;

  /// With the values that are kept.
  [[nodiscard]] std::vector<ChannelAxis> axes() const;

  /// Where a file keeps each channel. Levels match by value, so their order may differ between files.
  /// On failure, returns nothing and says in `difference` how `stored` differs.
  std::optional<std::vector<Position>> find_in(const Description& stored, std::string& difference) const;

 private:
  struct Axis {
    ChannelAxis wanted;
    bool selected;
  };

  std::vector<Axis> axes_;
};

}  // namespace gridstream
