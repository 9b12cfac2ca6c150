// Two limits on any loader of these files, in samples of the benchmark's workload a second, on all cores:
//
//   decode  reading and decoding each chunk, as if every byte were used exactly once
//   copy    cutting patches out of decoded maps in memory with memcpy, and doing nothing else
//
//   gridstream_limits FILES SECONDS

#include <fmt/format.h>

#include <cstring>
#include <thread>

#include "core/values/random.hpp"
#include "loader/fields/opened_job.hpp"
#include "loader/hold/engine.hpp"

namespace gridstream {
namespace {

constexpr Index kPatch = 128;
constexpr Index kPlanes = 8;

/// Runs `work` on each thread until it has returned what it did in that time.
template <class Work>
double rate(Index threads, double seconds, Work work) {
  std::atomic<Index> done = 0;
  const Stopwatch clock;
  {
    std::vector<std::jthread> running;
    for (Index i = 0; i < threads; ++i)
      running.emplace_back([&, i] { done += work(Seed{0} / i, [&] { return clock.seconds() < seconds; }); });
  }
  return static_cast<double>(done) / clock.seconds();
}

double decoded_cells_per_second(const OpenedJob& opened, double seconds) {
  ChunkReader reader{16 * kMiB};
  const auto& variables = opened.fields()[0].series.variables;
  return rate(threads_for(opened.job()), seconds, [&](Seed seed, auto in_time) {
    const Layout& layout = variables[0].description->layout;
    Scratch scratch{Buffer{Scratch::bytes_for(layout)}};
    const Buffer cells{layout.chunk_bytes()};
    const Part whole{0, cells.span()};
    ReadCounters counters;
    for (; in_time(); seed = seed / 0) {
      const auto& segments = variables[seed.below(std::ssize(variables))].segments;
      const Source& source = segments[(seed / 1).below(std::ssize(segments))].source;
      Position chunk{};
      for (int axis = 0; axis < layout.rank(); ++axis)
        chunk[axis] = (seed / (2 + axis)).below(ceil_div(source.layout->shape[axis], layout.chunk[axis]));
      reader.read(source, chunk, {&whole, 1}, &scratch, counters);
    }
    return counters.decoded_bytes / size_bytes(layout.type);
  });
}

double copied_planes_per_second(const OpenedJob& opened, double seconds) {
  constexpr Index kMaps = 48;
  constexpr Index kPlanesInBatch = 16 * kPlanes;
  const Index rows = opened.fields()[0].series.grid->y.size();
  const Index columns = opened.fields()[0].series.grid->x.size();
  const Buffer maps{kMaps * rows * columns * 4};
  std::memset(maps.data(), 1, maps.size_bytes());
  return rate(threads_for(opened.job()), seconds, [&](Seed seed, auto in_time) {
    const Buffer batch{kPlanesInBatch * kPatch * kPatch * 4};
    Index planes = 0;
    for (; in_time(); ++planes, seed = seed / 0) {
      const Index first = (seed.below(kMaps) * rows + (seed / 1).below(rows - kPatch + 1)) * columns +
                          (seed / 2).below(columns - kPatch + 1);
      for (Index row = 0; row < kPatch; ++row)
        std::memcpy(batch.data() + (planes % kPlanesInBatch * kPatch + row) * kPatch * 4,
                    maps.data() + (first + row * columns) * 4, kPatch * 4);
    }
    return planes;
  });
}

}  // namespace
}  // namespace gridstream

int main(int argc, char** argv) {
  using namespace gridstream;
  try {
    if (argc != 3) throw std::invalid_argument{"Usage: gridstream_limits FILES SECONDS"};
    Reporter reporter{{}};
    const OpenedJob opened{{.fields = {{.files = {argv[1]}}}}, reporter};
    const double seconds = std::stod(argv[2]);
    fmt::print("{{\"decode\": {}, \"copy\": {}}}\n",
               decoded_cells_per_second(opened, seconds) / (kPlanes * kPatch * kPatch),
               copied_planes_per_second(opened, seconds) / kPlanes);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
