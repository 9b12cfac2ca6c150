#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gridstream/calendar.hpp"
#include "gridstream/export.hpp"
#include "gridstream/hooks.hpp"
#include "gridstream/job.hpp"
#include "gridstream/variables.hpp"

// What a job's files hold, as `gridstream inspect` shows it.

namespace gridstream {

struct AxisReport {
  std::string name;
  std::int64_t size = 0;
  bool has_coordinates = false;
  double first = 0, last = 0;
};

struct GridReport {
  /// "latitude-longitude", "rotated", "projected", "curvilinear", "cells by index" or "flat".
  std::string kind;
  bool is_global = false;
  AxisReport y, x;
  bool is_flat = false;        ///< It is a list of cells, along x.
  bool has_positions = false;  ///< Of a flat grid: each cell has a latitude and a longitude.
  bool has_sites = false;      ///< The files mark the cells of this flat grid as sites.
  /// The arrays that hold the latitude and the longitude of each cell. Empty if there are none.
  std::string latitude_variable, longitude_variable;
};

/// A time axis. Where it has no calendar, each Time is the number of a step.
struct TimeReport {
  struct Gap {
    Time after = 0, before = 0;
  };

  std::int64_t steps = 0;
  bool is_static = false;  ///< The files have no time axis.
  std::optional<Calendar> calendar;
  Time first = 0, last = 0;
  std::string spacing;  ///< "6h" or "1 month". Empty if it is not known.
  std::int64_t gap_count = 0;
  std::vector<Gap> gaps;  ///< The first 1,000.
};

/// The members that the fields' `samples` tell apart. Both lists are empty without that key.
struct MembersReport {
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> labels;  ///< [members][names]
};

/// The forecast runs of a field, by when they began.
struct RunsReport {
  std::int64_t count = 0;
  Calendar calendar = Calendar::standard;
  Time first = 0, last = 0;
  std::int64_t longest_lead_microseconds = 0;
};

/// One way in which files store a variable.
struct StorageReport {
  std::string type;
  bool is_packed = false;
  std::optional<std::vector<std::int64_t>> chunk;  ///< None where the cells lie in one piece.
  std::vector<std::string> codecs;
  std::string read_path;
  std::int64_t files = 0;

  friend bool operator==(const StorageReport&, const StorageReport&) = default;
};

/// The spans of time that a variable's values cover.
struct SpansReport {
  std::string cover;  ///< For people, such as "6h".
  bool have_one_length = false;
  std::vector<std::int64_t> lengths_microseconds;  ///< None for totals since the start of a run.
  std::string source;                              ///< What tells them: "windows", "bounds", "producer" or "job".
};

struct VariableReport {
  std::string name, stored_name, long_name, units;
  std::string kind;       ///< As Tensor::kinds.
  std::string parameter;  ///< Its numbers in GRIB. Empty in other formats.
  bool is_static = false;
  bool has_grid = true;
  std::int64_t channels = 0;
  std::vector<ChannelAxis> dimensions, scalars;
  std::optional<TimeReport> time;  ///< Only if its steps are not those of its field.
  Statistic statistic = Statistic::unknown;
  std::optional<SpansReport> spans;
  std::vector<StorageReport> storage;
  std::string packing_rules;  ///< What makes physical values of the stored ones, for people.
};

/// A variable of the files that the field does not read.
struct OtherVariableReport {
  std::string name;
  std::string grid;     ///< Its shape, as "721 x 1440". Empty if it cannot be read,
  std::string problem;  ///< and then this says why.
};

struct FieldFilesReport {
  std::string name;
  std::int64_t files = 0;
  std::optional<std::int64_t> size_bytes;  ///< None with a store among them: only a listing of its chunks would tell.
  std::vector<std::string> formats;
  GridReport grid;
  TimeReport time;
  MembersReport members;
  std::optional<RunsReport> runs;
  std::vector<VariableReport> variables;
  std::vector<Derived> derived;
  std::vector<std::string> computed;
  std::vector<OtherVariableReport> other_variables;
};

struct FilesReport {
  std::vector<FieldFilesReport> fields;
  std::vector<std::string> warnings;
};

/// The variables, grids, times and storage of each field's files. Reads metadata only.
[[nodiscard]] GRIDSTREAM_API FilesReport inspect(Job job, Hooks hooks = {});

/// As `gridstream inspect --json` prints it.
[[nodiscard]] GRIDSTREAM_API std::string to_json(const FilesReport& report);

}  // namespace gridstream
