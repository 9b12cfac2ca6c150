#pragma once

// Fields as LibTorch tensors, without a copy. Only a program that includes this needs LibTorch.

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <gridstream/batch.hpp>
#include <gridstream/error.hpp>

namespace gridstream {
namespace detail {

inline at::Tensor borrow(const Batch& batch, const Tensor& field, void* data, at::ScalarType type) {
  const at::Device device =
      field.device < 0 ? at::Device{at::kCPU} : at::Device{at::kCUDA, static_cast<at::DeviceIndex>(field.device)};
  return at::from_blob(
      data, {field.shape.data(), field.shape.size()}, [batch](void* /*the batch owns it*/) {},
      at::TensorOptions{type}.device(device));
}

}  // namespace detail

/// The tensor, and each view of it, keeps the batch's slot. On a GPU it is ready for StreamOptions::cuda_stream, by
/// default the one that LibTorch starts on; declare any other with Batch::use_on.
inline at::Tensor to_torch(const Batch& batch, std::string_view field) {
  const Tensor& tensor = batch[field];
  const at::ScalarType half = tensor.dtype == DType::float16 ? at::kHalf : at::kBFloat16;
  return detail::borrow(batch, tensor, tensor.data, tensor.dtype == DType::float32 ? at::kFloat : half);
}

/// Its mask, as booleans.
inline at::Tensor mask_to_torch(const Batch& batch, std::string_view field) {
  const Tensor& tensor = batch[field];
  if (tensor.mask == nullptr)
    throw Error{ErrorCode::misuse, "field '" + std::string{field} + "' has no mask; set mask = true"};
  return detail::borrow(batch, tensor, tensor.mask, at::kBool);
}

}  // namespace gridstream
