#include "bindings/python/dlpack.hpp"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <tuple>
#include <type_traits>
#include <vector>

namespace gridstream::python {
namespace {

template <class Managed>
constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;

template <class Managed>
constexpr const char* kCapsuleName = kIsVersioned<Managed> ? "dltensor_versioned" : "dltensor";

DLDataType type_of(const Tensor& tensor, Part part) {
  if (part == Part::mask) return {kDLBool, CHAR_BIT, 1};
  const auto bits = static_cast<std::uint8_t>(CHAR_BIT * size_bytes(tensor.dtype));
  if (tensor.dtype == DType::bfloat16) return {kDLBfloat, bits, 1};
  return {kDLFloat, bits, 1};
}

template <class Managed>
nanobind::object export_as(const Batch& batch, const Tensor& tensor, Part part) {
  struct Owner {
    Batch batch;
    std::vector<std::int64_t> shape;
    std::vector<std::int64_t> strides;
    Managed managed{};
  };
  auto owner = std::make_unique<Owner>(Owner{batch, {tensor.shape.begin(), tensor.shape.end()}});
  const auto rank = static_cast<std::int32_t>(tensor.shape.size());
  owner->strides.assign(rank, 1);
  for (int axis = rank - 1; axis > 0; --axis) owner->strides[axis - 1] = owner->strides[axis] * tensor.shape[axis];

  Managed& managed = owner->managed;
  managed.dl_tensor = {.data = part == Part::mask ? tensor.mask : tensor.data,
                       .device = {tensor.device < 0 ? kDLCPU : kDLCUDA, std::max(tensor.device, 0)},
                       .ndim = rank,
                       .dtype = type_of(tensor, part),
                       .shape = owner->shape.data(),
                       .strides = owner->strides.data()};
  managed.manager_ctx = owner.get();
  managed.deleter = [](Managed* self) { delete static_cast<Owner*>(self->manager_ctx); };
  if constexpr (kIsVersioned<Managed>) managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};

  // A consumer renames the capsule, and with that takes on the deleting.
  PyObject* capsule = PyCapsule_New(&managed, kCapsuleName<Managed>, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kCapsuleName<Managed>) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, kCapsuleName<Managed>));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nanobind::python_error{};
  std::ignore = owner.release();
  return nanobind::steal(capsule);
}

}  // namespace

nanobind::object to_capsule(const Batch& batch, const Tensor& tensor, Part part, int newest_major_version) {
  if (newest_major_version >= DLPACK_MAJOR_VERSION) return export_as<DLManagedTensorVersioned>(batch, tensor, part);
  return export_as<DLManagedTensor>(batch, tensor, part);
}

}  // namespace gridstream::python
