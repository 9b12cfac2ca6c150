#include "loader/hold/engine.hpp"

#include "config/validate.hpp"
#include "core/threads/completion.hpp"
#include "core/threads/launch.hpp"

namespace gridstream {

Engine::Engine(const MemoryPlan& memory, Index threads, Reporter& reporter, const DiskPool::Settings& disk)
    : threads_(threads),
      reporter_(reporter),
      pieces_(std::make_unique<PieceCache>(memory, threads, [&reporter] { reporter.poll(); })),
      disk_pool_(disk.size_bytes > 0 ? std::make_unique<DiskPool>(disk, *pieces_, memory.disk_buffers) : nullptr),
      service_(pieces_->reader(), pool(), memory, threads) {}

void Engine::run(Index count, Index width, Work work, ReadWork::Announce announce) {
  run(count, width, work, std::move(announce), [&](Index /*done*/) { reporter_.poll(); });
}

void Engine::run(std::string_view task, Index count, Index width, Work work, ReadWork::Announce announce) {
  Progress progress{reporter_, task, count};
  run(count, width, work, std::move(announce), [&](Index done) { progress.update(done); });
}

void Engine::run(Index count, Index width, Work work, ReadWork::Announce announce, FunctionRef<void(Index)> poll) {
  if (announce) pool().note_other_work();
  run_items(count, width, work, std::move(announce), poll);
}

void Engine::run_beside_streams(Index count, Index width, Work work, ReadWork::Announce announce) {
  run_items(count, width, work, std::move(announce), [&](Index /*done*/) { reporter_.poll(); });
}

void Engine::run_items(Index count, Index width, Work work, ReadWork::Announce announce,
                       FunctionRef<void(Index)> poll) {
  Completion completion;
  std::atomic<Index> items_done = 0;
  std::stop_source stopper;
  const auto body = [&](Index item) {
    work(item);
    ++items_done;
  };
  service_.start({workers().next_turn(),
                  {0, count},
                  width,
                  std::move(announce),
                  body,
                  [&](std::exception_ptr error) { completion.finish(std::move(error)); },
                  stopper.get_token()});
  completion.wait([&] { poll(std::min<Index>(items_done, count - 1)); }, [&] { stopper.request_stop(); });
  poll(count);
}

DiskPool::Settings disk_pool_for(const Job& job) {
  if (job.disk.size_bytes == 0) return {};
  const std::filesystem::path folder = disk_pool_folder(job);
  if (folder.empty()) fail_at(job.origin, "disk", "has no folder, since HOME is not set; give disk.folder");
  return {folder, job.disk.size_bytes};
}

Index threads_for(const Job& job) { return job.threads ? *job.threads : cores_for_this_rank(); }

}  // namespace gridstream
