// Which samples an epoch holds, in which order, for which rank, and where a saved stream goes on.

#include <algorithm>
#include <cmath>
#include <set>

#include "loader/sampling/order/epoch_order.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Order = Test;

std::vector<Key> sorted(std::vector<Key> keys) {
  std::sort(keys.begin(), keys.end());
  return keys;
}

void append(std::vector<Key>& all, const std::vector<Key>& more) { all.insert(all.end(), more.begin(), more.end()); }

std::string random_shuffle(Dice& dice) {
  const std::string block =
      fmt::format("block:{}x{}x{}:{}", dice.roll(1, 9), dice.roll(1, 14), dice.roll(1, 20), dice.roll(1, 5));
  const std::string stagger = "stagger" + block.substr(block.find(':'));
  const std::string deal = "deal" + block.substr(block.find(':'));
  return dice.pick<std::string>({"auto", "full", "none", "local:2", block, block, stagger, deal, deal});
}

/// A job of at least 48 samples that ends inside its [split.train], so that keys can be added.
std::string random_job(Dice& dice, Index batch) {
  write("a.nc", {.times = ramp(dice.roll(9, 14)), .lat = ramp(dice.roll(8, 14)), .lon = ramp(18, 0, 20), .format = 0});
  return fmt::format(
      "seed = {}\nbatch = {}\n[patch]\nsize = [{}, {}]\nwrap = {}\n[field.data]\nfiles = 'a.nc'\ntimes = [0, "
      "1]\n[split.train]\n",
      dice.roll(0, 99), batch, dice.roll(3, 4), dice.roll(3, 6), dice.flip());
}

std::string with_shuffle(const std::string& job, const std::string& shuffle) {
  return fmt::format("{}shuffle = '{}'\n", job, shuffle);
}

TEST_F(Order, EveryBlockPlanVisitsEachPointOfItsLatticeOnce) {
  for_seeds(200, [](Dice& dice) {
    const Triple lattice{dice.roll(1, 12), dice.roll(1, 7), dice.roll(1, 7)};
    const Triple block{dice.roll(1, lattice[0]), dice.roll(1, lattice[1]), dice.roll(1, lattice[2])};
    EpochOrder order{lattice, {Shuffle::Method::block, block, dice.roll(1, 6)}, Seed{1}, dice.roll(0, 999)};
    std::set<Triple> seen;
    for (Index position = product(lattice) - 1; position >= 0; --position) {
      const Triple at = order(position).at;
      ASSERT_TRUE(std::equal(at.begin(), at.end(), lattice.begin(), std::less{}));
      seen.insert(at);
    }
    EXPECT_EQ(std::ssize(seen), product(lattice));
  });
}

TEST_F(Order, AnEpochIsTheSameSetUnderEveryShuffleAndAnotherInTheNext) {
  for_seeds(25, [&](Dice& dice) {
    const std::string job =
        random_job(dice, 1) + dice.pick({"", "weight = 'area'\n", "importance = 'data'\n", "per_step = 7\n"});
    const auto in_order = keys_of(epoch_of(open(with_shuffle(job, "none")), 3));
    // Importance moves the samples of one anchor to anchors nearby, but never past those of the next.
    const Index per_step = open(job).describe().splits[0].per_step;
    const bool by_importance = job.find("importance") != std::string::npos;
    const auto earlier = [](Key a, Key b) { return a.step < b.step; };
    std::vector<Key> by_anchor = in_order;
    for (auto first = by_anchor.begin(); by_importance && first != by_anchor.end(); first += per_step)
      std::sort(first, first + per_step, earlier);
    EXPECT_TRUE(std::is_sorted(by_anchor.begin(), by_anchor.end(), earlier));
    const Dataset shuffled = open(with_shuffle(job, random_shuffle(dice)));
    EXPECT_EQ(sorted(keys_of(epoch_of(shuffled, 3))), sorted(in_order));
    EXPECT_NE(sorted(keys_of(epoch_of(shuffled, 4))), sorted(in_order));
  });
}

