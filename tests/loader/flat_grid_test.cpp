// Scattered cells of a mesh, however they are held and sliced. tests/python has the conventions.

#include <cmath>
#include <map>

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using FlatGrids = Test;

constexpr Index kMeshCells = 20'000;
constexpr Index kMeshSteps = 100;

/// Each value is its place in the array. Returns the cells from 30 to 200 degrees east.
std::vector<Index> write_mesh(Dice& dice) {
  Numbers longitudes = ramp(kMeshCells, 0.5, static_cast<double>(dice.pick({1, 7, 131})));
  std::vector<Index> inside;
  for (Index cell = 0; cell < kMeshCells; ++cell) {
    longitudes[cell] = std::fmod(longitudes[cell], 360);
    if (longitudes[cell] > 30 && longitudes[cell] < 200) inside.push_back(cell);
  }
  NcFile{"mesh.nc"}
      .axis("time", ramp(kMeshSteps), "days since 2000-1-1")
      .dim("n", kMeshCells)
      .var("lat", NC_DOUBLE, {"n"})
      .put(ramp(kMeshCells, -80, 0.008))
      .var("lon", NC_DOUBLE, {"n"})
      .put(longitudes)
      .var("v", NC_FLOAT, {"time", "n"}, dice.pick<Storage>({{{1, kMeshCells}, true}, {{3, 7000}}, {}}))
      .put(ramp(kMeshSteps * kMeshCells));
  return inside;
}

TEST_F(FlatGrids, ASliceOfARunOfARegionHasItsCellsHoweverTheyAreHeld) {
  std::map<HeldAs, Index> holdings;
  for_seeds(3, [&](Dice& dice) {
    const std::vector<Index> inside = write_mesh(dice);
    const Index number = dice.roll(0, 2);
    const std::string job = fmt::format(
        "batch = 2\npatch = [1, 100]\nslice = '{}/3'\n[field.a]\nfiles = 'mesh.nc'\n"
        "[split.train]\nregion = {{ lon = [30, 200] }}\nper_step = 8\nshuffle = 'stagger:1x1x{}:30'\n",
        number, kMeshCells);
    const Index least = open(job).describe().memory.least_budget_bytes;
    for (const std::string& settings :
         Words{"", fmt::format("memory = {}", least + 2000 * kKiB), "disk = '1GiB'", "disk = '1GiB'"}) {
      const Dataset data = open(fmt::format("{}\n{}", settings, job));
      ++holdings[data.describe().splits[0].shuffle.held_as];
      Stream stream = data.stream();
      for (const Copy& batch : take(stream, 12)) {
        Numbers expected;
        for (const Sample& sample : batch.samples) {
          const auto first =
              std::lower_bound(inside.begin(), inside.end(), sample.key.column) + std::min<Index>(34 * number, 66);
          for (const Index cell : std::span{first, 34})
            expected.push_back(static_cast<double>(sample.key.step * kMeshCells + cell));
        }
        ASSERT_TRUE(close(batch.fields[0].values, expected)) << settings;
      }
    }
  });
  EXPECT_EQ(holdings[HeldAs::cutouts], 3);
  EXPECT_EQ(holdings[HeldAs::disk], 6);
}

TEST_F(FlatGrids, ACellWithoutAPositionHasNoAreaAndThoseThatCoincideShareOne) {
  NcFile{"a.nc"}
      .dim("n", 8)
      .var("lat", NC_DOUBLE, {"n"})
      .put({90, 0, 0, 0, -90, 0, 0, kNaN})
      .var("lon", NC_DOUBLE, {"n"})
      .put({0, 0, 90, 180, 0, 270, 270, 0})
      .var("v", NC_FLOAT, {"n"})
      .put(ramp(8));
  const auto batches = epoch_of(open("[field.a]\nfiles = 'a.nc'\n[field.b]\ncomputed = ['area_weight']"));
  const double whole = 7.0 / 6;
  EXPECT_TRUE(
      close(batches[0].fields[1].values, {whole, whole, whole, whole, whole, whole / 2, whole / 2, kNaN}, 1e-5));
}

}  // namespace
}  // namespace gridstream::test
