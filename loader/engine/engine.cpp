#include "loader/engine/engine.hpp"

#include "core/launch.hpp"

namespace gridstream {

Engine::Engine(const MemoryPlan& memory, Index threads, Reporter& reporter)
    : threads_(threads), reporter_(reporter), pool_(memory.make_pool(threads)), workers_(threads) {}

void Engine::run(Index count, Index width, Work work) {
  workers_.run(count, width, work, [&](Index /*done*/) { reporter_.poll(); });
}

void Engine::run(std::string_view task, Index count, Index width, Work work) {
  Progress progress{reporter_, task, count};
  workers_.run(count, width, work, [&](Index done) { progress.update(done); });
}

Index threads_for(const Job& job) { return job.threads ? *job.threads : cores_for_this_rank(); }

}  // namespace gridstream
