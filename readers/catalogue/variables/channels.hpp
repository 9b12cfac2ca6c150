#pragma once

#include "gridstream/job.hpp"
#include "readers/cf/file_info.hpp"

namespace gridstream {

/// A position of an axis as people see it: "500", or "rain".
std::string label_of(const ChannelAxis& axis, Index position);

/// Where `axis` has what `wanted` has at `position`: the same label, or the same value in its own units.
std::optional<Index> find_same_position(const ChannelAxis& axis, const ChannelAxis& wanted, Index position);

/// Whether the axes share a label, or a value once their units are taken into account.
bool have_a_position_in_common(const ChannelAxis& a, const ChannelAxis& b);

/// The channels of one variable: the product of its channel axes, narrowed by the job's `select`.
class ChannelSet {
 public:
  /// Throws ErrorCode::invalid_job, with the bare cause, for a value or label that `first` lacks.
  ChannelSet(const Description& first, const Field& field);

  /// "t[level=500]", "v[variable=rain]", or just "t".
  [[nodiscard]] std::vector<std::string> names(const std::string& variable) const;

  /// The same with positions in place of labels: "v[variable=2]".
  [[nodiscard]] std::vector<std::string> numbered_names(const std::string& variable) const;

  /// With the positions that are kept.
  [[nodiscard]] std::vector<ChannelAxis> axes() const;

  /// Where a file keeps each channel. Positions match by label or by value, so their order may differ between files.
  /// On failure, returns nothing and says in `difference` how `stored` differs.
  std::optional<std::vector<Position>> find_in(const Description& stored, std::string& difference) const;

 private:
  struct Axis {
    ChannelAxis wanted;
    bool selected = false;
  };

  std::vector<Axis> axes_;
};

}  // namespace gridstream
