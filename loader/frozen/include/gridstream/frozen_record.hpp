#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gridstream/export.hpp"
#include "gridstream/job.hpp"
#include "gridstream/variables.hpp"

// What a frozen file says about a job. It is a released format.

namespace gridstream {

/// The span of time that each value of a variable covers, after `accumulate` or `average`.
struct FrozenSpan {
  enum class Kind { untold, one_length, varying };  ///< Instants are untold too.

  Kind kind = Kind::untold;
  std::int64_t length = 0;  ///< In microseconds.
  Statistic statistic = Statistic::unknown;

  friend bool operator==(const FrozenSpan&, const FrozenSpan&) = default;
};

/// The distance between steps: a length in microseconds, which for calendar months is only the usual one. 0 if it is
/// not known.
struct FrozenStep {
  /// Where steps of calendar months are stamped. CMIP's are in the middle: 16 January at noon, then 15 February.
  enum class Stamp { same_day, middle, last_day };

  std::int64_t length = 0;
  std::int64_t months = 0;
  Stamp stamp = Stamp::same_day;  ///< It is known only for the anchors' step.

  [[nodiscard]] bool is_fixed() const { return length > 0 && months == 0; }
};

struct FrozenChannel {
  /// Its `normalise` gives (x - centre) * factor.
  struct Scaling {
    float centre = 0;
    float factor = 1;
    std::string method;  ///< How the two were learnt.
  };

  static constexpr std::array kStatisticsNames{"mean", "std", "min", "max", "mean_error", "std_error"};

  std::string name;
  std::vector<std::string> transforms;  ///< Those that apply to it, as text.
  std::optional<Scaling> scaling;
  std::optional<std::int64_t> count;  ///< Of the cells behind `statistics`. Empty if the job did not learn any.
  std::array<double, kStatisticsNames.size()> statistics{};
  std::int64_t climatology = -1;  ///< Its place among the channels of the field's climatology.
};

struct FrozenVariable {
  enum class Source {
    files,        ///< New files must hold it.
    frozen_file,  ///< It is static.
    derived,
    computed,
  };

  std::string name;
  Source source = Source::files;
  bool is_given = true;  ///< Else only expressions name it, and it is in no batch.
  std::string stored;    ///< Its name in the files of the training, or its expression.
  std::string array;     ///< In the frozen file. That has values only for a static variable.
  std::string units;
  std::string kind;  ///< As Tensor::kinds.
  FrozenSpan span;
  std::vector<ChannelAxis> axes, scalars;
  std::vector<FrozenChannel> channels;
};

/// float32 [periods][channels][rows][columns], in one piece.
struct FrozenClimatology {
  std::vector<int> periods;
  std::int64_t channels = 0;
  std::int64_t offset = 0;  ///< In the frozen file.
};

struct FrozenGrid {
  std::string kind;  ///< "none" for series with no grid. Empty for a field that has only computed channels.
  std::string y, x;  ///< The dimensions of its arrays. A flat grid has no y.
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::string extent;             ///< For people: "lat 90 to -90, lon 0 to 359.75".
  bool has_site_samples = false;  ///< The field's `samples` names its cells.

  [[nodiscard]] bool is_gridless() const { return kind == "none"; }
};

struct GRIDSTREAM_API FrozenField {
  std::string name;
  std::int64_t files = 0;  ///< Fields that read the same files have the same number.
  bool is_static = false;
  FrozenStep step;
  std::optional<TimeOffset> reference;  ///< What its `difference` subtracts from its first time.
  FrozenGrid grid;
  std::vector<FrozenVariable> variables;  ///< In the order of its series, and then the computed ones.
  std::optional<FrozenClimatology> climatology;

  /// Null if there is none of that name.
  [[nodiscard]] const FrozenVariable* find(std::string_view variable) const;
};

/// One job. A mixture has one for each part.
struct GRIDSTREAM_API FrozenRecord {
  std::string part;
  std::string job;                         ///< As TOML, without the names of any files.
  std::string anchor_field, grid_field;    ///< Those that gave the anchors their times, and the job its grid.
  std::optional<FrozenField> stated_grid;  ///< In place of `grid_field`: an array on the grid that the job states.
  FrozenStep anchor_step;
  std::string split;                     ///< The one that the model learnt from.
  std::array<std::int64_t, 2> region{};  ///< Its rows and columns.
  std::vector<FrozenField> fields;       ///< In the order of the job.

  /// Null if there is none of that name.
  [[nodiscard]] const FrozenField* find(std::string_view field) const;
};

/// All that a frozen file says.
struct FrozenReport {
  std::int64_t version = 0;        ///< Of its format.
  std::vector<FrozenRecord> jobs;  ///< One, or one for each part of a mixture.
};

/// As `gridstream inspect --json` prints it.
[[nodiscard]] GRIDSTREAM_API std::string to_json(const FrozenReport& report);

}  // namespace gridstream