TEST_F(Order, RanksGetDisjointPartsAndEqualSteps) {
  for_seeds(8, [&](Dice& dice) {
    const Index batch = dice.roll(1, 4);
    Job job = parse_job(with_shuffle(random_job(dice, 1), random_shuffle(dice)));
    job.device = "cpu";
    const auto whole = sorted(keys_of(epoch_of(Dataset{job})));
    job.batch = batch;
    const Dataset data{job};
    for (Index world = 1; world <= 7; ++world) {
      std::vector<Key> all;
      for (Index rank = 0; rank < world; ++rank) {
        const auto batches = epoch_of(data, 0, "train", {rank, world});
        EXPECT_EQ(std::ssize(batches), std::ssize(whole) / (world * batch));
        append(all, keys_of(batches));
      }
      all = sorted(all);
      EXPECT_TRUE(std::includes(whole.begin(), whole.end(), all.begin(), all.end())) << "world " << world;
    }
  });
}

TEST_F(Order, StoppingAtAnyBatchAndResumingGivesTheSameBytes) {
  for_seeds(5, [&](Dice& dice) {
    const std::string job = with_shuffle(random_job(dice, 4), random_shuffle(dice));
    const Dataset before = open(job);
    const Dataset after = open("memory = '8MiB'\n" + job);
    const auto whole = epoch_of(before, 2, "train", {1, 2});
    Stream running = before.stream("train", {1, 2});
    running.epoch(2);
    for (Index taken = 0; taken <= std::ssize(whole); ++taken, running.next()) {
      Stream resumed = after.stream("train", {1, 2});
      resumed.restore(running.state());
      EXPECT_EQ(resumed.current_epoch(), taken == std::ssize(whole) ? 3 : 2);
      resumed.epoch(2);
      ASSERT_TRUE(bytes_of(take(resumed)) == bytes_of({whole.begin() + taken, whole.end()})) << "after " << taken;
      resumed.epoch(3);
      ASSERT_TRUE(bytes_of(take(resumed, 1)) == bytes_of({epoch_of(before, 3, "train", {1, 2})[0]}));
    }
  });
}

TEST_F(Order, ResumingOnOtherRanksNeitherRepeatsNorLosesASample) {
  for_seeds(30, [&](Dice& dice) {
    const Index batch = dice.roll(1, 3);
    const bool tiles = dice.flip();
    Job job = parse_job(with_shuffle(random_job(dice, 1), random_shuffle(dice)) + (tiles ? "order = 'tiles'" : ""));
    job.device = "cpu";
    const auto whole = sorted(keys_of(epoch_of(Dataset{job})));
    job.batch = batch;
    const Dataset data{job};
    std::vector<Key> all;
    std::string state = data.stream().state();
    Index world = 0;
    for (const Index batches : {dice.roll(0, 5), dice.roll(0, 5), kHuge}) {
      world = dice.roll(1, 7);
      const std::string saved = state;
      for (Index rank = 0; rank < world; ++rank) {
        Stream stream = data.stream("train", {rank, world});
        stream.restore(saved);
        append(all, keys_of(take(stream, batches)));
        state = stream.state();
      }
    }
    all = sorted(all);
    EXPECT_TRUE(std::includes(whole.begin(), whole.end(), all.begin(), all.end()));
    EXPECT_LT(std::ssize(whole) - std::ssize(all), tiles ? 1 : world * batch);
  });
}

