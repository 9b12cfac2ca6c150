#pragma once

// What the manual's C++ blocks take for the reader's own code.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <gridstream/gridstream.hpp>
#include <gridstream/sources.hpp>
#include <span>
#include <stdexcept>
#include <string>

inline void step(const gridstream::Tensor& tensor) {
  if (tensor.data == nullptr) throw std::runtime_error{"the tensor has no values"};
}

class MyArrays : public gridstream::ArraySource {
 public:
  [[nodiscard]] gridstream::SourceContents contents() const override {
    return {.arrays = {{.name = "zeros", .dimensions = {"time", "y", "x"}, .shape = {2, 8, 8}}}};
  }

  void read(const std::string& /*array*/, std::span<const std::int64_t> /*start*/,
            std::span<const std::int64_t> /*count*/, std::span<std::byte> out) const override {
    std::ranges::fill(out, std::byte{0});
  }
};

// Only blocks that are not run use these.
struct CUstream_st;
extern CUstream_st* stream;
extern const gridstream::Dataset data;
void launch_step(const void* values, CUstream_st* on);
