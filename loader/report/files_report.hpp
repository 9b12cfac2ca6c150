#pragma once

#include "gridstream/files_report.hpp"
#include "readers/catalogue/series.hpp"

namespace gridstream {

MembersReport describe_members(const Members& members);

}  // namespace gridstream
