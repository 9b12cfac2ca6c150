#pragma once

#include "core/reporter.hpp"
#include "gridstream/job.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

/// A field of the job, with its data.
struct FieldData {
  const Field* spec = nullptr;
  Series series;
  std::vector<TimeOffset> offsets;  ///< At least one.
  bool is_static = false;           ///< Its only step serves every anchor.

  [[nodiscard]] Index channels() const { return std::ssize(series.channels); }
  [[nodiscard]] Index times() const { return std::ssize(offsets); }
};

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

  /// The field whose steps are the anchors, and whose grid the others are matched to.
  [[nodiscard]] const FieldData& anchor_field() const { return fields_[anchor_field_number_]; }
  [[nodiscard]] Index anchor_field_number() const { return anchor_field_number_; }

  /// The memory that the series take.
  [[nodiscard]] Index index_bytes() const { return index_bytes_; }

 private:
  Index id_;
  Job job_;
  std::vector<FieldData> fields_;
  Index anchor_field_number_ = 0;
  Index index_bytes_ = 0;
};

}  // namespace gridstream