TEST_F(Order, TilesCountEachCellOnce) {
  for_seeds(30, [&](Dice& dice) {
    const Index rows = dice.roll(5, 16);
    const Index halo = dice.roll(0, 2);
    write("a.nc", {.times = ramp(3), .lat = ramp(rows), .lon = ramp(18, 0, 20), .format = 0});
    const Index height = dice.roll(2 * halo + 1, rows);
    const Index width = dice.roll(2 * halo + 1, 18);
    const Dataset data =
        open(fmt::format("batch = {}\npatch = {{ size = [{}, {}], wrap = {}, shared = {} }}\n[field.data]\nfiles = "
                         "'a.nc'\n[split.val]\norder = 'tiles'\nhalo = {}",
                         dice.roll(1, 5), height, width, dice.flip(), dice.flip(), halo));
    Numbers counted;
    const Index world = dice.roll(1, 3);
    for (Index rank = 0; rank < world; ++rank) {
      for (const Copy& batch : epoch_of(data, 0, "val", {rank, world})) {
        for (Index i = 0; i < std::ssize(batch.fields[0].values); ++i) {
          const Window core = batch.samples[i / (height * width)].core;
          if (Range{core.row, core.row + core.rows}.contains(i / width % height) &&
              Range{core.column, core.column + core.columns}.contains(i % width)) {
            counted.push_back(batch.fields[0].values[i]);
          }
        }
      }
    }
    std::sort(counted.begin(), counted.end());
    EXPECT_TRUE(close(counted, values_of(reader("a.nc"))));
  });
}

TEST_F(Order, EveryOriginIsEquallyLikely) {
  write("a.nc", {.times = ramp(200), .lat = ramp(9), .lon = ramp(12, 0, 30)});
  for (const bool wrap : {false, true}) {
    const Dataset data =
        open(fmt::format("batch = 200\npatch = {{ size = [3, 5], wrap = {} }}\n[field.data]\nfiles = 'a.nc'", wrap));
    std::map<std::pair<Index, Index>, double> counts;
    for (Index epoch = 0; epoch < 10; ++epoch) {
      for (const Key& key : keys_of(epoch_of(data, epoch))) ++counts[{key.row, key.column}];
    }
    const double origins = wrap ? 7 * 12 : 7 * 8;
    ASSERT_EQ(counts.size(), origins);
    double chi_square = 0;
    for (const auto& entry : counts) chi_square += std::pow(entry.second - 18000 / origins, 2) / (18000 / origins);
    EXPECT_LT(chi_square, origins + 3 * std::sqrt(2 * origins));
  }
}

TEST_F(Order, NoSampleReachesOutsideItsSplit) {
  write("a.nc", {.times = ramp(30), .lat = ramp(20), .lon = ramp(20)});
  for_seeds(15, [&, file = std::filesystem::absolute("a.nc").string()](Dice& dice) {
    const Range hours{dice.roll(0, 8), dice.roll(16, 23)};
    const Index back = dice.roll(1, 3);
    const Range cells{dice.roll(0, 6), dice.roll(10, 19)};
    const auto batches = epoch_of(open(
        fmt::format("batch = 1\npatch = [4, 3]\n[field.a]\nfiles = '{0}'\ntimes = [-{1}, 0]\n[field.b]\nfiles = "
                    "'{0}'\ntimes = '2h'\n[split.train]\n"
                    "time = ['2020-01-01T{2:02}', '2020-01-01T{3}']\nregion = {{ lat = [{4}, {5}], lon = [{4}, {5}] }}",
                    file, back, hours.begin, hours.end, cells.begin, cells.end - 1)));
    std::set<Index> anchors;
    for (const Copy& batch : batches) {
      anchors.insert(batch.samples[0].key.step);
      for (const Copy::Field& field : batch.fields) {
        for (const double value : field.values) {
          const auto cell = static_cast<Index>(value);
          ASSERT_TRUE(hours.contains(cell / 65536) && cells.contains(cell % 65536 / 360 - 90) &&
                      cells.contains(cell % 65536 % 360))
              << value;
        }
      }
    }
    EXPECT_EQ(std::ssize(anchors), hours.size() - back - 2);
  });
}

