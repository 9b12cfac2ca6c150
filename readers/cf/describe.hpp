#pragma once

#include <set>

#include "core/threads/reporter.hpp"
#include "gridstream/job.hpp"
#include "readers/cf/file_info.hpp"
#include "readers/formats/container.hpp"
#include "readers/geometry/grid_memory.hpp"

namespace gridstream {

/// An attribute of our outputs. See Description::lost_windows.
inline constexpr const char* kLostWindows = "gridstream_lost_windows";

/// Which of a file's arrays to describe.
struct WantedArrays {
  bool all_data = false;                          ///< All that are not auxiliary.
  std::set<std::string, std::less<>> last_parts;  ///< Of the paths of further ones.

  void add(std::string_view name);

  /// All that the field may choose.
  void add(const Field& field);

  [[nodiscard]] bool has(const ArrayName& array) const;
};

/// Both arguments must outlive its use.
Opening opening_for(const WantedArrays& wanted, const Reporter& reporter);

/// Applies the conventions, and the field's `dims` and `packing`, to the wanted arrays of an opened file. A variable
/// that cannot be read does not fail the file: it carries its problem, to be raised if somebody asks for it.
FileInfo describe_file(const SourceFile& file, const Container& stored, const Field& field, const WantedArrays& wanted,
                       GridMemory& memory, const Reporter& reporter);

/// "z@2d" -> "z".
std::string_view without_qualifiers(std::string_view name);

/// The description itself if it has that name, and else a renamed copy.
std::shared_ptr<const Description> under_name(std::shared_ptr<const Description> description, const std::string& name);

}  // namespace gridstream
