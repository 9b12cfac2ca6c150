#pragma once

#include <string>
#include <vector>

#include "core/containers/strided_list.hpp"
#include "core/function_ref.hpp"
#include "readers/formats/container.hpp"

namespace gridstream {

/// A file's list of observations, each of which has a site and a time of its own: CF's incomplete, contiguous ragged
/// and indexed ragged forms. Observations are numbered in the row-major order of the array of their times.
///
/// No list of them all is held, since there may be billions. The table knows only which steps and sites occur in each
/// stretch of some thousand, so that a reader can pass over the stretches that it does not need.
struct ObservationTable {
  /// What tells an observation's site.
  enum class Form : Index {
    site_by_row,     ///< time(station, obs)
    site_by_column,  ///< time(obs, station)
    contiguous,      ///< `site_ends`
    indexed,         ///< `index_array`
  };

  struct Stretch {
    Range observations;
    Range steps, sites;  ///< They hold those of all its observations.
  };

  static constexpr Index kStretchObservations = 8192;
  static constexpr Index kNone = -1;

  Form form = Form::contiguous;
  std::string time_array, index_array;
  Index sites = 0;
  std::vector<Index> site_ends;  ///< For each site, the number of the observation after its last.
  bool has_whole_times = false;  ///< See key_of().
  StridedList time_keys;         ///< Of all the times that occur, in order: one for each step.
  std::vector<Stretch> stretches;

  /// A whole number that stands for a value of the time array, and sorts as that does; and back.
  [[nodiscard]] Index key_of(Number time) const;
  [[nodiscard]] Number time_of(Index key) const;

  struct Observation {
    Index site = kNone;  ///< So for one that is void: it has no time, or no site.
    Index time_key = 0;
  };

  /// Throws ErrorCode::unsupported, with the bare cause, for an index that is no site's.
  [[nodiscard]] std::vector<Observation> read(const Container& file, Range observations) const;
};

/// The array of this name. Throws if the file has lost it.
const Array& array_named(const Container& file, const std::string& name);

/// Some cells of an array in row-major order, through `read_row`, which is Container::read_numbers() or like it.
std::vector<Number> read_in_order(const Array& array, Range cells,
                                  FunctionRef<std::vector<Number>(const Position& start, Index count)> read_row);

/// The same as physical values, with NaN for missing ones.
std::vector<Number> read_coordinate_in_order(const Container& file, const Array& array, Range cells);

}  // namespace gridstream
