#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "config/transforms.hpp"
#include "core/numbers.hpp"
#include "gridstream/job.hpp"

// Values as people type them, in a job file or after a flag. Each parser throws ErrorCode::invalid_job with the cause
// and an example; the caller adds where the value stood.

namespace gridstream {

/// "2GiB", "2 GB", "512m". A bare letter is binary, as in Slurm and Docker; "GB" is decimal.
Index parse_size(std::string_view text);

/// "6h", "-5 min", "1d12h".
std::chrono::microseconds parse_duration(std::string_view text);

/// A duration, or a whole number of steps.
TimeOffset parse_time_offset(std::string_view text);
std::string format_time_offset(const TimeOffset& offset);

/// One offset, or a range with its ends: "6h..72h/6h", "1..4".
std::vector<TimeOffset> parse_time_offsets(std::string_view text);

inline bool is_in_steps(const TimeOffset& offset) { return std::holds_alternative<Index>(offset); }

/// Its steps, or its microseconds; and an offset of so many in the unit of another.
Index amount_of(const TimeOffset& offset);
TimeOffset with_amount(const TimeOffset& unit, Index amount);

/// "1/4", or "1/2x2" for slices in two rows of two.
SampleSlice parse_slice(std::string_view text);

/// "128x128", "128" or "full".
std::array<Index, 2> parse_patch_size(std::string_view text);

/// "4" or "4x8".
std::array<Index, 2> parse_alignment(std::string_view text);

/// "auto", "full", "none" or "block:STEPSxROWSxCOLUMNS:MIX".
Shuffle parse_shuffle(std::string_view text);
std::string format_shuffle(const Shuffle& shuffle);

/// "mean:2", "stride:2", "points:500" or "none".
Subsample parse_subsample(std::string_view text);
std::string format_subsample(const Subsample& subsample);

DType parse_dtype(std::string_view text);
Duplicates parse_duplicates(std::string_view text);
GridUse parse_grid_use(std::string_view text);
std::string format_grid_use(GridUse use);

/// "resolution=5.625" or "like=target.nc", either perhaps followed by ",method=nearest".
StatedGrid parse_stated_grid(std::string_view text);
RunChoice parse_run_choice(std::string_view text);

/// "BEGIN,END" or "BEGIN/END", either of which may be empty.
TimeRange parse_time_range(std::string_view text);

/// "lat=25:72,lon=-30:45", or the same with y and x.
Region parse_region(std::string_view text);

/// "time=t,y=row,x=column".
DimensionNames parse_dimension_names(std::string_view text);

/// What to keep of one dimension: numbers if all are numbers, and else labels.
struct DimensionSelection {
  std::string dimension;
  Selected selected;
};

/// "level=500,850" or "variable=rain,snow".
DimensionSelection parse_selection(std::string_view text);

/// "tp=6h,ssrd=6h".
std::map<std::string, TimeOffset> parse_sum_lengths(std::string_view text);

/// One item of a field's `transform`, as words: "sqrt", "log=1e-5 vars=tp,cp", "normalise=std over=number".
std::vector<Transform> parse_transforms(std::string_view text);

/// -1 for "cpu", N for "cuda:N", empty for "auto".
std::optional<int> parse_device(std::string_view text);

/// The position of `text` among `names`, whatever its letter case.
Index find_choice(std::string_view text, const std::vector<std::string>& names);

/// `names` lists the values of the enumeration in order.
template <class Enum>
Enum parse_choice(std::string_view text, const std::vector<std::string>& names) {
  return static_cast<Enum>(find_choice(text, names));
}

}  // namespace gridstream
