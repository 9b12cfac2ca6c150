// The kernel's body, replayed on the host, against the CPU back end. Needs no CUDA toolkit.

#include <hwy/targets.h>

#include <cmath>
#include <cstring>

#include "core/memory.hpp"
#include "gpu/cpu/convert.hpp"
#include "readers/cf/values/packing_rules.hpp"
#include "tests/gpu/replay.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

/// Half of them lie on a cell, the last one included, whose neighbour must then not be read.
void stage_positions(const FieldBuffers& buffers, Dice& dice) {
  const FieldFormat& format = buffers.format;
  const FieldFormat::Interpolation& onto = format.interpolation;
  for (Index sample = 0; format.is_interpolated() && sample <= format.sample_of(format.planes - 1); ++sample) {
    for (Index i = 0; i < onto.positions(); ++i) {
      const bool is_y = i < onto.rows * (onto.is_by_cell ? onto.columns : 1);
      const Index last = (is_y ? format.staged_rows : format.staged_columns) - 1;
      const int bits = is_y ? onto.row_bits : onto.column_bits;
      buffers.positions(sample)[i] =
          static_cast<std::uint32_t>(dice.flip() ? dice.roll(0, last) << bits : dice.roll(0, last << bits));
      if (is_y && dice.roll(0, 19) == 0) buffers.positions(sample)[i] = FieldFormat::Interpolation::kNoPosition;
    }
  }
}

/// Stages random bits, NaNs and infinities among them, with a random packing for each plane.
Buffer stage(FieldFormat& format, Dice& dice, bool only_bytes) {
  const Index plane_bytes = FieldFormat::aligned(format.staged_rows * format.staged_columns * (only_bytes ? 1 : 8));
  format.cell_block_bytes = format.staged_planes() * plane_bytes;
  Buffer staged{format.staged_bytes()};
  for (std::byte& byte : staged.span())
    byte = static_cast<std::byte>(dice.flip() ? dice.roll(0, 255) : dice.roll(0, 2));
  const FieldBuffers buffers{format, staged.data()};
  for (Index plane = 0; plane < format.staged_planes(); ++plane) {
    Encoding encoding{.type = static_cast<DType>(dice.roll(0, only_bytes ? 1 : 9))};
    if (dice.flip())
      std::tie(encoding.scale, encoding.offset) = std::pair{0.37 / static_cast<double>(dice.roll(1, 999)), -1.1};
    for (Index count = dice.roll(0, 4); count > 0; --count)
      encoding.missing.push_back(static_cast<Number>(dice.roll(0, 9)));
    if (dice.flip()) encoding.high = 30000;
    if (dice.roll(0, 4) == 0) encoding.zero_code = 1;
    buffers.plane(plane) = {to_packing(encoding), format.cells_offset() + plane * plane_bytes,
                            dice.roll(0, format.columns_before_mean()),
                            dice.pick({Plane::Kind::quantity, Plane::Kind::quantity, Plane::Kind::classes})};
    const FieldFormat::Interpolation& onto = format.interpolation;
    const bool has_room = onto.rows * onto.columns <= format.staged_rows * format.staged_columns;
    if (format.is_interpolated() && has_room && dice.roll(0, 3) == 0) buffers.plane(plane).kind = Plane::Kind::in_place;
  }
  stage_positions(buffers, dice);
  using enum Op::Kind;
  for (Index i = 0; i < format.channels * format.op_count; ++i) {
    buffers.ops(0)[i] = {
        dice.pick({affine, clip, fill, log1p, format.baseline ? anomaly : affine, none, log, sqrt, power}),
        static_cast<float>(dice.roll(-21, 21)) / 7, static_cast<float>(dice.roll(30, 999)) / 7};
  }
  const bool may_subtract = format.reference != FieldFormat::Reference::none && format.op_count > 0;
  for (Index channel = 0; may_subtract && channel < format.channels; ++channel) {
    if (dice.roll(0, 3) > 0) buffers.ops(channel)[dice.roll(0, format.op_count - 1)].kind = difference;
  }
  return staged;
}

