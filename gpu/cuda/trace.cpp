#include <nvtx3/nvToolsExt.h>

#include "gpu/device.hpp"

namespace gridstream {

TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }
TraceRange::~TraceRange() { nvtxRangePop(); }

}  // namespace gridstream
