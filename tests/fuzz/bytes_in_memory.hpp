#pragma once

#include <cstdlib>
#include <cstring>

#include "storage/storage.hpp"

namespace gridstream {

/// It aborts at a read outside its bytes.
class BytesInMemory final : public Object {
 public:
  explicit BytesInMemory(std::span<const unsigned char> bytes) : bytes_(bytes) {}

  [[nodiscard]] FileStamp stamp() const override { return {std::ssize(bytes_)}; }
  [[nodiscard]] std::optional<FileStamp> current_stamp() const override { return stamp(); }

  void read(Index offset, std::span<std::byte> out) const override {
    if (offset < 0 || offset + std::ssize(out) > std::ssize(bytes_)) std::abort();
    if (!out.empty()) std::memcpy(out.data(), bytes_.data() + offset, out.size());
  }

 private:
  std::span<const unsigned char> bytes_;
};

}  // namespace gridstream
