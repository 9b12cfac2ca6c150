#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "core/numbers.hpp"
#include "writers/output/output_file.hpp"

namespace gridstream::cli {

using Colour = std::array<std::uint8_t, 3>;

/// An RGB image that begins white. What is drawn outside it is lost.
class Picture {
 public:
  static constexpr Index kLineHeight = 12;

  Picture(Index width, Index height);

  void set(Index x, Index y, Colour colour);

  /// In black, from its top left corner. It is cut short to `most_width`, and what is not ASCII becomes "?".
  void write_text(Index x, Index y, std::string_view text, Index most_width);
  [[nodiscard]] static Index width_of(std::string_view text);

  /// As PNG.
  void save(const std::filesystem::path& path, const OutputScratch& scratch) const;

  /// Whether save() wrote the file.
  static bool is_own(const File& file);

 private:
  Index width_, height_;
  std::vector<Colour> pixels_;
};

}  // namespace gridstream::cli