TEST_F(Order, ASharedWindowServesAWholeBatchOfDistinctTimes) {
  write("a.nc", {.times = ramp(12), .lat = ramp(9), .lon = ramp(9)});
  const std::string job =
      "batch = 4\npatch = { size = 3, shared = true }\n[field.data]\nfiles = 'a.nc'\n[split.train]\n";
  const auto batches = epoch_of(open(job));
  ASSERT_EQ(batches.size(), 27U);
  for (const Copy& batch : batches) {
    std::set<Index> steps;
    for (const Sample& sample : batch.samples) {
      EXPECT_EQ((Key{0, sample.key.row, sample.key.column}),
                (Key{0, batch.samples[0].key.row, batch.samples[0].key.column}));
      steps.insert(sample.key.step);
    }
    EXPECT_EQ(steps.size(), 4U);
  }
  EXPECT_EQ(sorted(keys_of(epoch_of(open(with_shuffle(job, "block:4x3x9:2"))))), sorted(keys_of(batches)));
}

TEST_F(Order, AStateFromAnotherJobOrOtherDataIsRefusedWithTheDifference) {
  write("a.nc", {.format = 0});
  const std::string field = "[field.data]\nfiles = '*.nc'\n";
  const std::string state = open(field).stream().state();
  const auto restore = [&](const std::string& job, const std::string& text) {
    return [=, this] { open(job).stream().restore(text); };
  };
  EXPECT_TRUE(refuses(restore("seed = 4\n" + field, state), {"seed was [0] and is [4]"}));
  EXPECT_TRUE(refuses(restore(field + "transform = 'log1p'", state), {"field.data.transform", "log1p"}));
  EXPECT_TRUE(refuses(restore(field + "[split.train]\nshuffle = 'none'", state), {"shuffle was [full] and is [none]"}));
  EXPECT_TRUE(refuses(restore(field, state.substr(0, 50)), {"damaged"}));
  std::filesystem::rename("a.nc", "moved.nc");
  EXPECT_NO_THROW(restore(field, state)());
  write("moved.nc", {.format = 0, .value = [](auto... /*place*/) { return 1; }});
  EXPECT_TRUE(refuses(restore(field, state), {"field.data.data", "contents"}));
}

// The state and the keys below were written by format version 1. Every later release must give the same.
TEST_F(Order, AVersion1StateResumesDeepInAnEpochOfBillionsOfSamples) {
  NcFile{"a.nc", 0}
      .axis("time", ramp(4), "hours since 2020-01-01")
      .dim("y", 40)
      .dim("x", 50)
      .var("v", NC_SHORT, {"time", "y", "x"})
      .put(ramp(8000));
  Stream stream = open("batch = 2\npatch = 2\n[field.data]\nfiles = 'a.nc'\n[split.train]\nper_step = 1000000000")
                      .stream("train", {2, 3});
  stream.restore(R"({"format": "gridstream stream state", "version": 1, "epoch": 7, "shuffle": "block:3x9x9:5",
    "taken": [{"world": 8, "batches": 200000000}, {"world": 3, "batches": 100000000}],
    "job": {"split": "train", "seed": "0", "batch": "2", "patch": "2x2", "region": "40x50 cells, y 0 to 39, x 0 to 49",
      "sampling": "1000000000 per step", "field.data.channels": "v", "field.data.times": "0 within 0h",
      "field.data.data": "4 steps from 2020-01-01T00:00:00 to 2020-01-01T03:00:00 in 1 file, contents 34c751da6473448c",
      "field.data.transform": "subsample none as float32"}})");
  EXPECT_EQ(stream.current_epoch(), 7);
  std::vector<Index> numbers;
  for (const Key& key : keys_of(take(stream, 2))) numbers.insert(numbers.end(), {key.step, key.row, key.column});
  EXPECT_EQ(numbers, (std::vector<Index>{1, 11, 12, 0, 23, 10, 2, 23, 9, 3, 34, 4}));
}

}  // namespace
}  // namespace gridstream::test
