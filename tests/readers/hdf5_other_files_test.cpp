// Datasets whose cells lie elsewhere: links, external storage and virtual datasets.

#include <filesystem>

#include "tests/support/h5_file.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using OtherFiles = Test;

/// Maps all of `source`'s "v", which has 3 cells in each of `count` rows, to every `stride`th row from `first` on.
void map_rows(hid_t creation, const std::string& source, hsize_t first, hsize_t count = 1, hsize_t stride = 1) {
  const Sizes most{H5S_UNLIMITED, 3};
  const Handle here{H5Screate_simple(2, Sizes{4, 3}.data(), most.data())};
  H5Sselect_hyperslab(here, H5S_SELECT_SET, Sizes{first, 0}.data(), Sizes{stride, 1}.data(), Sizes{count, 1}.data(),
                      Sizes{1, 3}.data());
  const bool grows = count == H5S_UNLIMITED && source.find('%') == std::string::npos;
  const Handle there{H5Screate_simple(2, Sizes{count == H5S_UNLIMITED ? 1 : count, 3}.data(), most.data())};
  if (grows)
    H5Sselect_hyperslab(there, H5S_SELECT_SET, Sizes{0, 0}.data(), nullptr, Sizes{count, 1}.data(), Sizes{1, 3}.data());
  checked()(H5Pset_virtual(creation, here, source.c_str(), "v", there));
}

void write_rows(const std::string& path, const Numbers& values, const std::string& name = "v") {
  H5File{path}.dataset(name, H5T_STD_U8LE, {values.size() / 3, 3}, values);
}

void write_virtual(const std::string& path, const Creation& mappings) {
  H5File{path, true}.dataset("v", H5T_STD_U8LE, {4, 3}, {}, mappings, {H5S_UNLIMITED, 3});
  age(path);
}

TEST_F(OtherFiles, AVirtualDatasetRefusesASourceThatIsNoLongerWhole) {
  std::filesystem::create_directory("in");
  write_rows("in/first.h5", ramp(6));
  write_virtual("in/a.h5", [](hid_t creation) {
    map_rows(creation, "first.h5", 0, 2);
    map_rows(creation, "second.h5", 2, 2);
  });
  const std::vector<std::pair<std::string, std::function<void()>>> faults{
      {"missing", [] { std::filesystem::remove("in/second.h5"); }},
      {"truncated", [] { std::filesystem::resize_file("in/second.h5", 1500); }},
      {"no readable dataset 'v'", [] { write_rows("in/second.h5", ramp(6), "renamed"); }},
      {"another size", [] { write_rows("in/second.h5", ramp(3)); }}};
  for (const auto& [cause, damage] : faults) {
    write_rows("in/second.h5", ramp(6, 6));
    age("in/second.h5");
    EXPECT_TRUE(close(values_of(reader("in/a.h5")), ramp(12)));
    const Reader before = reader("in/a.h5");
    damage();
    EXPECT_TRUE(refuses([&] { values_of(before); }, {"second.h5", "while it was being read"}));
    EXPECT_TRUE(refuses([&] { reader("in/a.h5"); }, {"a.h5", "second.h5", cause}));
  }
}

TEST_F(OtherFiles, CellsOfAVirtualDatasetThatHaveNoSourceAreMissing) {
  write_rows("0.h5", {0, 1, 255});
  write_rows("1.h5", {3, 4, 5});
  write_rows("long.h5", ramp(6, 10));
  write_virtual("unmapped.h5", [](hid_t creation) { map_rows(creation, "long.h5", 0, 2, 3); });
  EXPECT_TRUE(close(values_of(reader("unmapped.h5")), {10, 11, 12, kNaN, kNaN, kNaN, kNaN, kNaN, kNaN, 13, 14, 15}));
  write_virtual("lagging.h5", [](hid_t creation) {
    map_rows(creation, "0.h5", 0, H5S_UNLIMITED, 2);
    map_rows(creation, "long.h5", 1, H5S_UNLIMITED, 2);
  });
  EXPECT_TRUE(close(values_of(reader("lagging.h5")), {0, 1, 255, 10, 11, 12, kNaN, kNaN, kNaN, 13, 14, 15}));
  write_virtual("numbered.h5", [](hid_t creation) { map_rows(creation, "%b.h5", 0, H5S_UNLIMITED, 2); });
  EXPECT_TRUE(close(values_of(reader("numbered.h5")), {0, 1, 255, kNaN, kNaN, kNaN, 3, 4, 5}));
}

