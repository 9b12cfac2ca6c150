#include "readers/codecs/raw_parts.hpp"

#include <algorithm>
#include <cstring>

#include "readers/codecs/bytes.hpp"

namespace gridstream {

Index read_raw_parts(ReadStored read, std::span<std::byte> buffer, std::span<const Part> parts) {
  Index read_bytes = 0;
  while (!parts.empty()) {
    Range run = parts[0].bytes();
    std::size_t count = 1;
    for (; count < parts.size(); ++count) {
      const Index end = std::max(run.end, parts[count].bytes().end);
      if (parts[count].offset - run.end > kWidestGapBytes || end - run.begin > std::ssize(buffer)) break;
      run.end = end;
    }
    if (count == 1) {
      read(run.begin, parts[0].out);
    } else {
      read(run.begin, buffer.first(run.size()));
      for (const Part& part : parts.first(count)) {
        std::memcpy(part.out.data(), buffer.data() + (part.offset - run.begin), part.out.size());
      }
    }
    read_bytes += run.size();
    parts = parts.subspan(count);
  }
  return read_bytes;
}

void to_host_order(const ChunkCoding& coding, std::span<const Part> parts) {
  if (!coding.swapped) return;
  for (const Part& part : parts) swap_byte_order(part.out, size_bytes(coding.stored_type));
}

}  // namespace gridstream
