#include "gridstream/cache.hpp"

#include "core/json.hpp"
#include "tests/support/loading.hpp"
#include "tests/support/random_job.hpp"

namespace gridstream::test {
namespace {

namespace fs = std::filesystem;
using Mode = ConvertOptions::Mode;

class Cache : public Test {
 protected:
  ConvertReport convert_files(const std::string& files, const ConvertOptions& options = {},
                              const std::string& keys = "") {
    return convert(parse_job(fmt::format("[field.data]\nfiles = '{}'\n{}", files, keys)), "c.zarr", options, hooks());
  }

  static Simple hours(double first, Index count) {
    return {.times = ramp(count, first), .lat = ramp(20, 50, -1), .lon = ramp(40, 10)};
  }

  static Simple packed(double first, double scale) {
    Simple spec = hours(first, 2);
    spec.type = NC_SHORT;
    spec.value = [](double time, double lat, double lon) { return lon == 12 ? -1 : time + 10 * lat + lon; };
    spec.more = [scale](NcFile& file) {
      file.attr("scale_factor", NC_DOUBLE, {scale}).attr("_FillValue", NC_SHORT, {-1});
    };
    return spec;
  }

  static Json stored_array(const std::string& name) { return Json::parse(read_text("c.zarr/" + name + "/zarr.json")); }
};

TEST_F(Cache, RandomJobsGiveTheSameBatchesFromItAsFromTheirFiles) {
  for_seeds(25, [&](Dice& dice) {
    Job job = random_job(dice);
    job.device = "cpu";
    for (Split& split : job.splits) split.shuffle = {Shuffle::Method::full};
    const ConvertOptions options{
        .tile = {{dice.roll(2, 20), dice.roll(2, 40)}},
        .codec = dice.pick({ConvertOptions::Codec::none, ConvertOptions::Codec::lz4, ConvertOptions::Codec::zstd})};
    Job whole = job;
    whole.splits = {};
    ASSERT_TRUE(convert(whole, "c.zarr", options, hooks()).published);
    EXPECT_EQ(verify_cache("c.zarr", {}, hooks()).steps_without_source, 0);
    Job cached = job;
    for (Field& field : cached.fields) field.files = {"c.zarr"};
    EXPECT_TRUE(bytes_of(epoch_of(Dataset{cached, hooks()})) == bytes_of(epoch_of(Dataset{job, hooks()})));
  });
}

TEST_F(Cache, AnyChunkingConvertsInTheLeastBudgetAndInParts) {
  for_seeds(8, [&](Dice& dice) {
    Simple spec = hours(0, 30);
    spec.storage = {{static_cast<std::size_t>(dice.pick({1, 7, 30})), static_cast<std::size_t>(dice.roll(1, 20)),
                     static_cast<std::size_t>(dice.roll(3, 40))},
                    true};
    write("a.nc", spec);
    Job job = parse_job("memory = { host = 1000 }\n[field.data]\nfiles = 'a.nc'");
    ConvertOptions options{.tile = {{2, 3}}, .parts = dice.roll(1, 3)};
    try {
      convert(job, "c.zarr", {.tile = options.tile}, hooks());
      FAIL() << "1000 bytes were enough";
    } catch (const Error& error) {
      const std::string message = error.what();
      job.memory.host_bytes = std::stoll(message.substr(message.find("works is ") + 9)) * kMiB;
    }
    for (; options.part < options.parts; ++options.part) {
      EXPECT_FALSE(fs::exists("c.zarr"));
      EXPECT_EQ(convert(job, "c.zarr", options, hooks()).published, options.part + 1 == options.parts);
    }
    EXPECT_TRUE(close(values_of(reader("c.zarr")), values_of(reader("a.nc"))));
    EXPECT_FALSE(fs::exists(".c.zarr.partial"));
  });
}

TEST_F(Cache, IntegersStayOnlyWhereAllFilesPackAlike) {
  write("a.nc", packed(0, 0.1));
  write("b.nc", packed(2, 0.1));
  convert_files("*.nc");
  EXPECT_EQ(stored_array("v")["data_type"], "int16");
  EXPECT_TRUE(close(values_of(reader("c.zarr")), values_of(reader("*.nc"))));

  write("d.nc", packed(4, 0.3));
  EXPECT_TRUE(refuses([&] { convert_files("*.nc", {.mode = Mode::append}); }, {"c.zarr", "'v'", "`unpack`"}));
  convert_files("*.nc", {.mode = Mode::overwrite});
  EXPECT_EQ(stored_array("v")["data_type"], "float32");
  EXPECT_TRUE(close(values_of(reader("c.zarr")), values_of(reader("*.nc"))));
}

TEST_F(Cache, AJobKeepsJustItsTimesAndItsRegionEvenAcrossTheSeam) {
  write("a.nc", {.times = ramp(10), .lat = ramp(9, 40, -10), .lon = ramp(36, 0, 10)});
  const std::string region = "region = { lat = [0, 20], lon = [-30, 20] }\n";
  const std::string keys = "[split.a]\ntime = ['2020-01-01T01', '2020-01-01T03']\n" + region +
                           "[split.b]\ntime = ['2020-01-01T08', '']\n" + region;
  convert_files("a.nc", {}, keys);
  EXPECT_EQ(reader("c.zarr").shape(), (Reader::Shape{4, 1, 3, 6}));
  EXPECT_TRUE(close(values_of(reader("c.zarr", keys)), values_of(reader("a.nc", keys))));
  EXPECT_EQ(verify_cache("c.zarr", {}, hooks()).steps_compared, 4);
}

TEST_F(Cache, FieldsFromOtherFilesGetFoldersThatTheSameJobFinds) {
  write("air.nc", hours(0, 4));
  Simple ground = hours(0, 1);
  ground.value = [](double /*time*/, double lat, double /*lon*/) { return lat; };
  write("ground.nc", ground);
  const auto job = [](const char* air, const char* land) {
    return fmt::format(
        "batch = 2\n[field.x]\nfiles = '{0}'\n[field.y]\nfiles = '{0}'\ntimes = [1]\n[field.land]\nfiles = "
        "'{1}'\nstatic = 'v'\n[split.train]\nshuffle = 'full'",
        air, land);
  };
  convert(parse_job(job("air*.nc", "ground.nc")), "c.zarr", {}, hooks());
  EXPECT_FALSE(fs::exists("c.zarr/y"));
  write("air2.nc", hours(4, 3));
  EXPECT_EQ(convert(parse_job(job("air*.nc", "ground.nc")), "c.zarr", {.mode = Mode::append}, hooks()).steps, 3);
  EXPECT_TRUE(bytes_of(epoch_of(open(job("c.zarr", "c.zarr")))) ==
              bytes_of(epoch_of(open(job("air*.nc", "ground.nc")))));
  EXPECT_EQ(verify_cache("c.zarr", {}, hooks()).steps_compared, 7);
  EXPECT_TRUE(refuses([&] { reader("c.zarr"); }, {"c.zarr/land", "c.zarr/x"}));
}

TEST_F(Cache, AppendLeavesFullShardsAloneAndOpenReadersReadOn) {
  write("a.nc", hours(0, 4));
  convert_files("a.nc", {.tile = {{16, 16}}});
  age("c.zarr/v/c/0/0/0");
  const auto written = fs::last_write_time("c.zarr/v/c/0/0/0");
  write("b.nc", hours(4, 3));
  EXPECT_EQ(convert_files("*.nc", {.mode = Mode::append}).steps, 3);
  const Reader early = reader("c.zarr");
  const Numbers before = values_of(reader("*.nc"));
  write("d.nc", hours(7, 6));
  EXPECT_EQ(convert_files("d.nc", {.mode = Mode::append}).steps, 6);
  EXPECT_EQ(convert_files("*.nc", {.mode = Mode::append}).steps, 0);

  EXPECT_EQ(fs::last_write_time("c.zarr/v/c/0/0/0"), written);
  EXPECT_TRUE(close(values_of(early), before));
  EXPECT_TRUE(close(values_of(reader("c.zarr")), values_of(reader("*.nc"))));
  EXPECT_EQ(times_of(reader("c.zarr")), times_of(reader("*.nc")));
  const auto mean = [&](const char* files) {
    return open(fmt::format("[field.data]\nfiles = '{}'", files)).statistics()[0].mean;
  };
  EXPECT_EQ(mean("c.zarr"), mean("*.nc"));
}

TEST_F(Cache, AReaderOfAReplacedCacheStops) {
  write("a.nc", hours(0, 4));
  convert_files("a.nc");
  age("c.zarr/zarr.json");
  const Reader old = reader("c.zarr");
  write("b.nc", hours(50, 4));
  convert_files("b.nc", {.mode = Mode::overwrite});
  EXPECT_TRUE(refuses([&] { values_of(old); }, {"c.zarr", "replaced"}));
}

TEST_F(Cache, StatisticsAndScoresComeFromItsSummariesWithoutReadingATile) {
  Simple spec{.times = ramp(6), .lat = ramp(150, 70, -0.5), .lon = ramp(200, 10, 0.5)};
  spec.value = [](double time, double lat, double lon) { return lon < 30 ? kNaN : time + lat + 100; };
  write("a.nc", spec);
  convert_files("a.nc");
  const auto job = [&](const char* files) {
    return open(
        fmt::format("batch = 4\n[field.data]\nfiles = '{}'\n[split.train]\ntime = ['2020-01-01T02', '']\nshuffle = "
                    "'full'\nmin_valid = 0.9\nimportance = {{}}",
                    files));
  };
  const std::string shard = read_text("c.zarr/v/c/0/0/0");
  write_text("c.zarr/v/c/0/0/0", std::string(shard.size() / 3, 'x') + shard.substr(shard.size() / 3));
  const Dataset cached = job("c.zarr");
  const ChannelStatistics found = cached.statistics()[0];
  const ChannelStatistics expected = job("a.nc").statistics()[0];
  EXPECT_EQ(found.count, expected.count);
  EXPECT_TRUE(close({found.mean, found.std, found.min, found.max},
                    {expected.mean, expected.std, expected.min, expected.max}, 1e-13));
  write_text("c.zarr/v/c/0/0/0", shard);
  EXPECT_EQ(keys_of(epoch_of(cached)), keys_of(epoch_of(job("a.nc"))));
}

TEST_F(Cache, NoDamageToAShardGoesUnnoticed) {
  write("a.nc", hours(0, 2));
  convert_files("a.nc", {.tile = {{8, 8}}, .codec = ConvertOptions::Codec::none});
  const Numbers right = values_of(reader("a.nc"));
  const std::string path = "c.zarr/v/c/0/0/0";
  const std::string shard = read_text(path);
  Index noticed = 0;
  for (std::size_t at = 0; at < shard.size(); at += 97) {
    std::string damaged = shard;
    damaged[at] ^= 4;
    write_text(path, damaged);
    try {
      EXPECT_TRUE(close(values_of(reader("c.zarr")), right));  // The summaries are not needed here.
    } catch (const Error& error) {
      EXPECT_TRUE(mentions(error.what(), {path, "checksum"}));
      ++noticed;
    }
  }
  EXPECT_GT(noticed, 80);
  write_text(path, shard.substr(0, shard.size() / 2));
  EXPECT_TRUE(refuses([&] { values_of(reader("c.zarr")); }, {path, "damaged"}));
  fs::remove(path);
  EXPECT_TRUE(refuses([&] { values_of(reader("c.zarr")); }, {path, "missing"}));
}

TEST_F(Cache, ChangedSourcesWarnAndFailToVerifyAndLostOnesDoNeither) {
  write("a.nc", hours(0, 2));
  write("b.nc", hours(2, 2));
  age("b.nc");
  convert_files("*.nc");
  Simple changed = hours(2, 2);
  changed.value = [](double time, double lat, double lon) {
    return code(time, lat, lon) + (time == 3 && lon == 15 && lat == 48 ? 1 : 0);
  };
  write("b.nc", changed);
  EXPECT_TRUE(refuses([&] { verify_cache("c.zarr", {}, hooks()); }, {"b.nc", "2020-01-01T03:00:00, row 2, column 5"}));
  EXPECT_TRUE(mentions(notes(), {"b.nc changed"}));
  fs::remove("b.nc");
  EXPECT_EQ(verify_cache("c.zarr", {}, hooks()).steps_without_source, 2);
  fs::remove("a.nc");
  const std::string before = notes();
  EXPECT_EQ(values_of(reader("c.zarr")).back(), code(3, 31, 49));
  EXPECT_EQ(notes(), before);
}

TEST_F(Cache, NothingIsReplacedButACacheAndOnlyWhenAsked) {
  write("a.nc", hours(0, 2));
  fs::create_directory("c.zarr");
  write_text("c.zarr/thesis.tex", "years of work");
  for (const Mode mode : {Mode::create, Mode::overwrite, Mode::append})
    EXPECT_TRUE(refuses([&] { convert_files("a.nc", {.mode = mode}); }, {"not a gridstream cache"}));
  EXPECT_TRUE(fs::remove("c.zarr/thesis.tex"));
  convert_files("a.nc");
  EXPECT_TRUE(refuses([&] { convert_files("a.nc"); }, {"mode = \"overwrite\""}));
  EXPECT_TRUE(refuses([&] { convert_files("c.zarr", {.mode = Mode::overwrite}); }, {"its own source"}));
  EXPECT_FALSE(fs::exists(".c.zarr.partial"));
}

TEST_F(Cache, Version1StaysReadableAndALaterOneIsRefused) {
  fs::copy(GRIDSTREAM_TEST_DATA "/cache_v1.zarr", "c.zarr", fs::copy_options::recursive);
  const Reader old = reader("c.zarr");
  Numbers expected;
  for (const double time : {0, 1, 2}) {
    for (Index cell = 0; cell < Index{20} * 40; ++cell) {
      const Index row = cell / 40;
      expected.push_back(cell % 40 == 2
                             ? kNaN
                             : 0.5 * (time + 10 * static_cast<double>(50 - row) + static_cast<double>(10 + cell % 40)));
    }
  }
  EXPECT_TRUE(close(values_of(old), expected));
  EXPECT_EQ(times_of(old).back(), "2020-01-01T02:00:00");
  EXPECT_EQ(open("[field.data]\nfiles = 'c.zarr'").statistics()[0].max, 275.5);
  write("d.nc", packed(3, 0.5));
  EXPECT_EQ(convert_files("d.nc", {.mode = Mode::append}).steps, 2);

  Json root = Json::parse(read_text("c.zarr/zarr.json"));
  root["attributes"]["gridstream"]["version"] = 3;
  write_text("c.zarr/zarr.json", root.dump());
  EXPECT_TRUE(refuses([&] { reader("c.zarr"); }, {"version 3", "upgrade"}));
}

TEST_F(Cache, TilesReadPastThePoolEqualThoseReadThroughIt) {
  write("a.nc", {.times = ramp(24), .lat = ramp(180, 89, -1), .lon = ramp(360)});
  for (const auto codec : {ConvertOptions::Codec::none, ConvertOptions::Codec::lz4}) {
    convert_files("a.nc", {.mode = Mode::overwrite, .tile = {{32, 16}}, .codec = codec});
    for (const char* lon : {"stored", "-180..180"}) {
      const auto batches = [&](const char* memory) {
        return bytes_of(epoch_of(open(fmt::format(
            "batch = 2\nmemory = {{ host = '{}' }}\npatch = {{ size = [20, 70], wrap = true, lat = 'ascending', lon = "
            "'{}' }}\n"
            "[field.data]\nfiles = 'c.zarr'\n[split.train]\nshuffle = 'full'\nper_step = 4\n[split.big]\nper_step = 1",
            memory, lon))));
      };
      EXPECT_TRUE(batches("5MiB") == batches("64MiB"));
    }
  }
}

}  // namespace
}  // namespace gridstream::test
