#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "gridstream/calendar.hpp"
#include "gridstream/dtype.hpp"
#include "gridstream/export.hpp"

// A job says what to load. Its members are the keys of the job file (docs/reference/jobs.md), and each has a default,
// so use designated initialisers or assignment: a later version may add a member anywhere in these structs.

namespace gridstream {

/// A distance from a sample's anchor: whole steps of the field's time axis, or a duration.
using TimeOffset = std::variant<std::int64_t, std::chrono::microseconds>;

/// The variables, or single channels, that a transform is for. Empty means all.
using VariableList = std::vector<std::string>;

/// Limits values to [low, high]. Missing cells stay missing.
struct Clip {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  VariableList vars;
};

/// Replaces missing cells.
struct Fill {
  double value = 0;
  VariableList vars;
};

struct Scale {
  double factor = 1;
  VariableList vars;
};

/// log(1 + x).
struct Log1p {
  VariableList vars;
};

/// NetCDF files that hold a number for each variable and level, as pretrained models ship them.
struct StatisticsFiles {
  std::string mean, std, min, max;
};

/// (x - centre) / spread for each channel: by mean and standard deviation, onto [0, 1] by minimum and maximum, or
/// with `std` by the standard deviation alone, so that 0 stays 0.
struct Normalise {
  enum class Method { mean_std, min_max, given, std, from_files };
  Method method = Method::mean_std;
  std::vector<double> centre;  ///< For `given`: one number, or one for each channel that it is for.
  std::vector<double> spread;
  StatisticsFiles files;          ///< For `from_files`.
  std::vector<std::string> over;  ///< Dimensions, such as an ensemble's members, along which channels share a scale.
  VariableList vars;
};

/// Subtracts each cell's mean over the training split's steps of the same day of the year, or month.
struct Anomaly {
  enum class Period { day_of_year, month };
  Period period = Period::day_of_year;
  VariableList vars;
};

/// ln(x + offset).
struct Log {
  double offset = 0;
  VariableList vars;
};

struct Sqrt {
  VariableList vars;
};

struct Power {
  double exponent = 1;
  VariableList vars;
};

/// x + amount.
struct Offset {
  double amount = 0;
  VariableList vars;
};

/// Subtracts the cell's own value at another time, as the transforms before this one leave it.
struct Difference {
  std::optional<TimeOffset> from;  ///< An offset from the anchor. Default: the previous one of the field's `times`.
  VariableList vars;
};

using Transform = std::variant<Clip, Fill, Scale, Log1p, Normalise, Anomaly, Log, Sqrt, Power, Offset, Difference>;

/// Thins a patch before its transforms.
struct Subsample {
  enum class Method { none, stride, mean, points };
  Method method = Method::none;
  std::int64_t size = 1;   ///< The stride, the side of the averaged square, or the number of points.
  std::string apart_from;  ///< For points: another field of points, whose cells they keep off.
};

struct VariableName {
  std::string stored;  ///< In the files; "group/name" for one in a group.
  std::string as;      ///< In channel names. Default: the stored name.
};

/// What to keep of one dimension, in order: coordinate values such as {500, 850}, or labels such as {"rain", "snow"}.
class Selected {
 public:
  Selected() = default;
  // NOLINTBEGIN(google-explicit-constructor): any of these lists stands for itself.
  Selected(std::initializer_list<double> numbers) : numbers_(numbers) {}
  Selected(std::initializer_list<std::string> labels) : labels_(labels) {}
  Selected(std::vector<double> numbers) : numbers_(std::move(numbers)) {}
  Selected(std::vector<std::string> labels) : labels_(std::move(labels)) {}
  // NOLINTEND(google-explicit-constructor)

  /// At least one of the two is empty.
  [[nodiscard]] const std::vector<double>& numbers() const { return numbers_; }
  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }

  friend bool operator==(const Selected&, const Selected&) = default;

 private:
  std::vector<double> numbers_;
  std::vector<std::string> labels_;
};

/// Names the dimensions that gridstream would not find by itself. `time` may be "none".
struct DimensionNames {
  std::string time, y, x;
};

/// What to do when two files hold the same time. First and last go by the time at which the files start.
enum class Duplicates { refuse, first, last };

