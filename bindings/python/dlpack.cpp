#include "bindings/python/dlpack.hpp"

#include <array>

namespace gridstream::python {
namespace {

// The layouts of DLPack 1.0. Distributions' headers are still too old for its versioned tensors.

struct DlTensor {
  void* data;
  std::int32_t device_type, device_id;
  std::int32_t rank;
  std::uint8_t type_code, type_bits;
  std::uint16_t type_lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct LegacyTensor {
  static constexpr const char* kCapsuleName = "dltensor";

  DlTensor tensor;
  void* owner;
  void (*deleter)(LegacyTensor*);
};

struct VersionedTensor {
  static constexpr const char* kCapsuleName = "dltensor_versioned";

  std::uint32_t major = 1, minor = 0;
  void* owner;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  DlTensor tensor;
};

enum DeviceType : std::int32_t { kDlCpu = 1, kDlCuda = 2 };
enum TypeCode : std::uint8_t { kDlFloat = 2, kDlBfloat = 4, kDlBool = 6 };

template <class Managed>
nanobind::object export_as(const Batch& batch, const Tensor& tensor, bool mask) {
  struct Owner {
    Batch batch;
    std::array<std::int64_t, 5> strides{};
    Managed managed{};
  };
  auto owner = std::make_unique<Owner>(Owner{batch});
  const auto rank = static_cast<std::int32_t>(tensor.shape.size());
  for (std::int64_t axis = rank - 1, stride = 1; axis >= 0; stride *= tensor.shape[axis--])
    owner->strides[axis] = stride;
  const TypeCode number = tensor.dtype == DType::bfloat16 ? kDlBfloat : kDlFloat;
  owner->managed.tensor = {mask ? tensor.mask : tensor.data,
                           tensor.device < 0 ? kDlCpu : kDlCuda,
                           std::max(tensor.device, 0),
                           rank,
                           mask ? kDlBool : number,
                           static_cast<std::uint8_t>(mask ? 8 : 8 * size_bytes(tensor.dtype)),
                           1,
                           tensor.shape.data(),
                           owner->strides.data(),
                           0};
  owner->managed.owner = owner.get();
  owner->managed.deleter = [](Managed* self) { delete static_cast<Owner*>(self->owner); };

  // A consumer renames the capsule, and with that takes on the deleting.
  PyObject* capsule = PyCapsule_New(&owner->managed, Managed::kCapsuleName, [](PyObject* self) {
    if (PyCapsule_IsValid(self, Managed::kCapsuleName) == 0) return;
    auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::kCapsuleName));
    managed->deleter(managed);
  });
  if (capsule == nullptr) throw nanobind::python_error{};
  std::ignore = owner.release();
  return nanobind::steal(capsule);
}

}  // namespace

nanobind::object to_capsule(const Batch& batch, const Tensor& tensor, bool mask, bool versioned) {
  return versioned ? export_as<VersionedTensor>(batch, tensor, mask) : export_as<LegacyTensor>(batch, tensor, mask);
}

}  // namespace gridstream::python
