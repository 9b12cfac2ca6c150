#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/containers/strided_list.hpp"
#include "core/values/packing.hpp"
#include "gridstream/calendar.hpp"
#include "gridstream/variables.hpp"
#include "readers/formats/layout.hpp"
#include "readers/formats/map_table.hpp"
#include "readers/geometry/grid.hpp"

// What one file holds, with the conventions applied. The index cache stores exactly this.

namespace gridstream {

/// The span of time that each of some steps covers, as distances from the step's own time. Spans of one length are
/// then one stretch, however many and wherever they are.
struct StepSpans {
  /// As a length: of a step that has no values, as when GRIB has no message for it.
  static constexpr Index kNoMap = -1;

  StridedList before, after;

  [[nodiscard]] bool empty() const { return before.empty(); }
  [[nodiscard]] Index length(Index step) const { return before[step] + after[step]; }

  void push_back(Index reach_before, Index reach_after) {
    before.push_back(reach_before);
    after.push_back(reach_after);
  }

  friend bool operator==(const StepSpans&, const StepSpans&) = default;
};

/// A running total may be kept small by taking `size` off whenever it passes that. Another variable counts how often.
struct Bucket {
  double size = 0;  ///< 0 for none.
  std::string tips;
  bool has_tips = false;  ///< Whether the file holds that variable.
};

/// The steps of a variable in one file.
struct TimeAxis {
  enum class Kind : std::uint8_t {
    none,     ///< No steps: the variable is static, or its time is not in the file.
    steps,    ///< A dimension without values.
    numbers,  ///< Values that are not dates, such as "Month"; `times` holds them in millionths.
    dates,
  };

  Kind kind = Kind::none;
  Calendar calendar = Calendar::standard;
  StridedList times;        ///< kNoTime for a step that was never written.
  std::string units;        ///< For `numbers`.
  std::string note;         ///< Why there are no dates.
  StridedList run_starts;   ///< For a forecast: when the run of each step began.
  bool is_bounded = false;  ///< The store says which of its times it has written.
  StepSpans spans;          ///< By its bounds. For an array of runs by leads: of each lead.
};

/// Which part of a horizontal vector, such as the wind, a variable is. Parts along x and y point the way in which the
/// coordinates of the variable's own grid rise.
enum class VectorPart : std::uint8_t { none, eastward, northward, along_x, along_y };

/// The part of a variable that the files of a series usually have in common, and then share.
struct Description {
  std::string name, units, long_name;
  std::string parameter;      ///< The name by its numbers that a GRIB variable also has.
  std::string remark;         ///< See Array.
  bool lost_windows = false;  ///< Its values cover other spans than its steps, and the file does not say which.
  Layout layout;
  std::shared_ptr<const Grid> grid;
  std::vector<ChannelAxis> channel_axes;
  std::vector<ChannelAxis> scalars;  ///< Coordinates without a dimension: one level, one band, one member.
  bool auxiliary = false;            ///< Coordinates or bounds of other variables: read only if asked for by name.
  bool by_position = false;          ///< Nothing but their place says which dimensions are y and x.
  std::string other_spellings;       ///< What its values are unpacked or masked by, besides the attributes of CF.
  std::string lead_dimension;        ///< Set if its steps are the starts of runs, and its channels their lead times.
  std::string problem;               ///< Why it cannot be read, with the way out. There is no grid then.

  Statistic statistic = Statistic::unknown;
  bool has_cell_method = false;  ///< CF's `cell_methods` gives the statistic.
  std::string span_rule;         ///< What its producer says that each value covers, as parse_span() reads it.
  Bucket bucket;
  bool is_invariant = false;  ///< It is known never to change, whatever its one time says.

  bool is_class = false;  ///< Its values name classes, so they are never blended.
  VectorPart vector_part = VectorPart::none;

  std::vector<std::string> member_dimensions;  ///< Those that a field's `samples` has taken from its channel axes.

  /// All the values of a series with no grid, such as co2(time). Its layout has two more axes, of one cell each.
  std::vector<float> gridless_values;
  [[nodiscard]] bool is_gridless() const { return !gridless_values.empty(); }

  /// For a variable that is one slice of an array: where it lies, and the one layout that all slices share, so that
  /// they share decoded chunks. The index sets that.
  std::optional<Position> slice_at;
  std::shared_ptr<const Layout> shared_layout;
};

struct StoredVariable {
  std::shared_ptr<const Description> description;
  std::shared_ptr<const TimeAxis> time;
  Packing packing;
  Index offset = -1;
  std::shared_ptr<const MapTable> maps;
};

struct ArrayName {
  std::string name;
  bool auxiliary = false;  ///< See Description.
};

struct FileInfo {
  std::string format;
  Index fingerprint = 0;          ///< See SourceFile.
  bool has_steps = false;         ///< Some variable has a time dimension, so that one without is static by intent.
  bool is_self_contained = true;  ///< See Container. Only such files are cached.
  std::vector<StoredVariable> variables;
  std::shared_ptr<const std::vector<ArrayName>> skipped;  ///< What was not asked for, and so not described.
};

}  // namespace gridstream
