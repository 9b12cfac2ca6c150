#pragma once

#include <memory>
#include <string>

#include "core/files/checked_array.hpp"
#include "loader/frozen/record.hpp"

namespace gridstream {

inline constexpr Index kFrozenVersion = 1;

/// A file that freeze() wrote, opened and tested. Immutable.
///
///   | NetCDF-4 | the record, a line of JSON | a checksum for each 4 MiB of the NetCDF | a last line of fixed length |
///
/// Readers of NetCDF do not look past its end. The last line has the version, and the size and the checksum of the two
/// lines before it. So no library sees a byte before it is known to be sound.
class FrozenFile {
 public:
  /// `written` is the path as the job `user` has it. It tests all bytes but those of climatologies, which bytes() tests
  /// as they are used. Throws if the file is no frozen job, is damaged, or is of a later version.
  FrozenFile(const std::string& written, const Job& user, const Reporter& reporter);

  [[nodiscard]] const std::string& path() const { return bytes_->path(); }
  [[nodiscard]] const std::vector<FrozenRecord>& records() const { return records_; }
  /// The only one; of a mixture, that of the part which that job names. Throws if there is no such part.
  [[nodiscard]] const FrozenRecord& record() const;
  /// That record's. Its fields are those of the record, and have no files.
  [[nodiscard]] Job job() const;
  [[nodiscard]] const std::shared_ptr<const CheckedArray>& bytes() const { return bytes_; }

 private:
  void require_sound(const Reporter& reporter) const;

  std::vector<FrozenRecord> records_;
  std::string part_;
  std::shared_ptr<const CheckedArray> bytes_;
};

/// By its last line. It may be damaged, or of any version.
bool is_frozen_file(const File& file);

/// Adds the three lines to a finished NetCDF file.
void seal_frozen_file(const File& file, const std::vector<FrozenRecord>& records, const Reporter& reporter);

}  // namespace gridstream
