#pragma once

#include <memory>
#include <span>
#include <string>

#include "readers/layout.hpp"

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

 private:
  Index undo(const Filter& filter, std::span<const std::byte> in, std::span<std::byte> out);

  struct Contexts;
  std::unique_ptr<Contexts> contexts_;
};

}  // namespace gridstream