/// Outputs are of exactly their size, for the sanitizer, and start as `sentinel`, so that an unwritten cell shows.
std::string run(const FieldFormat& format, const Buffer& staged, int sentinel,
                const std::function<void(const FieldBuffers&)>& convert) {
  const Buffer output{format.output_bytes()};
  const Buffer mask{format.mask_bytes()};
  for (const Buffer* buffer : {&output, &mask})
    std::fill_n(buffer->data(), buffer->size_bytes(), static_cast<std::byte>(sentinel));
  convert({format, staged.data(), output.data(), reinterpret_cast<std::uint8_t*>(mask.data())});
  std::string bytes{reinterpret_cast<const char*>(output.data()), output.span().size()};
  return format.mask ? bytes.append(reinterpret_cast<const char*>(mask.data()), mask.span().size()) : bytes;
}

void expect_equal_bits(FieldFormat format, Dice& dice, bool only_bytes = false) {
  const Buffer staged = stage(format, dice, only_bytes);
  const std::string replayed = run(format, staged, 0x55, replay_kernel);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target | HWY_STATIC_TARGET);
    const std::string converted = run(format, staged, 0xaa, [](const FieldBuffers& buffers) {
      for (Index plane = 0; plane < buffers.format.planes; ++plane) convert_plane(buffers, plane);
    });
    hwy::SetSupportedTargetsForTest(0);
    EXPECT_TRUE(converted == replayed) << hwy::TargetName(target);
    if (only_bytes) break;
  }
}

TEST(Kernel, GivesTheBitsOfTheCpuOnEveryInstructionSet) {
  for_seeds(250, [](Dice& dice) {
    const Index channels = dice.roll(1, 3);
    const Index kind = dice.roll(0, 4);
    const bool wide_rows = dice.roll(0, 9) == 0;
    const Index times = dice.roll(1, 2);
    using Reference = FieldFormat::Reference;
    expect_equal_bits(
        {.planes = channels * times * (wide_rows ? 1 : dice.roll(1, 2)),
         .channels = channels,
         .staged_rows = kind == 0 ? 1 : dice.roll(1, wide_rows ? 4 : 12),
         .staged_columns = wide_rows ? dice.roll(513, 1300) : dice.roll(1, 40),
         .mean_side = kind == 1 ? dice.pick({2, 3, 7, 600}) : 1,
         .column_stride = kind == 2 ? 2 : 1,
         .op_count = dice.roll(0, 4),
         .dtype = dice.pick({DType::float32, DType::float16, DType::bfloat16}),
         .points = kind == 0,
         .mask = dice.flip(),
         .baseline = dice.flip(),
         .reference = dice.pick({Reference::none, Reference::none, Reference::fixed, Reference::previous}),
         .times = times},
        dice);
  });
}

TEST(Kernel, InterpolatesWithTheBitsOfTheCpu) {
  for_seeds(80, [](Dice& dice) {
    const Index channels = dice.roll(1, 3);
    const Index times = dice.roll(1, 2);
    const bool has_points = dice.roll(0, 3) == 0;
    using Reference = FieldFormat::Reference;
    expect_equal_bits({.planes = channels * times * dice.roll(1, 3),
                       .channels = channels,
                       .staged_rows = dice.roll(1, 9),
                       .staged_columns = dice.roll(1, 20),
                       .mean_side = has_points ? 1 : dice.pick({1, 1, 2, 5}),
                       .op_count = dice.roll(0, 3),
                       .dtype = dice.pick({DType::float32, DType::float16, DType::bfloat16}),
                       .points = has_points,
                       .mask = dice.flip(),
                       .baseline = dice.flip(),
                       .reference = dice.pick({Reference::none, Reference::fixed, Reference::previous}),
                       .times = times,
                       .interpolation = {.rows = has_points ? 1 : dice.roll(1, 6),
                                         .columns = dice.roll(0, 9) == 0 ? 600 : dice.roll(1, 30),
                                         .row_bits = dice.pick({5, 19, 26}),
                                         .column_bits = dice.pick({5, 19, 26}),
                                         .is_by_cell = dice.flip()}},
                      dice);
  });
}

