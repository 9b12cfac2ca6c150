#include "tests/support/random_job.hpp"

#include <algorithm>

namespace gridstream::test {
namespace {

constexpr double kFill = 101;

void write_random_file(const std::string& path, Simple spec, Dice& dice) {
  spec.type =
      dice.pick({NC_BYTE, NC_UBYTE, NC_SHORT, NC_USHORT, NC_INT, NC_UINT, NC_INT64, NC_UINT64, NC_FLOAT, NC_DOUBLE});
  if (dice.flip()) std::reverse(spec.lat.begin(), spec.lat.end());
  if (dice.flip()) spec.storage = {.chunk = {2, 3, 5}, .deflate = true};
  spec.value = [&](auto... /*place*/) { return dice.roll(0, 5) == 0 ? kFill : static_cast<double>(dice.roll(0, 100)); };
  spec.more = [&](NcFile& file) {
    file.attr("_FillValue", spec.type, {kFill});
    if (dice.flip())
      file.attr("scale_factor", NC_DOUBLE, {0.01 * static_cast<double>(dice.roll(1, 99))})
          .attr("add_offset", NC_DOUBLE, {0.3});
    if (dice.roll(0, 3) == 0) file.attr("missing_value", spec.type, {7, 8, 9});
  };
  write(path, spec);
}

Field random_field(const std::string& name, Dice& dice) {
  using Method = Subsample::Method;
  Field field{.name = name, .files = {"*.nc"}};
  if (dice.flip()) field.times = {Index{-1}, Index{0}};
  field.subsample = dice.pick<Subsample>({{},
                                          {},
                                          {Method::stride, 2},
                                          {Method::stride, 3},
                                          {Method::mean, 2},
                                          {Method::mean, 3},
                                          {Method::points, 7},
                                          {Method::points, 60}});
  field.dtype = dice.pick({DType::float32, DType::float32, DType::float16, DType::bfloat16});
  field.mask = dice.flip();
  const std::vector<Transform> all{Clip{2, 60},
                                   Log1p{},
                                   Scale{-1.7},
                                   Anomaly{Anomaly::Period::month},
                                   Normalise{dice.pick({Normalise::Method::mean_std, Normalise::Method::min_max})},
                                   Fill{0.25}};
  for (const Transform& transform : all) {
    if (dice.roll(0, 2) == 0) field.transform.push_back(transform);
  }
  return field;
}

}  // namespace

Job random_job(Dice& dice) {
  const Index rows = dice.roll(4, 14);
  const Index columns = dice.pick({12, 18, 20});
  for (const std::string name : {"a", "b"}) {
    for (const double first : {0.0, 3.0}) {
      write_random_file(fmt::format("{}{}.nc", name, first),
                        {.times = ramp(3, first),
                         .lat = ramp(rows, -20, 3),
                         .lon = ramp(columns, 0, ratio(360, columns)),
                         .name = name},
                        dice);
    }
  }
  Job job{
      .seed = static_cast<std::uint64_t>(dice.roll(0, 999)), .batch = dice.roll(1, 4), .device = "cpu", .threads = 2};
  job.patch.size = {dice.roll(1, rows), dice.flip() ? 8 : dice.roll(1, columns)};
  job.patch.wrap = dice.flip();
  job.patch.lat = dice.pick({Patch::Latitude::stored, Patch::Latitude::descending});
  job.fields = {random_field("one", dice), random_field("two", dice)};
  job.splits.push_back({.per_step = 3});
  return job;
}

}  // namespace gridstream::test
