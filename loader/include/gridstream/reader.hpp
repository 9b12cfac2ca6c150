#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gridstream/calendar.hpp"
#include "gridstream/export.hpp"
#include "gridstream/files_report.hpp"
#include "gridstream/hooks.hpp"
#include "gridstream/job.hpp"
#include "gridstream/sample.hpp"

namespace gridstream {

/// One field over one split's times and region, as an array [steps, channels, rows, columns] of physical values:
/// no sampling, no transforms, and no `only` or `except` between its first and last step. It keeps to the job's memory
/// budget. Thread-safe.
class GRIDSTREAM_API Reader {
 public:
  using Shape = std::array<std::int64_t, 4>;

  /// Defaults: the job's first field and its first split that is not held out.
  explicit Reader(Job job, std::string_view field = {}, std::string_view split = {}, Hooks hooks = {});

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::vector<std::string> channels() const;
  /// Empty where there are no dates.
  [[nodiscard]] std::vector<Time> times() const;
  [[nodiscard]] Calendar calendar() const;
  /// Of the rows and of the columns. On a flat grid that has positions: each cell's latitude, and its longitude.
  [[nodiscard]] std::span<const double> y() const;
  [[nodiscard]] std::span<const double> x() const;

  /// A Key counts on the anchors' whole time axis and in the whole grid; a reader counts from the start of its split's
  /// times and region. These go from one to the other, for the patch's first cell. The index has channel 0.
  /// They throw ErrorCode::not_found for a place that the other lacks.
  [[nodiscard]] Shape index_of(const Key& key) const;
  [[nodiscard]] Key key_of(const Shape& index) const;

  /// Reads the box of `count` cells from `start` on, in row-major order.
  void read(const Shape& start, const Shape& count, std::span<float> out) const;

  /// Passes every cell to `visit` once, in boxes of the size and order that suit the files. Several threads call it
  /// at once.
  void scan(
      const std::function<void(const Shape& start, const Shape& count, std::span<const float> cells)>& visit) const;

 private:
  friend class Dataset;
  struct GRIDSTREAM_HIDDEN Impl;
  explicit Reader(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  std::shared_ptr<Impl> impl_;
};

}  // namespace gridstream
