#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "gridstream/dataset.hpp"
#include "gridstream/frozen_record.hpp"

namespace gridstream {

/// Writes one NetCDF file with all that a model needs of its job at inference: the job, each field's channels, units,
/// spans and grid, the numbers and climatologies of its transforms, and its static channels. It computes those numbers
/// if it must. The file appears whole or not at all, and replaces only a frozen job.
GRIDSTREAM_API void freeze(const Dataset& data, const std::filesystem::path& path);

/// Opens a frozen job on new files. Each of `fields` has a name, `files`, and any other keys that describe those files.
/// Its `vars` give the stored names that differ: {.stored = "2t", .as = "t2m"}. Fields that need files and get none are
/// outputs, which no batch holds. To give a budget, a device or a split too, set Job::frozen and make the Dataset.
[[nodiscard]] GRIDSTREAM_API Dataset open_frozen(const std::filesystem::path& path, std::vector<Field> fields,
                                                 Hooks hooks = {});

/// The job that a dataset runs. That of a reopened one has the frozen fields, with their times and transforms. Valid as
/// long as the dataset. Of a mixture, ask a part.
[[nodiscard]] GRIDSTREAM_API const Job& job_of(const Dataset& data);

/// Whether freeze() wrote a file, which may have been damaged since.
[[nodiscard]] GRIDSTREAM_API bool is_frozen(const std::filesystem::path& path);

/// What a frozen job expects of new files, and the numbers that it has learnt.
[[nodiscard]] GRIDSTREAM_API FrozenReport inspect_frozen(const std::filesystem::path& path, Hooks hooks = {});

}  // namespace gridstream