TEST(Kernel, CoversPlanesWithMoreCellsThanItsGrid) {
  Dice dice{0};
  for (const Index columns : {1025, 4100}) {
    const FieldFormat format{.planes = 1, .channels = 1, .staged_rows = 1025, .staged_columns = columns};
    ASSERT_EQ(kernel::geometry_for(format).blocks_x, 1024U);
    expect_equal_bits(format, dice, true);
  }
}

TEST(Kernel, CoversMorePlanesThanItsGrid) {
  Dice dice{0};
  expect_equal_bits({.planes = 65540, .channels = 1, .staged_rows = 1, .staged_columns = 4}, dice, true);
}

TEST(Cell, Log1pIsWithinOneUnitInTheLastPlace) {
  for (std::uint64_t bits = 0; bits < (std::uint64_t{1} << 32); bits += 4099) {
    const auto x = same_bits<float>(static_cast<std::uint32_t>(bits));
    const auto expected = static_cast<float>(std::log1p(double{x}));
    const float actual = log1p_cell(x);
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(actual) : std::nextafter(actual, expected) == expected) << x;
  }
  EXPECT_EQ(log1p_cell(-1), -std::numeric_limits<float>::infinity());
}

TEST(Cell, LogAndPowerAreWithinOneUnitInTheLastPlace) {
  const auto is_near = [](float actual, double exact) {
    const auto expected = static_cast<float>(exact);
    return std::isnan(expected) ? std::isnan(actual) : std::nextafter(actual, expected) == expected;
  };
  std::vector<float> values{0, 1, -1, -1e-5F, infinite_cell(), missing_cell()};
  for (std::uint64_t bits = 1; bits < (std::uint64_t{1} << 32); bits += 65'521)
    values.push_back(same_bits<float>(static_cast<std::uint32_t>(bits)));
  for (const float x : values) {
    for (const float offset : {0.0F, 1e-5F})
      ASSERT_TRUE(is_near(log_cell(x, offset), std::log(double{x} + offset))) << x;
    for (const float exponent : {0.25F, 2.0F, 3.0F, -1.0F, -7.3F, 128.0F})
      ASSERT_TRUE(is_near(power_cell(x, exponent), std::pow(double{x}, double{exponent}))) << x << " " << exponent;
  }
}

TEST(Cell, HalfPrecisionRoundsToNearestAndTiesToEven) {
  const auto half = [](int bits) {
    return std::ldexp(static_cast<float>(bits < 0x400 ? bits : 0x400 + bits % 0x400), std::max(bits / 0x400, 1) - 25);
  };
  const auto brain = [](int bits) { return same_bits<float>(bits << 16); };
  const auto expect_rounding = [](auto value_of, auto convert, int count) {
    for (int bits = 0; bits < count; ++bits) {
      const float tie = value_of(bits) + (value_of(bits + 1) - value_of(bits)) / 2;
      const std::array<int, 4> actual{convert(-value_of(bits)), convert(std::nextafter(tie, 0.0F)), convert(tie),
                                      convert(std::nextafter(tie, 2 * tie))};
      ASSERT_EQ(actual, (std::array{bits | 0x8000, bits, bits + bits % 2, bits + 1}));
    }
  };
  expect_rounding(
      half, [](float x) { return to_float16(x); }, 0x7c00);
  expect_rounding(
      brain, [](float x) { return to_bfloat16(x); }, 0x7f7f);
  EXPECT_EQ(to_float16(-missing_cell()), 0x7e00);
  EXPECT_EQ(to_bfloat16(-missing_cell()), 0x7fc0);
}

}  // namespace
}  // namespace gridstream::test
