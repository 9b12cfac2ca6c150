#pragma once

#include <memory>
#include <span>
#include <string>

#include "readers/formats/layout.hpp"

namespace gridstream {

/// Where some of a decoded chunk goes: `out` receives its bytes from `offset` on.
struct Part {
  Index offset = 0;
  std::span<std::byte> out;
};

/// Whether Decoder undoes this filter.
bool can_decode(const Filter& filter);

/// Our name for a filter that we know, else `label`.
std::string filter_name(int id, std::string_view label);

std::uint32_t crc32c(std::span<const std::byte> bytes);
/// Whether the last four bytes are the checksum of the others.
bool ends_in_crc32c(std::span<const std::byte> bytes);

/// Undoes filter pipelines. One thread at a time.
class Decoder {
 public:
  Decoder();
  ~Decoder();

  /// The size of each of the two buffers that decoding a chunk of `layout` needs.
  static Index buffer_bytes(const Layout& layout);

  /// Decodes the `stored_bytes` at the start of `buffer` into `parts`, in the host's byte order. Filter i is left
  /// out if bit i of `skipped` is set. Both buffers are overwritten. Throws ErrorCode::bad_data with the bare cause.
  void decode(const Layout& layout, unsigned skipped, Index stored_bytes, std::span<std::byte> buffer,
              std::span<std::byte> spare, std::span<const Part> parts);

  /// The same for a whole chunk whose bytes lie elsewhere. The cells stay wherever the last stage left them.
  const std::byte* decode_in_passing(const Layout& layout, std::span<const std::byte> stored,
                                     std::span<std::byte> buffer, std::span<std::byte> spare);

 private:
  struct Stages {
    std::span<const std::byte> bytes;
    std::span<std::byte> free, other;  ///< `other` may hold the bytes.
    bool shuffled = false;             ///< Left for deliver(), which undoes it only for the parts that are wanted.
  };

  /// The first filter writes to `last`, unless that is empty.
  void undo_all(const Layout& layout, unsigned skipped, Stages& stages, std::span<std::byte> last);
  static void deliver(const Layout& layout, const Stages& stages, const Part& part);
  Index undo(const Filter& filter, std::span<const std::byte> in, std::span<std::byte> out);

  struct Contexts;
  std::unique_ptr<Contexts> contexts_;
};

}  // namespace gridstream
