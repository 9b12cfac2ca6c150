#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gridstream/frozen_record.hpp"
#include "readers/cf/file_info.hpp"

// The records of a frozen file, as that file holds them.

namespace gridstream {

/// The bytes of a field's climatology in the frozen file.
Range climatology_bytes(const FrozenField& field);

/// As JSON, and back. The second throws ErrorCode::bad_data, with the bare cause, for text that is no record.
std::string write_records(const std::vector<FrozenRecord>& records);
std::vector<FrozenRecord> read_records(std::string_view text);

/// "sums over 6h".
std::string format_span(const FrozenSpan& span);

}  // namespace gridstream
