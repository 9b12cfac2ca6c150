#include <atomic>
#include <filesystem>
#include <mutex>
#include <numeric>

#include "gridstream/sources.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using OwnSources = Test;

struct OwnFault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The files under a folder, as a program's own storage.
class FolderBytes final : public ByteSource {
 public:
  enum class Fault { none, throws, replies_twice, drops, keeps, cuts_short };

  explicit FolderBytes(std::string folder) : folder_(std::move(folder)) {}

  void find_size(const std::string& key, const std::stop_token& /*stop*/, Reply<Index> reply) const override {
    if (!std::filesystem::is_regular_file(folder_ + key)) return reply(std::nullopt, nullptr);
    reply(static_cast<Index>(std::filesystem::file_size(folder_ + key)), nullptr);
  }

  void get(const std::string& key, std::optional<Range> range, const std::stop_token& /*stop*/,
           Reply<SharedBytes> reply) const override {
    if (fault == Fault::throws) throw OwnFault{"the tape has snapped"};
    if (fault == Fault::drops) return;
    if (fault == Fault::keeps) return keep(std::move(reply));
    if (!std::filesystem::is_regular_file(folder_ + key)) return reply(std::nullopt, nullptr);
    const auto text = std::make_shared<const std::string>(read_text(folder_ + key));
    std::span bytes = std::as_bytes(std::span{*text});
    if (range) bytes = bytes.subspan(range->offset, range->size_bytes - (fault == Fault::cuts_short ? 1 : 0));
    reply(SharedBytes{bytes, text}, nullptr);
    if (fault == Fault::replies_twice) reply(std::nullopt, nullptr);
  }

  void list(const std::string& folder, const std::stop_token& /*stop*/, Reply<Words> reply) const override {
    Words names;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator{folder_ + folder, absent})
      names.push_back(entry.path().filename().string() + (entry.is_directory() ? "/" : ""));
    reply(std::move(names), nullptr);
  }

  std::atomic<Fault> fault = Fault::none;
  mutable std::atomic<bool> has_kept = false;

 private:
  void keep(Reply<SharedBytes> reply) const {
    const std::lock_guard lock{mutex_};
    kept_.push_back(std::move(reply));
    has_kept = true;
  }

  std::string folder_;
  mutable std::mutex mutex_;
  mutable std::vector<Reply<SharedBytes>> kept_;
};

/// Two files, too large to be fetched whole.
std::shared_ptr<FolderBytes> folder_of_files() {
  std::filesystem::create_directories("own/2020");
  Simple spec{.lat = ramp(170, 85, -1), .lon = ramp(300)};
  write("own/2020/a.nc", spec);
  spec.times = {2, 3};
  spec.format = NC_64BIT_OFFSET;
  write("own/2020/b.nc", spec);
  return std::make_shared<FolderBytes>("own/");
}

TEST_F(OwnSources, BytesMayBeInAnyFormat) {
  const auto source = folder_of_files();
  source->fault = FolderBytes::Fault::replies_twice;
  convert({.fields = {{.files = {"own/2020/*.nc"}}}}, "own/cache.zarr", {}, hooks());
  const Mount mount{source, "my tapes"};
  const Numbers expected = values_of(reader("own/2020"));
  for (const char* path : {"/2020", "/*/*.nc", "/cache.zarr"})
    EXPECT_TRUE(close(values_of(reader(mount.url() + path)), expected)) << path;
  EXPECT_TRUE(refuses([&] { reader(mount.url() + "/c.nc"); }, {"my_tapes", "c.nc"}));
}

TEST_F(OwnSources, ADatasetKeepsItsSourceAndNoLonger) {
  auto source = folder_of_files();
  const std::weak_ptr<FolderBytes> watched = source;
  std::optional<Mount> mount{std::in_place, std::move(source), "tapes"};
  const std::string url = mount->url();
  std::optional<Reader> kept = reader(url);
  mount.reset();
  EXPECT_TRUE(close(values_of(*kept), values_of(reader("own"))));
  kept.reset();
  EXPECT_TRUE(watched.expired());
  EXPECT_TRUE(refuses([&] { reader(url); }, {"is gone"}));
}

TEST_F(OwnSources, FaultsOfBytesReachTheCaller) {
  const auto source = folder_of_files();
  const Mount mount{source, "tapes"};
  const Reader opened = reader(mount.url() + "/2020/b.nc");
  source->fault = FolderBytes::Fault::drops;
  EXPECT_TRUE(refuses([&] { values_of(opened); }, {"b.nc", "without a reply"}));
  source->fault = FolderBytes::Fault::cuts_short;
  EXPECT_TRUE(refuses([&] { values_of(opened); }, {"b.nc", "were asked for"}));
  source->fault = FolderBytes::Fault::throws;
  try {
    values_of(opened);
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_TRUE(mentions(error.what(), {"b.nc", "the tape has snapped"}));
    EXPECT_THROW(std::rethrow_if_nested(error), OwnFault);
  }
}

