#pragma once

#include <cuda_runtime_api.h>

#include "gpu/format.hpp"

namespace gridstream {

/// Queues the conversion of one field. All of `buffers` is device memory.
cudaError_t launch_convert(const FieldBuffers& buffers, cudaStream_t stream);

}  // namespace gridstream