/// States how stored values become physical ones. What it sets replaces what the files say; the rest stays.
struct StatedPacking {
  std::optional<double> scale, offset;
  std::optional<std::vector<double>> missing;  ///< Stored values. An empty list: none is missing.
  std::optional<std::array<double, 2>> valid;  ///< The range of stored values, ends included.
  std::vector<std::string> vars;               ///< As the files name them. Default: all.
};

/// How a field's cells relate to the job's grid, which is that of the fields that say `same`.
enum class GridUse {
  same,
  own,       ///< Its own cells under the patch, coarser or finer.
  nearest,   ///< Interpolated onto the job's grid.
  bilinear,  ///< Likewise.
};

/// Which forecast run a map is taken from.
enum class RunChoice {
  none,    ///< The files are one series by time.
  latest,  ///< `times` are valid times, in the newest run begun by the anchor less `delay`.
};

/// States the span of time that each value of a variable covers, in place of what the files say.
struct StatedSpan {
  enum class Kind {
    length,     ///< `length`, or `months`.
    since,      ///< All the time from `since` to its own.
    as_stored,  ///< Whatever the files say, though the lengths differ.
  };
  enum class Stamp { end, begin, middle };

  Kind kind = Kind::length;
  std::chrono::microseconds length{0};
  std::int64_t months = 0;   ///< Calendar months, in place of `length`.
  Stamp stamp = Stamp::end;  ///< Where a step's time lies in that length.
  std::string since;         ///< A time of day such as "00:00", "start" for the start of its run, or a date.

  friend bool operator==(const StatedSpan&, const StatedSpan&) = default;
};

/// Which steps of a variable serve a time.
enum class Match {
  exact,    ///< The step at that time. Days and months pair by what they cover.
  nearest,  ///< The nearest step.
  before,   ///< The newest step that has ended by then.
  linear,   ///< The two steps around it.
  span,     ///< The step whose span holds it.
};

/// A variable that is worked out from others, cell by cell. It is a channel if the field's `vars` list it, or are
/// empty.
struct Derived {
  std::string name;
  std::string expression;  ///< Such as "hypot(u10, v10)". docs/reference/channels.md gives the language.
  std::string units;
};

/// One tensor of each batch. For what `like` does in a job file, copy one.
struct Field {
  std::string name = "data";

  // Its channels.
  std::vector<std::string> files;  ///< Files, folders and globs.
  std::vector<VariableName> vars;  ///< Default: every variable on the main grid.
  std::vector<Derived> derived;
  std::vector<std::string> computed;       ///< Channels that follow the stored ones, or stand without files.
  std::map<std::string, Selected> select;  ///< By dimension.
  /// Dimensions, and labels written as {name} in `files`, whose positions make samples and not channels.
  std::vector<std::string> samples;

  // Its times.
  std::vector<TimeOffset> times;           ///< Default: the anchor itself.
  std::optional<Match> match;              ///< Default: `exact`, or `nearest` beside a tolerance.
  std::chrono::microseconds tolerance{0};  ///< How far a step may be from the time asked for.
  RunChoice runs = RunChoice::none;
  std::chrono::microseconds delay{0};            ///< How long after its start a run may be used.
  std::map<std::string, TimeOffset> accumulate;  ///< Variable -> the length of a sum that ends at each time.
  std::map<std::string, TimeOffset> average;     ///< The same for a mean.

  // Its cells.
  GridUse grid = GridUse::same;
  std::int64_t margin = 0;  ///< For GridUse::own: further cells of its own on each side.

  // What becomes of its values.
  std::vector<Transform> transform;
  Subsample subsample;
  DType dtype = DType::float32;
  bool mask = false;

  // What its files leave open, or say wrongly.
  Duplicates duplicates = Duplicates::refuse;
  std::string time_from_name;  ///< For files without a time: a pattern such as "%Y%m%d_%H", or "order".
  DimensionNames dims;
  std::vector<StatedPacking> packing;       ///< Later entries win.
  std::optional<Calendar> calendar;         ///< In place of the files' own.
  std::map<std::string, StatedSpan> spans;  ///< By variable.
  std::vector<std::string> static_vars;     ///< The key `static`: variables whose one step holds at all times.
};

