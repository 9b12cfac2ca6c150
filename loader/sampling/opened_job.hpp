#pragma once

#include "core/reporter.hpp"
#include "gridstream/job.hpp"
#include "loader/sampling/anchor_axis.hpp"

namespace gridstream {

/// A valid job, with the files of each field joined into a series. Immutable.
class OpenedJob {
 public:
  /// Reads metadata only.
  OpenedJob(Job unchecked, Reporter& reporter);
  OpenedJob(const OpenedJob&) = delete;  // The fields point into the job.
  OpenedJob& operator=(const OpenedJob&) = delete;

  /// Unique in the process.
  [[nodiscard]] Index id() const { return id_; }
  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const std::vector<FieldData>& fields() const { return fields_; }

  /// The field whose times are those of the anchors.
  [[nodiscard]] const FieldData& anchor_field() const { return fields_[anchor_field_number_]; }
  [[nodiscard]] const AnchorAxis& anchor_axis() const { return anchor_axis_; }

  /// The field whose grid patches are cut from, and the others are matched to.
  [[nodiscard]] const FieldData& grid_field() const { return fields_[grid_field_number_]; }

  /// The memory that the series take.
  [[nodiscard]] Index index_bytes() const { return index_bytes_; }

 private:
  void open_files(Reporter& reporter);
  void choose_leading_fields();
  void match_members(Reporter& reporter);
  void check_forecasts(Reporter& reporter) const;
  void join_seams(Reporter& reporter);
  void add_computed(FieldData& field);
  [[nodiscard]] std::shared_ptr<const Geography> geography_of(const FieldData& field);

  Index id_;
  Job job_;
  std::vector<FieldData> fields_;
  Index anchor_field_number_ = 0;
  Index grid_field_number_ = 0;
  AnchorAxis anchor_axis_;
  Index index_bytes_ = 0;
};

}  // namespace gridstream
