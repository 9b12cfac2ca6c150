#include "tools/outputs/contact_sheet.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream::cli {
namespace {

/// A map is fetched in pieces, since a flat grid's one row may not fit the budget twice.
constexpr Index kCellsInPiece = 256 * kKiB;
constexpr Index kSide = 128;
constexpr Index kGap = 8;
constexpr Index kLine = Picture::kLineHeight;
constexpr Index kLeft = 112;              ///< Room for the samples' labels.
constexpr Index kTop = kGap + 3 * kLine;  ///< And for the columns'.
constexpr Index kBarHeight = 10;
constexpr Colour kGrey{200, 200, 200};
constexpr Index kMostRows = 8;
constexpr Index kMostColumns = 12;
constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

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
  std::vector<float> piece;
  Index first = 0;
  for (Index y = 0; y < picture.rows; ++y) {
    for (Index x = 0; x < picture.columns; ++x) {
      const Index cell = (plane * rows + y * rows / picture.rows) * columns + x * columns / picture.columns;
      if (cell >= first + std::ssize(piece)) {
        first = cell;
        piece = fetch_floats(batch, tensor, first, std::min(kCellsInPiece, columns - first % columns));
      }
      picture.cells.push_back(piece[cell - first]);
    }
  }
  return picture;
}

/// Each point as a dot at its coordinates, with y rising upwards. Likewise the cells of a flat grid.
Thumbnail draw_points(const Batch& batch, const Tensor& tensor, Index sample, Index plane) {
  const bool is_flat = tensor.shape.size() == 5;
  const Index count = is_flat ? tensor.shape[4] : tensor.shape[2];
  const Index channels = is_flat ? 1 : tensor.shape[3];
  const auto placed = [&](std::span<const double> all) {
    const auto own = all.subspan(sample * count, count);
    return std::span{own.begin(), std::find_if(own.begin(), own.end(), [](double value) { return std::isnan(value); })};
  };
  const auto y = placed(tensor.y);
  const auto x = placed(tensor.x);
  const Index points = std::min(std::ssize(y), std::ssize(x));
  Thumbnail picture{kSide, kSide, std::vector<float>(kSide * kSide, kMissing)};
  if (points == 0) return picture;
  const auto pixels_along = [](std::span<const double> own) {
    return [ends = std::ranges::minmax(own)](double at) -> Index {
      return ends.max > ends.min ? std::lround((at - ends.min) / (ends.max - ends.min) * (kSide - 2)) : 0;
    };
  };
  const auto row_of = pixels_along(y);
  const auto column_of = pixels_along(x);
  const Index points_in_piece = ceil_div(kCellsInPiece, channels);
  for (Index first = 0; first < points; first += points_in_piece) {
    const Index some = std::min(points_in_piece, points - first);
    const auto values = fetch_floats(batch, tensor, (plane / channels * count + first) * channels, some * channels);
    for (Index i = 0; i < some; ++i) {
      const Index corner = (kSide - 2 - row_of(y[first + i])) * kSide + column_of(x[first + i]);
      for (const Index dot : {Index{0}, Index{1}, kSide, kSide + 1})
        picture.cells[corner + dot] = values[i * channels + plane % channels];
    }
  }
  return picture;
}

/// The finite values among some cells.
struct Scale {
  float low = std::numeric_limits<float>::infinity();
  float high = -std::numeric_limits<float>::infinity();

  void include(const Thumbnail& picture) {
    for (const float cell : picture.cells) {
      if (!std::isfinite(cell)) continue;
      low = std::min(low, cell);
      high = std::max(high, cell);
    }
  }

  [[nodiscard]] Colour colour(float value) const {
    if (!std::isfinite(value)) return kGrey;
    return colour_of(high > low ? static_cast<float>((double{value} - low) / (double{high} - low)) : 0.5F);
  }
};

/// One time of one channel of one field.
struct Column {
  SheetColumn label;
  std::string quantity;  ///< The same for columns that show one channel after the same transforms.
  std::vector<Thumbnail> pictures;
};