struct Patch {
  enum class Latitude { stored, ascending, descending };
  enum class Longitude { stored, from_0_to_360, from_minus_180_to_180 };

  /// As a size: the whole region along that axis.
  static constexpr std::int64_t kFull = -1;

  std::optional<std::array<std::int64_t, 2>> size;  ///< Rows, columns. Default: 128 x 128, or what the grid has.
  std::array<std::int64_t, 2> align{1, 1};          ///< A patch's first row and column are multiples of these.
  bool wrap = false;                                ///< Patches may cross the seam of a global grid.
  Latitude lat = Latitude::stored;
  Longitude lon = Longitude::stored;
  bool shared = false;  ///< One window for all samples of a batch.

  friend bool operator==(const Patch&, const Patch&) = default;
};

/// From `begin` up to, and without, `end`: dates, or step numbers on an axis without dates. An empty end is open.
struct TimeRange {
  std::string begin, end;

  friend bool operator==(const TimeRange&, const TimeRange&) = default;
};

/// Bounds on cell centres, ends included. `lon` runs east from its first value; `y` and `x` are in the grid's own
/// coordinates, or in cells where it has none.
struct Region {
  std::optional<std::array<double, 2>> lat, lon, y, x;
};

struct Shuffle {
  /// `automatic` and `spread` choose one of the others. docs/reference/shuffles.md describes them.
  enum class Method { automatic, full, block, none, spread, stagger, local, deal };
  Method method = Method::automatic;
  std::array<std::int64_t, 3> block{1, 1, 1};  ///< Steps, rows, columns. For `local`: steps.
  std::int64_t mix = 1;                        ///< For `deal`, `stagger` and `block`: how many blocks are mixed.
  double spread = 0;  ///< For `spread`: the least effective number of different days among 256 consecutive samples.

  friend bool operator==(const Shuffle&, const Shuffle&) = default;
};

/// Draws a patch in proportion to `floor` plus its mean intensity in one field.
struct Importance {
  std::string field;  ///< Default: the first.
  double floor = 0.01;
};

/// A time matches if it is in every list that is not empty.
struct DateFilter {
  std::vector<std::int64_t> years, months, days, hours;  ///< Days of the month.
};

/// Flips and turns each sample at random, the same in all its fields.
struct Augment {
  enum class Flip {
    none,
    both,  ///< Each axis by itself.
    x,     ///< Only the order of the columns is reversed.
    y,
  };

  Flip flip = Flip::none;
  bool rotate = false;  ///< By quarter turns.
  /// The variables that are the parts of a vector: east or x first, then north or y. Channels that are known as such
  /// must be listed. An empty list says that all keep their values.
  std::optional<std::vector<std::array<std::string, 2>>> vectors;
};

/// One named val, valid, validation or test is held out: it may not overlap train, and each epoch gives all of the same
/// samples.
struct Split {
  enum class Order { random, tiles };
  enum class Weight { uniform, area };

  std::string name = "train";

  // Which data it has.
  std::vector<TimeRange> time;       ///< Such as {{"2010-01-01", "2020-01-01"}}. Default: all times.
  std::optional<TimeOffset> every;   ///< Strides the anchors: a duration counted from midnight, or a number of steps.
  std::optional<DateFilter> only;    ///< Keeps just the steps that match.
  std::optional<DateFilter> except;  ///< Leaves out those that match.
  Region region;
  std::map<std::string, std::vector<std::string>> select;  ///< One of the fields' `samples` -> the labels to keep.
  bool may_overlap = false;  ///< Lets a held-out split share times, members and cells with train.

  // How samples are drawn from that data.
  Shuffle shuffle;
  Order order = Order::random;
  std::int64_t halo = 0;                 ///< For tiles: cells on each side that give context but do not count.
  std::optional<std::int64_t> per_step;  ///< Default: as many patches as tile the region.
  double min_valid = 0;                  ///< The least share of valid cells in a patch, in every field.
  Weight weight = Weight::uniform;
  std::optional<Importance> importance;
  std::optional<Augment> augment;
};

struct Memory {
  std::int64_t host_bytes = std::int64_t{1} << 30;
  std::optional<std::int64_t> device_bytes;  ///< Default: what the slots need.
  std::optional<std::int64_t> slots;         ///< Batches held or in flight, for each stream. Default: 2 to 4.
};

