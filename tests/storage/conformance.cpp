#include "tests/storage/conformance.hpp"

#include <algorithm>
#include <filesystem>
#include <thread>

#include "readers/formats/chunks/chunk_reader.hpp"
#include "readers/formats/format.hpp"
#include "tests/storage/watched_storage.hpp"

// HDF5 1.10 loses a small allocation of its own when a read of its metadata fails, as one test here makes them do.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's name
extern "C" const char* __lsan_default_suppressions() { return "leak:libhdf5\n"; }

namespace gridstream::test {
namespace {

namespace fs = std::filesystem;

const Numbers& stored_values() {
  static const Numbers values = ramp(product(StoredForm::kShape));
  return values;
}

/// The files that hold the cells: the source itself, or the chunks of a store.
std::vector<fs::path> files_with_cells(const std::string& path) {
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator{path + "/v/c"}) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

/// "v", as the format itself hands it to the layers above, after a trip through the index cache's form.
Source source_at(const std::string& location) {
  Reporter quiet{Hooks{}};
  const auto file = find_source(Location::of(location), quiet);
  const auto container = open_container(*file);
  const Array& array = *std::find_if(container->arrays().begin(), container->arrays().end(),
                                     [](const Array& one) { return variable_name(one) == "v"; });
  auto layout = std::make_shared<Layout>(array.layout);
  layout->scheme = load_scheme(layout->scheme->save());
  layout->time_axis = 0;
  layout->y_axis = 1;
  layout->x_axis = 2;
  if (layout->chunk.empty()) cut_into_bands(*layout);
  return {.file = file, .layout = layout, .offset = array.offset, .maps = array.maps};
}

std::vector<std::byte> whole_chunk(ChunkReader& reader, const Source& source, const Position& chunk) {
  Scratch scratch{Buffer{Scratch::bytes_for(*source.layout)}};
  std::vector<std::byte> cells(source.layout->chunk_bytes());
  const Part whole{0, cells};
  ReadCounters unused;
  reader.read(source, chunk, {&whole, 1}, &scratch, unused);
  return cells;
}

TEST_P(Conformance, GivesItsValuesByNameAndByGlobAndAgainFromTheIndexCache) {
  form().write("data");
  age("data");
  const std::string location = medium().publish("data");
  const std::string ending = location.starts_with("http") ? "{t,x}a" : "{t,x}?";  // A web server cannot list.
  for (const std::string& files : {location, location, location.substr(0, location.size() - 2) + ending}) {
    EXPECT_TRUE(close(values_of(reader(files)), stored_values())) << files;
  }
  const FilesReport report = inspect(parse_job(fmt::format("[field.data]\nfiles = '{}'", location)), hooks());
  EXPECT_EQ(report.fields[0].variables[0].storage[0].read_path, form().read_path);
}

TEST_P(Conformance, GivesEachPatchUnderAFullShuffle) {
  form().write("data");
  const auto batches =
      epoch_of(open(fmt::format("batch = 1\npatch = [5, 7]\nthreads = 3\n[field.data]\nfiles = "
                                "'{}'\n[split.train]\nper_step = 3\nshuffle = 'full'",
                                medium().publish("data"))));
  ASSERT_EQ(std::ssize(batches), 3 * StoredForm::kShape[0]);
  for (const Copy& batch : batches) {
    const Key& key = batch.samples[0].key;
    Numbers expected;
    for (Index row = key.row; row < key.row + 5; ++row) {
      const Index first = (key.step * StoredForm::kShape[1] + row) * StoredForm::kShape[2] + key.column;
      expected.insert(expected.end(), stored_values().begin() + first, stored_values().begin() + first + 7);
    }
    EXPECT_TRUE(close(batch.fields[0].values, expected));
  }
}

TEST_P(Conformance, GivesTheSameChunksToManyThreadsAndAnyPartsOfThem) {
  form().write("data");
  const Source source = source_at(medium().publish("data"));
  const Layout& layout = *source.layout;
  ChunkReader alone{kMiB};
  ChunkReader shared{kMiB};
  const auto compare_all = [&] {
    for (Index number = 0; number < layout.chunk_count(); ++number) {
      const Position chunk = layout.chunk_position(number);
      EXPECT_EQ(whole_chunk(shared, source, chunk), whole_chunk(alone, source, chunk));
    }
  };
  { const std::array threads{std::jthread{compare_all}, std::jthread{compare_all}, std::jthread{compare_all}}; }
  if (!accepts_parts(layout)) return;
  const std::vector<std::byte> whole = whole_chunk(alone, source, {});
  const Index cell = size_bytes(layout.type);
  std::vector<std::byte> first(5 * cell);
  std::vector<std::byte> second(4 * cell);
  const std::array parts{Part{2 * cell, first}, Part{6 * cell, second}};
  Scratch scratch{Buffer{Scratch::bytes_for(layout)}};
  ReadCounters unused;
  alone.read(source, {}, parts, &scratch, unused);
  for (const Part& part : parts) EXPECT_TRUE(std::equal(part.out.begin(), part.out.end(), whole.begin() + part.offset));
}

TEST_P(Conformance, KeepsItsEditionUntilItsCellsAreWrittenAgain) {
  form().write("data");
  const auto edition = [&] {
    const Source source = source_at(medium().publish("data"));
    return ChunkReader{kMiB}.edition(source, {});
  };
  const Index before = edition();
  EXPECT_EQ(edition(), before);
  for (const fs::path& file : files_with_cells("data")) {
    write_text(file, read_text(file) + (fs::is_directory("data") ? "" : " "));
    age(file);
  }
  EXPECT_NE(edition(), before);
}

TEST_P(Conformance, NeverGivesValuesForWhatWasCutOrDeleted) {
  for (const std::string name : {"cut", "deleted"}) {
    form().write(name);
    const Reader opened = reader(medium().publish(name));
    if (name == "deleted") {
      fs::remove_all(fs::is_directory(name) ? name + "/v" : name);
    } else {
      for (const fs::path& file : files_with_cells(name)) fs::resize_file(file, fs::file_size(file) / 2);
    }
    medium().publish(name);
    EXPECT_TRUE(refuses([&] { values_of(opened); }, {name}));
  }
}

class DiskMedium final : public Medium {
 public:
  std::string publish(const std::string& path) override { return path; }
};

/// Any read that went round the storage interface would fail on its URLs.
class UrlMedium final : public Medium {
 public:
  std::string publish(const std::string& path) override { return WatchedStorage::url(path); }

