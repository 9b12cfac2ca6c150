#pragma once

#include "core/threads/reporter.hpp"
#include "loader/fields/channels/field_data.hpp"

namespace gridstream {

/// The normalise at this place among the field's transforms, with Method::given, and a number from its files for each
/// channel that it is for.
///
/// A file has an array for each variable, under the job's name for it or the stored one: a scalar, or one along levels
/// and the like. Those are matched by their coordinates, so the file may have more of them, in any order. Numbers in
/// other units than the values' are converted, or refused.
Normalise with_numbers_from_files(const FieldData& field, Index place, const JobOrigin& origin, Reporter& reporter);

}  // namespace gridstream