TEST_F(OwnSources, AnInterruptEndsTheWaitForAReply) {
  const auto source = folder_of_files();
  const Mount mount{source, "tapes"};
  Hooks impatient = hooks();
  impatient.interrupted = [&] { return source->has_kept.load(); };
  const Dataset data{{.device = "cpu", .fields = {{.files = {mount.url()}}}}, impatient};
  source->fault = FolderBytes::Fault::keeps;
  EXPECT_TRUE(refuses([&] { values_of(data.reader()); }, {"interrupted"}));
}

/// "computed" gives each cell its number, in chunks that do not divide it. "held" has the same in memory, where its
/// rows are in reverse.
class CountingArrays final : public ArraySource {
 public:
  static constexpr Index kSteps = 5, kRows = 7, kColumns = 9;

  CountingArrays() : held_(kSteps * kRows * kColumns) {
    for (Index i = 0; i < std::ssize(held_); ++i)
      held_[i + (kRows - 1 - 2 * (i / kColumns % kRows)) * kColumns] = static_cast<std::int16_t>(2 * i);
  }

  [[nodiscard]] SourceContents contents() const override {
    const Words axes{"time", "lat", "lon"};
    const std::vector<Index> shape{kSteps, kRows, kColumns};
    const auto axis = [](const char* name, Index length, const char* units) {
      return SourceArray{name, {name}, {length}, DType::float32, {{"units", units}}};
    };
    return {{axis("time", kSteps, "hours since 2020-01-01"),
             axis("lat", kRows, "degrees_north"),
             axis("lon", kColumns, "degrees_east"),
             {.name = "computed", .dimensions = axes, .shape = shape, .chunk = {2, 4, 5}},
             {.name = "held",
              .dimensions = axes,
              .shape = shape,
              .type = DType::int16,
              .attributes = {{"scale_factor", std::vector{0.5}}},
              .cells = &held_[(kRows - 1) * kColumns],
              .strides = strides}}};
  }

  void read(const std::string& array, std::span<const Index> start, std::span<const Index> count,
            std::span<std::byte> out) const override {
    auto* cells = reinterpret_cast<float*>(out.data());
    if (start.size() == 1) return std::iota(cells, cells + count[0], static_cast<float>(start[0]));
    if (array != "computed" || fails) throw OwnFault{"no such luck"};
    ++reads;
    for (Index step = start[0]; step < start[0] + count[0]; ++step) {
      for (Index row = start[1]; row < start[1] + count[1]; ++row, cells += count[2])
        std::iota(cells, cells + count[2], static_cast<float>((step * kRows + row) * kColumns + start[2]));
    }
  }

  std::vector<Index> strides{kRows * kColumns, -kColumns, 1};
  std::atomic<bool> fails = false;
  mutable std::atomic<Index> reads = 0;

 private:
  std::vector<std::int16_t> held_;
};

TEST_F(OwnSources, ArraysAreReadByTheirChunksOrInPlace) {
  const auto source = std::make_shared<CountingArrays>();
  const Mount mount{source, "model"};
  const Numbers expected = ramp(CountingArrays::kSteps * CountingArrays::kRows * CountingArrays::kColumns);
  EXPECT_TRUE(close(values_of(reader(mount.url(), "vars = ['held']")), expected));
  EXPECT_EQ(source->reads, 0);
  const Reader computed = reader(mount.url(), "vars = ['computed']");
  EXPECT_TRUE(close(values_of(computed), expected));
  EXPECT_EQ(source->reads, 3 * 2 * 2);
  EXPECT_TRUE(mentions(times_of(computed)[4], {"2020-01-01T04"}));

  source->fails = true;
  EXPECT_TRUE(refuses([&] { values_of(reader(mount.url())); }, {"model", "'computed'", "no such luck"}));
  source->strides.pop_back();
  EXPECT_TRUE(refuses([&] { const Mount wrong{source, "model"}; }, {"'held'", "a stride for each dimension"}));
}

TEST_F(OwnSources, OnlyAVersionKeepsStatisticsAndTheDiskPool) {
  const auto reads_for = [&](std::string_view version) {
    const auto source = std::make_shared<CountingArrays>();
    const Mount mount{source, "model", version};
    const Dataset data{{.device = "cpu",
                        .disk = {.size_bytes = 64 * kMiB, .folder = "pool"},
                        .fields = {{.files = {mount.url()}, .vars = {{"computed"}}, .transform = {Normalise{}}}}},
                       hooks()};
    Stream stream = data.stream();
    take(stream);
    return source->reads.load();
  };
  const auto kept_files = [] {
    Index files = 0;
    for (const KeptFolder& folder : kept_on_disk({.disk = {.folder = "pool"}}))
      files += folder.kind != "index" ? folder.files : 0;
    return files;
  };
  EXPECT_GT(reads_for(""), 12);
  const Index bookkeeping = kept_files();
  EXPECT_GT(reads_for(""), 12);
  EXPECT_EQ(kept_files(), bookkeeping);
  EXPECT_GT(reads_for("1.0"), 12);
  EXPECT_EQ(reads_for("1.0"), 1);  // The sample by which states know the data.
  EXPECT_GT(reads_for("1.1"), 12);
}

}  // namespace
}  // namespace gridstream::test
