#include "gpu/cuda/kernel.hpp"
#include "gpu/cuda/launch.hpp"

namespace gridstream {
namespace {

using kernel::Variant;

/// A third would leave too few registers for the powers of a quad, on some generations.
constexpr int kLeastBlocksPerMultiprocessor = 2;

template <Variant kVariant>
__global__ void __launch_bounds__(kernel::kThreadsPerBlock, kLeastBlocksPerMultiprocessor)
    convert(const __grid_constant__ FieldBuffers buffers) {
  kernel::convert<kVariant>(buffers, {{gridDim.x, gridDim.y}, blockIdx.x, blockIdx.y, threadIdx.x});
}

}  // namespace

cudaError_t launch_convert(const FieldBuffers& buffers, cudaStream_t stream) {
  const kernel::Geometry geometry = kernel::geometry_for(buffers.format);
  FieldBuffers argument = buffers;
  void* arguments[] = {&argument};
  const Variant variant = kernel::variant_for(buffers.format);
  auto* function = convert<Variant::by_cell>;
  if (variant == Variant::wide) function = convert<Variant::wide>;
  if (variant == Variant::subtracting) function = convert<Variant::subtracting>;
  if (variant == Variant::interpolating) function = convert<Variant::interpolating>;
  // Unlike <<< >>> with cudaGetLastError, this returns its own result and not some earlier call's. The cast chooses the
  // C function: early versions of CUDA 12 have no overload for a pointer to a function.
  return cudaLaunchKernel(reinterpret_cast<const void*>(function), dim3{geometry.blocks_x, geometry.blocks_y},
                          dim3{kernel::kThreadsPerBlock}, arguments, 0, stream);
}

}  // namespace gridstream