TEST_F(OtherFiles, AVirtualDatasetWatchesTheSourcesOfItsSources) {
  write_rows("rows.h5", ramp(12));
  write_virtual("inner.h5", [](hid_t creation) { map_rows(creation, "rows.h5", 0, 4); });
  write_virtual("a.h5", [](hid_t creation) { map_rows(creation, "inner.h5", 0, 4); });
  EXPECT_TRUE(close(values_of(reader("a.h5")), ramp(12)));
  std::filesystem::remove("rows.h5");
  EXPECT_TRUE(refuses([&] { reader("a.h5"); }, {"a.h5", "rows.h5", "missing"}));
}

TEST_F(OtherFiles, ExternalStorageIsFoundBesideItsFileAndMustBeWhole) {
  H5File{"a.h5"}.dataset("v", H5T_IEEE_F32LE, {2, 3}, ramp(6),
                         [](hid_t creation) { H5Pset_external(creation, "cells.bin", 8, H5F_UNLIMITED); });
  std::filesystem::create_directory("in");
  for (const std::string name : {"a.h5", "cells.bin"}) std::filesystem::rename(name, "in/" + name);
  age("in/a.h5");
  EXPECT_TRUE(close(values_of(reader("in/a.h5")), ramp(6)));
  const Reader before = reader("in/a.h5");
  std::filesystem::resize_file("in/cells.bin", 28);
  EXPECT_TRUE(refuses([&] { values_of(before); }, {"cells.bin", "truncated"}));
  EXPECT_TRUE(refuses([&] { reader("in/a.h5"); }, {"a.h5", "cells.bin", "truncated"}));
}

TEST_F(OtherFiles, LinksAreFollowedAndOneThatLeadsNowhereIsNamed) {
  std::filesystem::create_directory("in");
  H5File{"in/other.h5"}
      .dataset("plain", H5T_IEEE_F32LE, {2, 3}, ramp(6, 10))
      .dataset("g/packed", H5T_IEEE_F32LE, {2, 3}, ramp(6, 20), chunks({1, 3}, [](hid_t p) { H5Pset_deflate(p, 1); }));
  H5File{"in/a.h5"}
      .dataset("raw/values", H5T_IEEE_F32LE, {2, 3}, ramp(6))
      .link("soft", "/raw/values")
      .link("raw/loop", "/")
      .link("outer", "/plain", "other.h5")
      .link("group", "/g", "other.h5")
      .link("lost", "/v", "gone.h5");
  age("in/a.h5");
  EXPECT_TRUE(close(values_of(reader("in/a.h5", "vars = 'soft'")), ramp(6)));
  EXPECT_TRUE(close(values_of(reader("in/a.h5", "vars = 'outer'")), ramp(6, 10)));
  EXPECT_TRUE(close(values_of(reader("in/a.h5", "vars = 'group/packed'")), ramp(6, 20)));
  EXPECT_TRUE(refuses([&] { reader("in/a.h5", "vars = 'lost'"); }, {"a.h5", "'lost'", "gone.h5", "missing"}));
  // By default an array is read once, however many names it has.
  EXPECT_TRUE(close(values_of(reader("in/a.h5")), {0, 1, 2, 3, 4, 5, 10, 11, 12, 13, 14, 15, 20, 21, 22, 23, 24, 25}));
  EXPECT_TRUE(mentions(notes(), {"lost", "gone.h5"}));
  const Reader before = reader("in/a.h5", "vars = 'group/packed'");
  age("in/other.h5");
  EXPECT_TRUE(refuses([&] { values_of(before); }, {"other.h5", "changed"}));
}

}  // namespace
}  // namespace gridstream::test
