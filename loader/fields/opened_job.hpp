#pragma once

#include <map>

#include "core/threads/interruption.hpp"
#include "core/threads/reporter.hpp"
#include "gridstream/job.hpp"
#include "loader/fields/anchor_axis.hpp"
#include "loader/fields/frozen/reopening.hpp"

namespace gridstream {

/// A valid job, with the files of each field joined into a series. Immutable once it is planned.
class OpenedJob {
 public:
  /// Reads metadata only. `reporter` must outlive it.
  OpenedJob(Job unchecked, Reporter& reporter);
  OpenedJob(const OpenedJob&) = delete;  // The fields point into the job.
  OpenedJob& operator=(const OpenedJob&) = delete;

  /// Unique in the process.
  [[nodiscard]] Index id() const { return id_; }
  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const std::vector<FieldData>& fields() const { return fields_; }

  /// For a part of a mixture, whose share of the budgets is known only when all parts are open. It must come before the
  /// job is planned.
  void set_memory(const Memory& memory) {
    job_.memory = memory;
    grid_memory_->set_budget(memory.host_bytes);
  }

  /// The place of a field among them. No name stands for the first, which in a reopened job is that of the training.
  [[nodiscard]] Index field_or_default(std::string_view name) const;

  /// Null unless the job is a frozen one, on new files.
  [[nodiscard]] const Reopening* reopening() const { return reopening_ ? &*reopening_ : nullptr; }

  /// The field whose times are those of the anchors.
  [[nodiscard]] const FieldData& anchor_field() const { return fields_[anchor_field_number_]; }
  [[nodiscard]] const AnchorAxis& anchor_axis() const { return anchor_axis_; }

  /// The field whose grid patches are cut from, and the others are matched to. Where the job states its grid, this is
  /// none of fields(), and has only that grid and a file to name in messages.
  [[nodiscard]] const FieldData& grid_field() const {
    return stated_grid_ ? *stated_grid_ : fields_[grid_field_number_];
  }

  /// The memory that the series take.
  [[nodiscard]] Index index_bytes() const { return index_bytes_; }

  /// For all that is made from the job's grids, and grows with their cells.
  [[nodiscard]] GridMemory& grid_memory() const { return *grid_memory_; }

  /// While it lives, this thread's loops over cells look for the program's interrupt.
  [[nodiscard]] Interruptible interruptible() const {
    return Interruptible{[this] { reporter_.poll(); }};
  }

  /// The areas of a flat grid's cells, if the job weighs by area. Empty if nothing tells them.
  [[nodiscard]] const SharedList<float>& areas_of(const Grid& grid) const { return areas_.at(&grid); }

  /// Throws unless the field is static, or its times are of the kind and the calendar of the anchors'.
  void require_anchor_clock(const FieldData& field) const;

 private:
  void open_files(Reporter& reporter);
  void lay_fields_under_stated_grid(Reporter& reporter);
  void give_gridless_fields_their_cell();
  void choose_leading_fields();
  void require_room_for_grids();
  SharedList<float> find_areas(const Grid& grid);
  void prepare_area_weights();
  void find_static_fields();
  void number_own_steps();
  void match_members(Reporter& reporter);
  void check_forecasts() const;
  void join_seams(Reporter& reporter);
  void follow_anchors(FieldData& field) const;
  void add_computed(FieldData& field);
  [[nodiscard]] std::shared_ptr<const Geography> geography_of(const FieldData& field);

  Index id_;
  std::optional<Reopening> reopening_;
  Job job_;
  const Reporter& reporter_;
  std::shared_ptr<GridMemory> grid_memory_ = std::make_shared<GridMemory>(job_.memory.host_bytes);
  GridMemory::Hold index_memory_;
  std::map<const Grid*, SharedList<float>> areas_;
  std::vector<FieldData> fields_;
  const Field grid_spec_{.name = "grid"};
  std::optional<FieldData> stated_grid_;
  Index anchor_field_number_ = 0;
  Index grid_field_number_ = 0;
  AnchorAxis anchor_axis_;
  Index index_bytes_ = 0;
};

/// Whether the statistics or some split do.
bool weighs_by_area(const Job& job);

/// Whether some field has the computed channel `area_weight`.
bool has_area_weight(const Job& job);

}  // namespace gridstream
