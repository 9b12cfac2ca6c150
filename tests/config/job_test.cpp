#include "config/values.hpp"
#include "core/values/dates.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Jobs = Test;

constexpr const char* kField = "[field.x]\nfiles = 'a.nc'\n";

TEST_F(Jobs, SizesAndDurationsAreReadAsPeopleTypeThem) {
  const std::map<std::string, Index> sizes{{"2GiB", 2 * kGiB},     {"2 GB", 2'000'000'000}, {"512m", 512 * kMiB},
                                           {"1.5Gi", 1536 * kMiB}, {"64 kib", 64 * kKiB},   {"100", 100}};
  for (const auto& [text, bytes] : sizes) EXPECT_EQ(parse_size(text), bytes) << text;
  const std::map<std::string, Index> durations{{"6h", 6 * kHour},     {"-5min", -5 * kMinute},     {"+1d", kDay},
                                               {"1d12h", 36 * kHour}, {"1.5 Hours", 90 * kMinute}, {"0", 0}};
  for (const auto& [text, length] : durations) EXPECT_EQ(parse_duration(text).count(), length) << text;
  for (const char* text : {"", "GiB", "-1G", "2 GiBs", "1,5G", "1e30G"})
    EXPECT_TRUE(refuses([&] { parse_size(text); }, {"not a size"})) << text;
  EXPECT_TRUE(refuses([] { parse_duration("5m"); }, {"'min'"}));
  EXPECT_TRUE(refuses([] { parse_duration("1MS"); }, {"no fixed length"}));
}

TEST_F(Jobs, AFileKeepsTheOrderOfFieldsVariablesAndTransforms) {
  const Job job = parse_job(
      "\xef\xbb\xbfseed = 3\r\nmemory = { host = '2GiB' }\r\n[field.z]\r\nfiles = ['a', 'b']\r\nvars = { z = 'q', a = "
      "'p' }\r\ntimes = ['-6h', 1]\r\n"
      "transform = [{ scale = 2, clip = [0, inf] }, 'log1p', { normalize = { min = 1, max = 5 } "
      "}]\r\n[field.a]\r\nfiles = 'c'\r\n"
      "[split.train]\r\ntime = [2010-01-01, 2020-01-01T06:00:00Z]\r\nshuffle = { block = [8, 64, 32], mix = 3 }\r\n");
  EXPECT_EQ(job.seed, 3U);
  EXPECT_EQ(parse_job("# Old line ends.\rseed = 4\r[field.x]\rfiles = 'a'").seed, 4U);
  EXPECT_EQ(job.memory.host_bytes, 2 * kGiB);
  ASSERT_EQ(job.fields.size(), 2U);
  const Field& field = job.fields[0];
  EXPECT_EQ(field.name + field.vars[0].as + field.vars[0].stored, "zzq");
  EXPECT_EQ(field.times, (std::vector<TimeOffset>{std::chrono::hours{-6}, Index{1}}));
  Words transforms;
  for (const Transform& transform : field.transform) transforms.push_back(format_transform(transform));
  EXPECT_EQ(transforms, (Words{"scale(2)", "clip(0, inf)", "log1p", "normalise([1], [4])"}));
  EXPECT_EQ(job.splits[0].time, (std::vector<TimeRange>{{"2010-01-01", "2020-01-01T06:00:00Z"}}));
  EXPECT_EQ(format_shuffle(job.splits[0].shuffle), "block:8x64x32:3");
}

TEST_F(Jobs, ErrorsGiveTheLineTheKeyAndTheWayOut) {
  const std::map<std::string, Words> cases{
      {"tims = [0]", {"job.toml:3", "field.x.tims", "did you mean 'dims' or 'times'"}},
      {"transform = [\n{ fill = 0 },\n{ normalsie = 'mean_std' }]", {"job.toml:5", "did you mean 'normalise'"}},
      {"transform = [{ clip = [4, 1] }]", {"job.toml:3", "low <= high"}},
      {"dtype = 'flaot16'", {"job.toml:3", "'float16'"}},
      {"subsample = { mean = 0 }", {"job.toml:3", "field.x.subsample", "from 1"}},
      {"subsample = { mean = 2, stride = 2 }", {"exactly one"}},
      {"mask = 'maybe'", {"true or false"}},
      {"vars = []", {"is empty"}},
      {"mask =\u00a0true", {"job.toml:3", "no-break space"}},
      {"vars = t2m", {"job.toml:3", "not valid TOML", "vars = t2m"}},
      {"[split.val]\nhalo = 2", {"job.toml:4", "order = \"tiles\""}},
      {"[split.val]\ntime = ['01/02/2020', '']", {"job.toml:4", "year first"}},
      {"[split.val]\ntime = ['08-01-20', '']", {"job.toml:4", "'08-01-20'", "in full"}},
      {"[disk]\nsize = 200", {"job.toml:4", "200 bytes", "unit"}},
      {"[split.val]\nregion = { lat = [100, 120] }", {"swapped"}},
      {"[split.val]\nimportance = 'y'", {"no field 'y'"}},
      {"[field.'../up']\nfiles = 'a'", {"letters, digits"}},
      {"[field.y]", {"job.toml:3", "field.y.files", "missing"}},
  };
  for (const auto& entry : cases)
    EXPECT_TRUE(refuses([&] { std::ignore = parse_job(kField + entry.first); }, entry.second)) << entry.first;
}

TEST_F(Jobs, DeepNestingIsRefusedByAStatedLimit) {
  const auto repeated = [](std::string_view piece) {
    std::string text;
    for (int i = 0; i < 100'000; ++i) text += piece;
    return text;
  };
  const Words deep{repeated("a.") + "a = 1",
                   "[" + repeated("'a' . ") + "a]",
                   "[[" + repeated(R"("a".)") + "a]]",
                   R"(x = { y = '''a'''', z = "\"", )" + repeated("a.") + "a = 1 }",
                   "x = " + repeated("["),
                   "x = " + repeated("{ a.a = ")};
  for (const std::string& text : deep) {
    EXPECT_TRUE(refuses([&] { std::ignore = parse_job(kField + text); }, {"job.toml:3", "limit of 16"}))
        << text.substr(0, 30);
  }
  // In text, in comments and in lists of numbers, neither dots nor brackets count.
  const Job job = parse_job(fmt::format(R"(# it's {0}
[field.x]
files = ['{0}\', "\"{0}", '''
'{0}''']
select.level = [{1}])",
                                        repeated(".[").substr(0, 100), repeated("0.5,").substr(0, 100)));
  EXPECT_EQ(job.fields[0].files.size(), 3);
}

