// Our own walk through HDF5's index of chunks, with the library as the judge.

#include <map>

#include "core/text.hpp"
#include "tests/support/h5_file.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using ChunkTree = Test;

/// Writes most chunks of a dataset in a random order, and then shrinks it, so that the tree has lost some of them.
/// Returns what the library reads.
Numbers write_random_dataset(const std::string& path, Seed seed, std::size_t address_bytes) {
  Index draws = 0;
  const auto below = [&](Index bound) { return (seed / draws++).below(bound); };
  const Handle creation{H5Pcreate(H5P_FILE_CREATE)};
  checked()(H5Pset_userblock(creation, 1024 * below(2)));
  checked()(H5Pset_istore_k(creation, std::array{2, 32, 100}[below(3)]));  // A node has up to twice as many entries.
  checked()(H5Pset_sizes(creation, address_bytes, address_bytes));
  const Handle file = checked().own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, H5P_DEFAULT));

  const int rank = 3 + static_cast<int>(below(2));
  std::vector<Index> counts, chunk, shape;
  for (int axis = 0; axis < rank; ++axis) {
    counts.push_back(3 + below(rank == 3 ? 10 : 4));
    chunk.push_back(1 + below(3));
    shape.push_back(counts.back() * chunk.back());
  }
  const Handle properties{H5Pcreate(H5P_DATASET_CREATE)};
  chunks(hdf5::to_sizes(chunk))(properties);
  checked()(H5Pset_fill_value(properties, H5T_NATIVE_DOUBLE, &kNaN));
  const Handle space{H5Screate_simple(rank, hdf5::to_sizes(shape).data(), Sizes(rank, H5S_UNLIMITED).data())};
  const Handle dataset =
      checked().own(H5Dcreate2(file, "v", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, properties, H5P_DEFAULT));
  const Permutation order{product(counts), seed};
  for (Index i = 0; i < product(counts) * 3 / 4; ++i) {
    Sizes corner(rank);
    for (Index axis = rank - 1, rest = order(i); axis >= 0; rest /= counts[axis--])
      corner[axis] = rest % counts[axis] * chunk[axis];
    const Numbers cells = ramp(product(chunk), static_cast<double>(100 * i));
    checked()(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, corner.data(), cells.size() * sizeof(double), cells.data()));
  }
  for (Index& length : shape) length -= below(length / 2);
  checked()(H5Dset_extent(dataset, hdf5::to_sizes(shape).data()));
  Numbers values(product(shape));
  checked()(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
  return values;
}

TEST_F(ChunkTree, GivesWhatTheLibraryGivesAndNeedsNoLock) {
  for (Index seed = 0; seed < 40; ++seed) {
    const std::string file = fmt::format("{}.h5", seed);
    const Numbers expected = write_random_dataset(file, Seed(seed), 8);
    const Reader opened = reader(file);
    const hdf5::Lock lock;  // A worker that asked the library would never return.
    EXPECT_TRUE(close(values_of(opened), expected)) << file;
  }
}

TEST_F(ChunkTree, IsLeftToTheLibraryWhereAddressesAreShort) {
  const Numbers expected = write_random_dataset("a.h5", Seed{1}, 4);
  EXPECT_TRUE(close(values_of(reader("a.h5")), expected));
}

TEST_F(ChunkTree, GivesEachChunkItsOwnSizeAndFilters) {
  constexpr Index kSteps = 300;
  constexpr Index kMapCells = 64;
  Numbers expected = ramp(kSteps * kMapCells);
  for (Index step = 0; step < kSteps; ++step) std::fill_n(&expected[step * kMapCells], step % kMapCells, 0);
  {
    H5File file{"a.h5"};
    file.dataset("v", H5T_NATIVE_DOUBLE, {kSteps, 8, 8}, expected, chunks({1, 8, 8}, [](hid_t properties) {
                   checked()(H5Pset_shuffle(properties));
                   checked()(H5Pset_deflate(properties, 1));
                 }));
    constexpr unsigned kBothSkipped = 0b11;
    for (hsize_t step = 1; step < kSteps; step += 7) {
      const auto* cells = reinterpret_cast<const char*>(&expected[step * kMapCells]);
      file.chunk({step, 0, 0}, {cells, kMapCells * sizeof(double)}, kBothSkipped);
    }
  }
  const Reader opened = reader("a.h5");
  const hdf5::Lock lock;
  EXPECT_TRUE(close(values_of(opened), expected));
}

TEST_F(ChunkTree, IsLeftToTheLibraryWhereACacheImageHasTheLatest) {
  const Handle access{H5Pcreate(H5P_FILE_ACCESS)};
  checked()(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST));
  checked()(H5Fclose(H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access)));
  {
    const Handle file = checked().own(H5Fopen("a.h5", H5F_ACC_RDWR, access));
    const Handle properties{H5Pcreate(H5P_DATASET_CREATE)};
    chunks({1, 2, 4})(properties);
    const Handle space{H5Screate_simple(3, Sizes{3, 2, 4}.data(), Sizes{H5S_UNLIMITED, 2, 4}.data())};
    const Handle dataset =
        checked().own(H5Dcreate2(file, "v", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, properties, H5P_DEFAULT));
    checked()(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, ramp(24).data()));
  }
  H5AC_cache_image_config_t image{H5AC__CURR_CACHE_IMAGE_CONFIG_VERSION, true, false,
                                  H5AC__CACHE_IMAGE__ENTRY_AGEOUT__NONE};
  checked()(H5Pset_mdc_image_config(access, &image));
  const Numbers expected = ramp(48, 100);
  {
    const Handle file = checked().own(H5Fopen("a.h5", H5F_ACC_RDWR, access));
    const Handle dataset = checked().own(H5Dopen2(file, "v", H5P_DEFAULT));
    checked()(H5Dset_extent(dataset, Sizes{6, 2, 4}.data()));
    checked()(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, expected.data()));
  }
  EXPECT_TRUE(close(values_of(reader("a.h5")), expected));
}

TEST_F(ChunkTree, DamageIsAnErrorAndNoMissingCell) {
  H5File{"sound.h5"}.dataset("v", H5T_IEEE_F32LE, {100, 2, 4}, ramp(800), chunks({1, 2, 4}));
  const std::string sound = read_text("sound.h5");
  const std::size_t root = sound.find("TREE\1\1");
  const std::size_t leaf = sound.find(std::string_view{"TREE\1\0", 6});
  constexpr std::size_t kSecondEntry = 24 + 48;
  const std::map<std::string, std::pair<std::size_t, char>> damages{
      {"mark", {leaf, 'X'}},
      {"level", {leaf + 5, 1}},
      {"count", {leaf + 7, 100}},
      {"size", {leaf + kSecondEntry, 0}},
      {"order", {leaf + kSecondEntry + 8, 120}},
      {"corner", {leaf + kSecondEntry + 24, 1}},
      {"child", {root + kSecondEntry + 46, 1}},
  };
  for (const auto& [name, damage] : damages) {
    write_text(name + ".h5", std::string{sound}.replace(damage.first, 1, 1, damage.second));
    EXPECT_TRUE(refuses([&, file = name + ".h5"] { values_of(reader(file)); }, {name + ".h5", "'v'", "damaged"}));
  }
}

}  // namespace
}  // namespace gridstream::test
