// The keys of a field: `like`, ranges of times, and transforms by variable.

#include "config/values.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using FieldKeys = Test;

Words spelled(const std::vector<Transform>& transforms) {
  Words words;
  for (const Transform& transform : transforms) words.push_back(format_transform(transform));
  return words;
}

TEST_F(FieldKeys, LikeTakesEveryKeyThatAFieldDoesNotGive) {
  const Job job = parse_job(R"(
    [field.last]
    like = "target"
    vars = ["t"]
    [field.state]
    files = ["a", "b"]
    vars = ["t", "tp"]
    select = { level = [500], number = [0] }
    accumulate = { tp = "6h" }
    times = ["-6h", "0h"]
    transform = [{ log = 1e-5, vars = ["tp"] }, { sqrt = true, vars = ["t", "tp"] }, "normalise"]
    [field.target]
    like = "state"
    files = "c"
    select = { level = [850] }
    times = [0, { from = "6h", to = "18h", every = "6h" }])");
  using std::chrono::hours;
  const Field& target = job.fields[2];
  EXPECT_EQ(target.files, Words{"c"});
  EXPECT_EQ(target.select, (std::map<std::string, Selected>{{"level", {850}}}));
  EXPECT_EQ(target.times, (std::vector<TimeOffset>{Index{0}, hours{6}, hours{12}, hours{18}}));
  EXPECT_EQ(target.accumulate, job.fields[1].accumulate);
  EXPECT_EQ(spelled(target.transform), (Words{"log(1e-05) of tp", "sqrt of t tp", "normalise(mean_std)"}));

  const Field& last = job.fields[0];
  EXPECT_EQ(last.name, "last");
  EXPECT_EQ(last.times, target.times);
  EXPECT_TRUE(last.accumulate.empty());
  EXPECT_EQ(spelled(last.transform), (Words{"sqrt of t", "normalise(mean_std)"}));
}

TEST_F(FieldKeys, FlagsSpellTheSameTimesAndTransforms) {
  EXPECT_EQ(parse_time_offsets("-6h..0/3h"), time_range(std::chrono::hours{-6}, Index{0}, std::chrono::hours{3}));
  EXPECT_EQ(parse_time_offsets("1..3"), (std::vector<TimeOffset>{Index{1}, Index{2}, Index{3}}));
  const std::map<std::string, std::string> transforms{{"sqrt", "sqrt"},
                                                      {"sqrt vars=q", "sqrt of q"},
                                                      {"log=1e-5 vars=tp,cp", "log(1e-05) of tp cp"},
                                                      {"clip=0,9", "clip(0, 9)"},
                                                      {"difference=0h", "difference(0h)"},
                                                      {"normalise=std over=number", "normalise(std over number)"}};
  for (const auto& [text, spelling] : transforms) EXPECT_EQ(spelled(parse_transforms(text)), Words{spelling});
  EXPECT_TRUE(refuses([] { parse_transforms("scale=2 offset=1"); }, {"one step"}));
}

TEST_F(FieldKeys, WhatCannotBeMeantIsRefusedWithItsLine) {
  write("a.nc", {});
  const std::map<std::string, Words> cases{
      {"like = 'x'", {"job.toml:3", "circle"}},
      {"like = 'y'", {"job.toml:3", "no field 'y'"}},
      {"times = { from = '6h', to = '1d' }", {"job.toml:3", "steps and durations"}},
      {"times = { from = '6h', to = '1d', every = '5h' }", {"miss their end"}},
      {"times = { from = 3, to = 1 }", {"do not run forward"}},
      {"times = { from = 0, to = 1000000000000 }", {"ask for fewer"}},
      {"accumulate = '6h'", {"job.toml:3", "tp = \"6h\""}},
      {"accumulate = { v = '0h' }", {"more than 0"}},
      {"accumulate = { v = 2 }\naverage = { v = 2 }", {"job.toml:4", "accumulated too"}},
      {"transform = [{ vars = ['v'] }]", {"beside a transform"}},
      {"transform = [{ scale = 2, over = ['number'] }]", {"beside normalise"}},
      {"transform = [{ power = 0 }]", {"other than 0"}},
      {"transform = [{ difference = 0 }, { difference = 1 }]", {"one difference"}},
      {"transform = [{ log = 1, vars = ['w'] }]", {"job.toml:3", "names 'w'"}},
      {"transform = [{ normalise = 'std', vars = 'v' }, { normalise = 'min_max', vars = 'v' }]", {"'v' twice"}},
      {"[split.train]\nevery = '-6h'", {"job.toml:4", "more than 0"}},
      {"[split.train]\ntime = [['2020', '2021'], ['soon', '']]", {"job.toml:4", "'soon'"}},
  };
  for (const auto& entry : cases)
    EXPECT_TRUE(refuses([&] { open("[field.x]\nfiles = 'a.nc'\n" + entry.first); }, entry.second)) << entry.first;
}

}  // namespace
}  // namespace gridstream::test
