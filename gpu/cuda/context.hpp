#pragma once

// The two calls of CUDA's driver that its runtime lacks. The runtime can select a GPU for a thread, but cannot tell
// that a thread has none, nor return it to that state. Call these only after the runtime has found a GPU.

namespace gridstream::cuda {

/// Of the calling thread, whichever library made it current. Null if it has none.
void* current_context();

/// Null leaves the thread with none.
void set_current_context(void* context) noexcept;

}  // namespace gridstream::cuda
