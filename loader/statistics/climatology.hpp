#pragma once

#include "core/file.hpp"
#include "loader/sampling/selection.hpp"
#include "loader/statistics/program.hpp"

namespace gridstream {

/// Each cell's mean for each day of the year, or month. It lies in a file, float32 [periods][channels][rows][columns]
/// on the field's whole grid, and is read through the pool like any other series.
class Climatology {
 public:
  /// Averages an extent, which has all of its grid, into `out`.
  static void compute(Context& context, const Extent& extent, Anomaly::Period period, const Program& program,
                      const File& out, std::string_view task);

  /// Opens what compute() wrote for the same arguments.
  Climatology(const std::string& path, const Extent& extent, Anomaly::Period period);

  /// Whether the steps that were averaged include the period of this time.
  [[nodiscard]] bool covers(Time time) const { return places_[period_of(time)] >= 0; }

  /// "month 3", "day 60 of the year".
  [[nodiscard]] std::string describe_period(Time time) const;

  /// The means that go with a window of the field's own series.
  [[nodiscard]] MapWindow under(const MapWindow& window) const;

 private:
  [[nodiscard]] int period_of(Time time) const;

  Anomaly::Period period_;
  Calendar calendar_;
  std::vector<Index> places_;  ///< For each period, its place in the file or -1.
  Series means_;
};

}  // namespace gridstream
