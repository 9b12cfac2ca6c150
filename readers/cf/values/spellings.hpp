#pragma once

#include "gridstream/job.hpp"
#include "readers/cf/values/packing_rules.hpp"

// Packing and missing values as producers outside the CF conventions spell them. Each function adds the attributes that
// made a difference to `encoding.other_spellings`, and throws ErrorCode::unsupported, with the bare cause and the way
// out, where two disagree.

namespace gridstream {

/// Sets the scale and the offset, in any spelling or as `stated`.
void read_scale_and_offset(const Attributes& attributes, const StatedPacking& stated, Encoding& encoding);

/// Sets them from scale_factor and add_offset alone.
void read_cf_scale_and_offset(const Attributes& attributes, Encoding& encoding);

/// Adds to the missing values those that the array, or else its file, spells otherwise than CF does.
void read_other_missing_values(const Array& array, const Attributes& file_attributes, Encoding& encoding);

/// Whether an attribute, in lower case, tells how values are stored, in any spelling. It does not hold for a copy.
bool is_packing_attribute(std::string_view name);

}  // namespace gridstream