TEST_F(Jobs, AJobFromCodeMeetsTheSameChecks) {
  Job job = parse_job(kField);
  job.origin = {};
  job.batch = 0;
  EXPECT_TRUE(refuses([&] { const Dataset data{job}; }, {"batch: is 0"}));
}

TEST_F(Jobs, SelectionsAndRangesOfTimeAreTheSameInCodeAsInAFile) {
  const Job job = parse_job(R"([field.x]
files = 'a.nc'
select = { level = [500, 850.5], number = 0, kind = ['rain', 'snow'] }
[split.train]
time = [['', '2010'], ['2012', '2020']])");
  const Field field{.select = {{"level", {500, 850.5}}, {"number", {0}}, {"kind", {"rain", "snow"}}}};
  EXPECT_EQ(job.fields[0].select, field.select);
  EXPECT_EQ(field.select.at("number").numbers(), std::vector<double>{0});
  EXPECT_EQ(field.select.at("kind").labels(), (std::vector<std::string>{"rain", "snow"}));
  const Split split{.time = {{"", "2010"}, {"2012", "2020"}}};
  EXPECT_EQ(job.splits[0].time, split.time);
}

TEST_F(Jobs, PathsStartAtTheJobFileOrAtHome) {
  std::filesystem::create_directories("odd [1]/data");
  write("odd [1]/data/a.nc", {});
  write_text("odd [1]/job.toml", "[field.x]\nfiles = 'data/*.nc'\n[field.y]\nfiles = '~/**/a.nc'\n");
  ::setenv("HOME", std::filesystem::current_path().c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  for (const char* field : {"x", "y"})
    EXPECT_EQ(Reader(load_job("odd [1]/job.toml"), field).shape(), (Reader::Shape{2, 1, 3, 4}));
}

}  // namespace
}  // namespace gridstream::test
