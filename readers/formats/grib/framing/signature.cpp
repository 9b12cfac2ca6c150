#include "readers/formats/grib/framing/signature.hpp"

#include "readers/codecs/coding.hpp"
#include "readers/formats/grib/framing/gzip.hpp"
#include "readers/formats/other_files.hpp"

namespace gridstream::grib {

std::optional<Index> find_signature(std::string_view bytes) {
  for (auto at = bytes.find("GRIB"); at != std::string_view::npos; at = bytes.find("GRIB", at + 1)) {
    if (at + kSignatureBytes > bytes.size()) break;
    const char edition = bytes[at + kSignatureBytes - 1];
    if (edition == 1 || edition == 2) return static_cast<Index>(at);
  }
  return std::nullopt;
}

bool holds_messages(const Object& file, std::string_view head) {
  constexpr Index kLongestPreamble = 16 * kKiB;
  constexpr std::string_view kHdf5 = "\x89HDF\r\n";
  if (find_signature(head) == 0) return true;
  if (head.starts_with(kHdf5)) return false;
  std::string start(kLongestPreamble, '\0');
  if (is_gzip(head)) {
    GzipStream inside{file.size_bytes(), [&](Index offset, std::span<std::byte> out) { file.read(offset, out); }};
    try {
      start.resize(inside.read(0, std::as_writable_bytes(std::span{start})));
    } catch (const DamagedBytes&) {
      // What came out before the damage still tells what it is, and opening will report the damage.
    }
  } else {
    start = file.read_some(0, kLongestPreamble);
  }
  if (start.find(kHdf5) != std::string::npos) return false;  // After a user block.
  // An archive may hold other things too, and may have compressed some of its members.
  return !start.starts_with("PK\x03\x04") && !is_tar_archive(start) && find_signature(start).has_value();
}

}  // namespace gridstream::grib
