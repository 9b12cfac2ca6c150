#pragma once

#include "readers/formats/container.hpp"
#include "readers/formats/hdf5/chunks/chunks.hpp"

namespace gridstream::hdf5 {

/// A file that the library has open.
struct OpenedFile {
  OpenedFile(const Location& file_location, std::shared_ptr<const Object> file_bytes, hid_t file, const Checker& check);

  const Location& location;
  std::shared_ptr<const Object> bytes;
  Index user_block_bytes = 0;
  /// Whether we may read its headers and indexes ourselves: addresses and lengths have 8 bytes, and there is no "cache
  /// image". In a file that has one, what lies at an address may be out of date, and only the library knows.
  bool has_plain_metadata = false;
};

/// Fills in how `dataset` is stored and which read path it takes. `array` has its name, type and extent already.
/// Returns how the library opens it, which is also the layout's scheme unless the cells lie in one piece.
std::shared_ptr<const Scheme> describe_storage(const OpenedFile& file, hid_t dataset, Array& array,
                                               const Checker& check);

}  // namespace gridstream::hdf5
