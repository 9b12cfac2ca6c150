#include "storage/glob.hpp"

#include <algorithm>
#include <filesystem>

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Locations = Test;

Words glob_matches(const std::string& pattern) {
  Words matches = expand_glob(pattern, [](const Location& folder) { return folder.shown.ends_with(".unit"); });
  std::sort(matches.begin(), matches.end());
  return matches;
}

TEST_F(Locations, GlobsMatchAsInAShellAndAtAnyDepth) {
  for (const char* path :
       {"a1.nc", "b2.nc", "._a1.nc", "x/c.nc", "x/y/d.nc", "x/.old/e.nc", "s.unit/in/f.nc", "[o]/g.nc"}) {
    std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
    write_text(path, "");
  }
  std::filesystem::create_directory_symlink("..", "x/y/loop");
  EXPECT_EQ(glob_matches("*.nc"), (Words{"a1.nc", "b2.nc"}));
  EXPECT_EQ(glob_matches("[b-z]?.nc"), Words{"b2.nc"});
  EXPECT_EQ(glob_matches("{a1,none,x/{c,y/d}}.nc"), (Words{"a1.nc", "x/c.nc", "x/y/d.nc"}));
  EXPECT_EQ(glob_matches("*/*/d.nc"), Words{"x/y/d.nc"});
  EXPECT_EQ(glob_matches("**/[def].nc"), Words{"x/y/d.nc"});
  EXPECT_EQ(glob_matches(escape_glob("[o]") + "/*"), Words{"[o]/g.nc"});
  EXPECT_EQ(glob_matches("none/*"), Words{});
}

TEST_F(Locations, OnlyWhatIsCertainlyAbsentOpensAsNothing) {
  std::filesystem::create_symlink("unmounted", "link");
  EXPECT_EQ(Location::of("none/0").open_if_present(), nullptr);
  for (const std::string path : {"link", "link/c/0"}) {
    EXPECT_TRUE(refuses([&] { std::ignore = Location::of(path).open_if_present(); }, {path, "unmounted", "missing"}));
  }
  EXPECT_TRUE(
      refuses([] { std::ignore = Location::of("gopher://host/a.nc").status(); }, {"gopher://host/a.nc", "URL"}));
}

}  // namespace
}  // namespace gridstream::test
