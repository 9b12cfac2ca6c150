#pragma once

#include "gridstream/job.hpp"
#include "readers/cf/file_info.hpp"
#include "readers/formats/source.hpp"

namespace gridstream {

/// Opens a file and applies the conventions to each of its arrays. A variable that cannot be read does not fail the
/// file: it carries its problem, to be raised if somebody asks for it.
FileInfo describe_file(const SourceFile& file, const DimensionNames& dimensions);

}  // namespace gridstream
