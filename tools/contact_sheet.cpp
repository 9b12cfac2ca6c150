#include "tools/contact_sheet.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "core/file.hpp"

namespace gridstream::cli {
namespace {

constexpr Index kSide = 128;
constexpr Index kGap = 4;
constexpr Index kMostRows = 8;
constexpr Index kMostColumns = 12;
constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

using Colour = std::array<std::uint8_t, 3>;

struct Thumbnail {
  Index rows = 0;
  Index columns = 0;
  std::vector<float> cells;
};

float from_float16(std::uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const int fraction = bits & 0x3ff;
  float size = std::ldexp(static_cast<float>(exponent == 0 ? fraction : fraction + 0x400), std::max(exponent, 1) - 25);
  if (exponent == 0x1f) size = fraction == 0 ? std::numeric_limits<float>::infinity() : kMissing;
  return bits >> 15 != 0 ? -size : size;
}

/// From dark blue through green to yellow, lighter all the way.
Colour colour_of(float share) {
  constexpr std::array<Colour, 4> kStops{{{30, 20, 90}, {30, 110, 150}, {70, 185, 110}, {250, 235, 70}}};
  const float at = std::clamp(share, 0.0F, 0.9999F) * 3;
  const auto stop = static_cast<std::size_t>(at);
  Colour colour{};
  for (int i = 0; i < 3; ++i)
    colour[i] = static_cast<std::uint8_t>(std::lerp(kStops[stop][i], kStops[stop + 1][i], at - std::floor(at)));
  return colour;
}

Thumbnail draw_map(const Batch& batch, const Tensor& tensor, Index plane) {
  const Index rows = tensor.shape[3];
  const Index columns = tensor.shape[4];
  const Index longest = std::max(rows, columns);
  Thumbnail picture{std::max<Index>(rows * kSide / longest, 1), std::max<Index>(columns * kSide / longest, 1)};
  for (Index y = 0; y < picture.rows; ++y) {
    const auto row = fetch_floats(batch, tensor, (plane * rows + y * rows / picture.rows) * columns, columns);
    for (Index x = 0; x < picture.columns; ++x) picture.cells.push_back(row[x * columns / picture.columns]);
  }
  return picture;
}

/// Each point as a dot at its coordinates, with y rising upwards.
Thumbnail draw_points(const Batch& batch, const Tensor& tensor, Index sample, Index plane) {
  const Index count = tensor.shape[2];
  const Index channels = tensor.shape[3];
  const auto values = fetch_floats(batch, tensor, plane / channels * count * channels, count * channels);
  const auto place = [&](std::span<const double> all) {
    const auto own = all.subspan(sample * count, count);
    const auto end = std::find_if(own.begin(), own.end(), [](double value) { return std::isnan(value); });
    const auto [low, high] = std::minmax_element(own.begin(), end);
    std::vector<Index> pixels;
    for (auto at = own.begin(); at != end; ++at)
      pixels.push_back(*high > *low ? std::lround((*at - *low) / (*high - *low) * (kSide - 2)) : 0);
    return pixels;
  };
  const auto y = place(tensor.y);
  const auto x = place(tensor.x);
  Thumbnail picture{kSide, kSide, std::vector<float>(kSide * kSide, kMissing)};
  for (std::size_t i = 0; i < y.size(); ++i) {
    for (const Index dot : {Index{0}, Index{1}, kSide, kSide + 1})
      picture.cells[(kSide - 2 - y[i]) * kSide + x[i] + dot] = values[i * channels + plane % channels];
  }
  return picture;
}

void paint_column(const std::vector<Thumbnail>& pictures, Index column, Index width, std::vector<Colour>& pixels) {
  float low = std::numeric_limits<float>::max();
  float high = -low;
  for (const Thumbnail& picture : pictures) {
    for (const float cell : picture.cells) {
      low = std::isfinite(cell) ? std::min(low, cell) : low;
      high = std::isfinite(cell) ? std::max(high, cell) : high;
    }
  }
  for (Index row = 0; row < std::ssize(pictures); ++row) {
    const Thumbnail& picture = pictures[row];
    for (Index i = 0; i < std::ssize(picture.cells); ++i) {
      const Index y = kGap + row * (kSide + kGap) + i / picture.columns;
      const Index x = kGap + column * (kSide + kGap) + i % picture.columns;
      const double share = high > low ? (double{picture.cells[i]} - low) / (double{high} - low) : 0.5;
      pixels[y * width + x] =
          std::isfinite(picture.cells[i]) ? colour_of(static_cast<float>(share)) : Colour{200, 200, 200};
    }
  }
}

void write_png(const std::vector<Colour>& pixels, Index width, const std::filesystem::path& path) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(std::ssize(pixels) / width),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> encoded(size);
  if (png_image_write_to_memory(&image, encoded.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
    fail(ErrorCode::io, "{}: cannot encode the picture: {}; try again with more free memory", path.string(),
         static_cast<const char*>(image.message));
  }
  PendingFile out{path};
  out.file().write(0, std::span{encoded}.first(size));
  out.publish();
}

}  // namespace

std::vector<float> fetch_floats(const Batch& batch, const Tensor& tensor, Index first, Index count) {
  const std::byte* from = static_cast<const std::byte*>(tensor.data) + first * size_bytes(tensor.dtype);
  std::vector<float> cells(count);
  if (tensor.dtype == DType::float32) {
    batch.copy_to_host(from, std::as_writable_bytes(std::span{cells}));
    return cells;
  }
  std::vector<std::uint16_t> halves(count);
  batch.copy_to_host(from, std::as_writable_bytes(std::span{halves}));
  for (Index i = 0; i < count; ++i)
    cells[i] =
        tensor.dtype == DType::float16 ? from_float16(halves[i]) : std::bit_cast<float>(std::uint32_t{halves[i]} << 16);
  return cells;
}

ContactSheet::ContactSheet(const Batch& batch) {
  const Index samples = std::ssize(batch.samples());
  const Index rows = std::min(samples, kMostRows);
  const Index most_per_field = std::max<Index>(kMostColumns / std::ssize(batch.fields()), 1);
  const auto planes_of = [](const Tensor& tensor) { return tensor.shape[1] * std::ssize(tensor.channels); };
  Index columns = 0;
  for (const Tensor& tensor : batch.fields()) columns += std::min(planes_of(tensor), most_per_field);
  width_ = columns * (kSide + kGap) + kGap;
  pixels_.assign(width_ * (rows * (kSide + kGap) + kGap), Colour{255, 255, 255});
  Index column = 0;
  for (const Tensor& tensor : batch.fields()) {
    for (Index shown = 0; shown < std::min(planes_of(tensor), most_per_field); ++shown) {
      std::vector<Thumbnail> pictures;
      for (Index sample = 0; sample < rows; ++sample) {
        const Index plane = sample * planes_of(tensor) + shown;
        pictures.push_back(tensor.shape.size() == 4 ? draw_points(batch, tensor, sample, plane)
                                                    : draw_map(batch, tensor, plane));
      }
      paint_column(pictures, column++, width_, pixels_);
    }
  }
}

void ContactSheet::write(const std::filesystem::path& path) const { write_png(pixels_, width_, path); }

}  // namespace gridstream::cli
