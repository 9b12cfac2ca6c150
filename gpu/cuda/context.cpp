#include "gpu/cuda/context.hpp"

#include <cuda.h>
#include <dlfcn.h>

namespace gridstream::cuda {
namespace {

/// From the driver that the runtime has loaded, and null without one. Linking to it would keep the library from
/// starting on a machine that has none.
template <class Function>
Function* driver_function(const char* name) {
  void* driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return driver != nullptr ? reinterpret_cast<Function*>(::dlsym(driver, name)) : nullptr;
}

}  // namespace

void* current_context() {
  static auto* const get = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  CUcontext context = nullptr;
  return get != nullptr && get(&context) == CUDA_SUCCESS ? context : nullptr;
}

void set_current_context(void* context) noexcept {
  static auto* const set = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  if (set != nullptr) set(static_cast<CUcontext>(context));
}

}  // namespace gridstream::cuda
