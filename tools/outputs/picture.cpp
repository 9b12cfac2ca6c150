#include "tools/outputs/picture.hpp"

#include <png.h>
#include <stb_easy_font.h>

#include <span>
#include <string>

#include "core/fail.hpp"
#include "core/files/file.hpp"

namespace gridstream::cli {
namespace {

constexpr Colour kWhite{255, 255, 255};
constexpr Colour kBlack{0, 0, 0};

/// How our pictures end: a chunk of text, and then the last chunk of every PNG. Each has its length and its checksum.
constexpr std::string_view kPngEnding{"\0\0\0\x13tEXtSoftware\0gridstream\x27\x5e\x57\xa8\0\0\0\0IEND\xae\x42\x60\x82",
                                      43};
constexpr std::size_t kLastChunkBytes = 12;

/// The font gives each stroke as the four corners of a rectangle.
struct Corner {
  float x, y, z;
  std::uint32_t colour;
};
using Stroke = std::array<Corner, 4>;
constexpr std::size_t kMostStrokesPerLetter = 16;

/// The font has no other letters.
std::string in_ascii(std::string_view text) {
  std::string plain;
  for (const char letter : text) plain += letter >= ' ' && letter <= '~' ? letter : '?';
  return plain;
}

}  // namespace

Picture::Picture(Index width, Index height) : width_(width), height_(height), pixels_(width * height, kWhite) {}

void Picture::set(Index x, Index y, Colour colour) {
  if (x >= 0 && x < width_ && y >= 0 && y < height_) pixels_[y * width_ + x] = colour;
}

Index Picture::width_of(std::string_view text) { return stb_easy_font_width(in_ascii(text).data()); }

void Picture::write_text(Index x, Index y, std::string_view text, Index most_width) {
  std::string shown = in_ascii(text.substr(0, most_width));
  while (width_of(shown) > most_width) shown.pop_back();
  std::vector<Stroke> strokes(shown.size() * kMostStrokesPerLetter);
  const auto room = static_cast<int>(std::span{strokes}.size_bytes());
  strokes.resize(stb_easy_font_print(0, 0, shown.data(), nullptr, strokes.data(), room));
  for (const Stroke& stroke : strokes) {
    for (auto down = static_cast<Index>(stroke[0].y); down < static_cast<Index>(stroke[2].y); ++down) {
      for (auto across = static_cast<Index>(stroke[0].x); across < static_cast<Index>(stroke[2].x); ++across)
        set(x + across, y + down, kBlack);
    }
  }
}

bool Picture::is_own(const File& file) { return ends_with(file, kPngEnding); }

void Picture::save(const std::filesystem::path& path, const OutputScratch& scratch) const {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width_),
                  .height = static_cast<png_uint_32>(height_),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> encoded(size);
  if (png_image_write_to_memory(&image, encoded.data(), &size, 0, pixels_.data(), 0, nullptr) == 0) {
    fail(ErrorCode::io, "{}: cannot encode the picture: {}; try again with more free memory", path.string(),
         static_cast<const char*>(image.message));
  }
  OutputFile out{path, is_own, scratch};
  out.file().write(0, std::span{encoded}.first(size - kLastChunkBytes));
  out.file().write(out.file().size_bytes(), kPngEnding);
  out.publish();
}

}  // namespace gridstream::cli