Column draw_column(const Batch& batch, const Tensor& tensor, const Field& field, Index time, Index channel) {
  Column column{{field.name, tensor.channels[channel],
                 field.times.empty() ? "0" : format_time_offset(field.times[time]),
                 field.transform.empty() ? tensor.units[channel] : "transformed"}};
  column.quantity = column.label.channel + "\n" + tensor.units[channel];
  for (const Transform& transform : field.transform) column.quantity += "\n" + format_transform(transform);
  for (Index sample = 0; sample < std::min(tensor.shape[0], kMostRows); ++sample) {
    const Index plane = (sample * tensor.shape[1] + time) * std::ssize(tensor.channels) + channel;
    const bool has_places = tensor.shape.size() == 4 || std::ssize(tensor.y) > tensor.shape[0] * tensor.shape[3];
    column.pictures.push_back(has_places ? draw_points(batch, tensor, sample, plane) : draw_map(batch, tensor, plane));
  }
  return column;
}

std::vector<Column> draw_columns(const Batch& batch, const Job& job) {
  const Index most_per_field = std::max<Index>(kMostColumns / std::ssize(batch.fields()), 1);
  std::vector<Column> columns;
  for (std::size_t field = 0; field < batch.fields().size(); ++field) {
    const Tensor& tensor = batch.fields()[field];
    const Index channels = std::ssize(tensor.channels);
    for (Index plane = 0; plane < std::min(tensor.shape[1] * channels, most_per_field); ++plane)
      columns.push_back(draw_column(batch, tensor, job.fields[field], plane / channels, plane % channels));
  }
  return columns;
}

void paint_column(const Column& column, const Scale& scale, Index left, Index row_height, Picture& sheet) {
  const SheetColumn& label = column.label;
  sheet.write_text(left, kGap, label.field, kSide);
  sheet.write_text(left, kGap + kLine, label.channel, kSide);
  sheet.write_text(left, kGap + 2 * kLine, "time " + label.time, kSide);
  Index top = kTop;
  for (const Thumbnail& picture : column.pictures) {
    for (Index i = 0; i < std::ssize(picture.cells); ++i)
      sheet.set(left + i % picture.columns, top + i / picture.columns, scale.colour(picture.cells[i]));
    top += row_height;
  }
  if (scale.low > scale.high) return sheet.write_text(left, top, "all missing", kSide);

  for (Index i = 0; i < kSide * kBarHeight; ++i)
    sheet.set(left + i % kSide, top + i / kSide, colour_of(static_cast<float>(ratio(i % kSide, kSide - 1))));
  top += kBarHeight + 2;
  const std::string highest = fmt::format("{:.4g}", scale.high);
  sheet.write_text(left, top, fmt::format("{:.4g}", scale.low), kSide / 2);
  sheet.write_text(left + kSide - Picture::width_of(highest), top, highest, kSide / 2);
  sheet.write_text(left, top + kLine, label.units, kSide);
}

/// Its key, and the first date that it has.
void label_sample(const Batch& batch, Index sample, Index top, Picture& sheet) {
  const Key key = batch.samples()[sample].key;
  sheet.write_text(kGap, top, fmt::format("key {},{},{}", key.step, key.row, key.column), kLeft - kGap);
  for (const Tensor& tensor : batch.fields()) {
    const Time time = tensor.times[sample * tensor.shape[1]];
    if (time == kNoTime) continue;
    for (const std::string& part : split(format_time(time, tensor.calendar), "T"))
      sheet.write_text(kGap, top += kLine, part, kLeft - kGap);
    return;
  }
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

ContactSheet draw_contact_sheet(const Batch& batch, const Job& job) {
  const std::vector<Column> columns = draw_columns(batch, job);
  std::map<std::string, Scale> scales;
  Index tallest = 3 * kLine;
  for (const Column& column : columns) {
    for (const Thumbnail& picture : column.pictures) {
      scales[column.quantity].include(picture);
      tallest = std::max(tallest, picture.rows);
    }
  }
  const Index rows = std::ssize(columns[0].pictures);
  const Index row_height = tallest + kGap;
  ContactSheet sheet{
      {kLeft + std::ssize(columns) * (kSide + kGap), kTop + rows * row_height + kBarHeight + 2 * kLine + kGap}};
  for (Index sample = 0; sample < rows; ++sample)
    label_sample(batch, sample, kTop + sample * row_height, sheet.picture);
  for (const Column& column : columns) {
    const Scale& scale = scales[column.quantity];
    paint_column(column, scale, kLeft + std::ssize(sheet.columns) * (kSide + kGap), row_height, sheet.picture);
    sheet.columns.push_back(column.label);
    sheet.columns.back().low = scale.low;
    sheet.columns.back().high = scale.high;
  }
  return sheet;
}

}  // namespace gridstream::cli
