// Streams for a long time under a hard limit on memory, opening and dropping streams and datasets all the while, and
// fails unless resident memory, threads and open files stay flat.
//
//   gridstream_soak FILES SECONDS BUDGET_MIB

#include <fmt/format.h>
#include <sys/resource.h>

#include <fstream>

#include "core/threads/stopwatch.hpp"
#include "core/values/random.hpp"
#include "gridstream/gridstream.hpp"

namespace gridstream {
namespace {

/// What the budget's promise allows the program itself.
constexpr Index kProgramBytes = 64 * kMiB;

struct Usage {
  Index resident_kib = 0, threads = 0, files = 0;

  void raise_to(const Usage& other) {
    *this = {std::max(resident_kib, other.resident_kib), std::max(threads, other.threads),
             std::max(files, other.files)};
  }
};

Index status_number(std::string_view key) {
  std::ifstream status{"/proc/self/status"};
  Index number = 0;
  for (std::string word; status >> word;) {
    if (word == key) status >> number;
  }
  return number;
}

Usage usage_now() {
  const Index files = std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
  return {status_number("VmRSS:"), status_number("Threads:"), files};
}

/// The limit counts the stacks of threads in full, though they stay untouched, so those are made small.
void limit_memory(Index budget_bytes) {
  constexpr Index kStackBytes = 256 * kKiB;
  constexpr Index kMostThreads = 256;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kStackBytes);
  ::pthread_setattr_default_np(&attributes);
  const auto bytes = static_cast<rlim_t>(budget_bytes + kProgramBytes + kMostThreads * kStackBytes);
  const rlimit limit{bytes, bytes};
  if (::setrlimit(RLIMIT_DATA, &limit) != 0) throw std::runtime_error{"cannot limit memory"};
}

/// Takes part of an epoch from one stream, resumes it in another, and drops both with a batch still in hand.
Index churn(const Dataset& data, Seed seed) {
  std::optional<Batch> held;
  std::string state;
  Index samples = 0;
  for (Index segment = 0; segment < 2; ++segment) {
    Stream stream = data.stream({}, {.rank = segment, .world = 2});
    stream.epoch(seed.below(1000));
    if (segment > 0) stream.restore(state);
    held.reset();
    for (Index left = 1 + (seed / segment).below(40); left > 0 && (held = stream.next()); --left)
      samples += std::ssize(held->samples());
    state = stream.state();
    if (segment == 0) held.reset();
  }
  return samples;
}

bool soak(const std::string& files, double seconds, Index budget_bytes) {
  limit_memory(budget_bytes);
  const Job job{.batch = 4,
                .device = "cpu",
                .threads = 2,
                .memory = {budget_bytes / 2},
                .fields = {{.files = {files}, .times = {Index{0}, Index{1}}, .transform = {Normalise{}}}}};
  const Dataset lasting{job};
  std::array<Usage, 4> peaks;  // Of each quarter of the run.
  Index samples = 0;
  Index cycles = 0;
  const Stopwatch clock;
  for (Index quarter = 0; quarter < 4; ++quarter) {
    do {
      samples += churn(lasting, Seed{1} / cycles);
      if (cycles++ % 3 == 0) samples += churn(Dataset{job}, Seed{2} / cycles);
      peaks[quarter].raise_to(usage_now());
    } while (clock.seconds() < seconds * ratio(quarter + 1, 4));
    fmt::print("after {:.0f} s and {} samples: at most {:.1f} MiB, {} threads, {} open files\n", clock.seconds(),
               samples, ratio(peaks[quarter].resident_kib, kKiB), peaks[quarter].threads, peaks[quarter].files);
    std::fflush(stdout);
  }
  peaks[1].raise_to(peaks[0]);
  const Index peak_bytes = status_number("VmHWM:") * kKiB;
  const bool flat = peaks[3].resident_kib <= peaks[1].resident_kib + 4 * kKiB && peaks[3].threads <= peaks[1].threads &&
                    peaks[3].files <= peaks[1].files && peak_bytes <= budget_bytes + kProgramBytes;
  fmt::print("{} through {} streams, with a peak of {} MiB for budgets of {} MiB\n", flat ? "stayed flat" : "GREW",
             2 * (cycles + ceil_div(cycles, 3)), peak_bytes / kMiB, budget_bytes / kMiB);
  return flat;
}

}  // namespace
}  // namespace gridstream

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw std::invalid_argument{"Usage: gridstream_soak FILES SECONDS BUDGET_MIB"};
    return gridstream::soak(argv[1], std::stod(argv[2]), std::stoll(argv[3]) * gridstream::kMiB) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
