#pragma once

// Fields as LibTorch tensors, without a copy. Only a program that includes this needs LibTorch.

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <gridstream/batch.hpp>
#include <gridstream/error.hpp>

namespace gridstream {

/// Which CUDA streams will use a tensor. LibTorch's record_stream does nothing for memory that is not its own.
enum class CudaStreams {
  any,       ///< Always safe: its slot is reused after a wait for the whole GPU.
  declared,  ///< Only StreamOptions::cuda_stream, by default LibTorch's first, and those given to Batch::use_on.
};

namespace detail {

inline at::Tensor borrow(const Batch& batch, const Tensor& field, void* data, at::ScalarType type,
                         CudaStreams streams) {
  if (streams == CudaStreams::any) batch.use_on_any_stream();
  const at::Device device =
      field.device < 0 ? at::Device{at::kCPU} : at::Device{at::kCUDA, static_cast<at::DeviceIndex>(field.device)};
  return at::from_blob(
      data, {field.shape.data(), field.shape.size()}, [batch](void* /*the batch owns it*/) {},
      at::TensorOptions{type}.device(device));
}

}  // namespace detail

/// The tensor, and each view of it, keeps the batch's slot.
inline at::Tensor to_torch(const Batch& batch, std::string_view field, CudaStreams streams = CudaStreams::any) {
  const Tensor& tensor = batch[field];
  const at::ScalarType half = tensor.dtype == DType::float16 ? at::kHalf : at::kBFloat16;
  return detail::borrow(batch, tensor, tensor.data, tensor.dtype == DType::float32 ? at::kFloat : half, streams);
}

/// Its mask, as booleans.
inline at::Tensor mask_to_torch(const Batch& batch, std::string_view field, CudaStreams streams = CudaStreams::any) {
  const Tensor& tensor = batch[field];
  if (tensor.mask == nullptr)
    throw Error{ErrorCode::misuse, "field '" + std::string{field} + "' has no mask; set mask = true"};
  return detail::borrow(batch, tensor, tensor.mask, at::kBool, streams);
}

}  // namespace gridstream