 private:
  WatchedStorage storage_;
};

template <class Kind>
std::unique_ptr<Medium> make_medium() {
  return std::make_unique<Kind>();
}

INSTANTIATE_TEST_SUITE_P(Local, Conformance,
                         testing::Combine(testing::ValuesIn(stored_forms()),
                                          testing::Values(MediumKind{"disk", make_medium<DiskMedium>},
                                                          MediumKind{"url", make_medium<UrlMedium>})),
                         Conformance::name_of);

using StorageFaults = Test;

TEST_F(StorageFaults, AFailedReadReachesTheCallerAndTheNextTryIsRight) {
  WatchedStorage storage;
  for (const StoredForm& form : stored_forms()) {
    form.write(form.name);
    const Source source = source_at(WatchedStorage::url(form.name));
    ChunkReader sound{kMiB};
    const Index reads_before = storage.reads;
    const std::vector<std::byte> expected = whole_chunk(sound, source, {});
    const Index reads = storage.reads - reads_before;
    ASSERT_GT(reads, 0) << form.name;
    for (Index failing = 0; failing < reads; ++failing) {
      ChunkReader reader{kMiB};
      Index count = 0;
      storage.before_read = [&](const Location& /*location*/, Range /*bytes*/) {
        if (count++ == failing) throw Error{ErrorCode::io, "the cable is out"};
      };
      EXPECT_TRUE(refuses([&] { whole_chunk(reader, source, {}); }, {"the cable is out"}))
          << form.name << " " << failing;
      EXPECT_EQ(whole_chunk(reader, source, {}), expected) << form.name << " " << failing;
      storage.before_read = nullptr;
    }
  }
}

}  // namespace

}  // namespace gridstream::test