/// A pool of decoded tiles on local disk, which all ranks and jobs that name the same folder share.
struct Disk {
  std::int64_t size_bytes = 0;   ///< 0 for none.
  std::filesystem::path folder;  ///< Default: the user's cache folder.
  /// How many separate disks the ranks have. Default: the nodes that torchrun, srun or Open MPI report, or 1.
  std::optional<std::int64_t> nodes;
};

struct StatisticsOptions {
  std::string folder;  ///< Where they are kept. Default: the user's cache folder.
  std::string file;    ///< A frozen job, whose numbers and climatologies are taken in place of computing any.
  std::string split;   ///< The training split. Default: "train", or the only split if that is not held out.
  Split::Weight weight = Split::Weight::uniform;
  std::optional<std::int64_t> steps;  ///< Take them from this many steps, spread over seasons and hours. Default: all.

  friend bool operator==(const StatisticsOptions&, const StatisticsOptions&) = default;
};

/// One of several windows of each patch, for a model that splits a sample over GPUs. Jobs that differ only in its
/// `number` have the same samples in the same order, the same statistics and the same shapes.
struct SampleSlice {
  std::int64_t number = 0;  ///< From 0, row by row.
  std::int64_t count = 1;
  /// How many lie side by side, which must divide `count`. Default: one, and on a flat grid all.
  std::optional<std::int64_t> across;
};

/// Where a job was written, so that relative paths resolve and errors can point at a line.
struct JobOrigin {
  std::filesystem::path file;
  std::map<std::string, std::int64_t> lines;  ///< "field.inputs.vars" -> 12
  std::string part;                           ///< Its name in the mixture that it is opened as a part of.
};

struct MixedJob;

/// The job's grid, where no field gives it. It takes one of `resolution` and `like`.
struct StatedGrid {
  /// In degrees, of a global grid. At 5.625, its latitudes rise from -87.1875 and its longitudes from 0.
  std::optional<double> resolution;
  std::string like;  ///< A file that has the grid.
  /// `nearest` or `bilinear`, for fields that have other cells and no `grid` of their own. Default: `bilinear` where
  /// the field's grid allows it.
  std::optional<GridUse> method;
};

struct Job {
  std::uint64_t seed = 0;
  std::optional<std::int64_t> batch;    ///< Default: 16, or fewer if samples are few or very large.
  std::string device = "auto";          ///< "auto", "cpu", "cuda" or "cuda:N".
  std::optional<std::int64_t> threads;  ///< Default: the cores that this process may use.
  Memory memory;
  Disk disk;

  Patch patch;
  std::optional<StatedGrid> grid;  ///< Default: that of the fields that say GridUse::same.
  SampleSlice slice;
  std::vector<Field> fields;
  std::vector<Split> splits;  ///< Default: one, "train", over everything.
  StatisticsOptions statistics;

  /// Makes it a mixture, which has no fields or splits of its own. Each batch comes from one of these parts.
  std::vector<MixedJob> mix;
  /// A file that freeze() wrote. Its job is then opened on new data: `fields` only describe the new files, and `splits`
  /// has at most one.
  std::string frozen;
  /// Where that or `statistics.file` is a frozen mixture: which of its parts. Default: this job's own name in a
  /// mixture.
  std::string frozen_part;

  JobOrigin origin;
};

/// One part of a mixture.
struct MixedJob {
  std::string name;
  Job job;
  double weight = 1;  ///< Its share of the batches, against the other parts' weights.
};

/// For Field::times: `from`, `from + every` and so on, up to and with `to`. All are steps, or all durations.
[[nodiscard]] GRIDSTREAM_API std::vector<TimeOffset> time_range(TimeOffset from, TimeOffset to, TimeOffset every);

/// Reads and validates a job file. Paths in it are relative to its folder.
[[nodiscard]] GRIDSTREAM_API Job load_job(const std::filesystem::path& file);

/// The same from TOML text, as if it stood in `file`.
[[nodiscard]] GRIDSTREAM_API Job parse_job(std::string_view toml, const std::filesystem::path& file = "job.toml");

}  // namespace gridstream
