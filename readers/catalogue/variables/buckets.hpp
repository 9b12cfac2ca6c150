#pragma once

#include "readers/catalogue/series.hpp"

// Running totals that are kept in a Bucket, and the variables that count its tips.

namespace gridstream {

/// Not if the job says that its values are no running totals.
bool has_bucket(const Variable& variable);

/// Whether the field needs the true totals of a variable whose files count the tips of its bucket.
bool needs_tips(const Field& field, const Variable& variable);

/// Reads just the variable that counts those tips.
Field field_of_tips(const Field& field, const Variable& variable);

/// Makes the maps of `tips`, which is of that field, the variable's steps from Variable::kTipsStep on.
void add_tips(Series& series, Variable& variable, const Series& tips);

}  // namespace gridstream
