#pragma once

#include "tests/support/loading.hpp"

namespace gridstream::test {

/// Writes a packed series, and returns a job of `batches` small batches over it, on "cuda".
Job small_gpu_job(Index batches);

/// The cells of an epoch's first field, from the CPU.
std::string cells_on_cpu(Job job);

enum class Consumer {
  slow,           ///< Queues its reads behind a delay, and waits for them only after the loader is gone.
  second_stream,  ///< The same, on a stream that it declares with use_on.
  any_stream,     ///< The same, on a stream that it cannot name, as JAX does.
  per_thread,     ///< The same, on cudaStreamPerThread, and another thread drops the batches.
  prompt,         ///< Waits for each read at once.
};

/// The same as a training step sees them on a stream of its own. It drops each batch as soon as its read is queued.
std::string cells_seen_by(Consumer consumer, const Job& job);

}  // namespace gridstream::test
