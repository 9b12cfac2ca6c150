// Takes the place of cuda/ in a build without the CUDA toolkit.

#include "core/fail.hpp"
#include "gpu/device.hpp"

namespace gridstream {

std::string cuda_obstacle(int /*number*/) {
  return "this build has no CUDA support; install the CUDA toolkit and build again with -DGRIDSTREAM_CUDA=ON";
}

int default_gpu() { return 0; }

std::unique_ptr<Device> make_cuda_device(int number, std::span<const FieldFormat> /*formats*/, Index /*slots*/) {
  fail(ErrorCode::device, "cuda:{}: {}", number, cuda_obstacle(number));
}

TraceRange::TraceRange(const char* /*name*/) {}
TraceRange::~TraceRange() = default;

}  // namespace gridstream
