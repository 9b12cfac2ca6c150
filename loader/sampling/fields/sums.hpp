#pragma once

#include <optional>
#include <set>

#include "core/function_ref.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

/// A variable's value at a time, made from the steps that end there.
struct Sum {
  Index steps = 1;  ///< With a `span`, the most terms that any step takes.
  bool is_mean = false;
  /// Its length in time, if it is made from the windows that the steps say they cover. 0 if each step covers the time
  /// since the one before, so that they are simply added.
  Index span = 0;
};

/// One step's share in a sum.
struct Term {
  Index step = 0;
  double factor = 1;
};

/// Visits the terms of a variable's sum at a step. False if its windows cannot make that sum, which shows only after
/// some terms.
///
/// Take windows of 0-3, 0-6 and 6-9 hours. The six hours up to 9 are (6-9) + (0-6) - (0-3). With windows that all run
/// from the start, they are (0-9) - (0-3).
bool for_each_term(const Series& series, Index variable, const Sum& sum, Index step, FunctionRef<void(Term)> visit);

/// What a variable's files say about the spans that its steps cover.
struct Windows {
  MapTable::Statistic statistic = MapTable::Statistic::other;
  std::set<Index> lengths;  ///< Empty if they say nothing, or that all are instants.
  bool has_empty = false;   ///< As a run's sum at its start is.

  Windows(const Series& series, const Variable& variable);

  /// Whether adding steps that lie so far apart would count some time twice, or leave some out.
  [[nodiscard]] bool differ_from(Index cadence) const {
    return statistic != MapTable::Statistic::other && (has_empty || lengths != std::set{cadence});
  }

  /// "3h, 6h".
  [[nodiscard]] std::string listed() const;
};

}  // namespace gridstream
