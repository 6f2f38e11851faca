// DLPack tensors as buffers.
#include <dlpack/dlpack.h>
#include <engine/check.h>
#include <weft/buffer.h>

#include <array>

namespace weft {
namespace {

/// kDLBool, which came with DLPack 0.8.
constexpr int kBoolCode = 6;

DType dtype_from(DLDataType type) {
  static constexpr std::array<int, 12> kCodes{kBoolCode, kDLUInt,   kDLInt,   kDLInt,   kDLInt,     kDLInt,
                                              kDLFloat,  kDLBfloat, kDLFloat, kDLFloat, kDLComplex, kDLComplex};
  for (std::size_t i = 0; i < kCodes.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (type.code == kCodes[i] && type.bits == 8 * size_of(dtype) && type.lanes == 1) return dtype;
  }
  fail("DLPack: Weft has no dtype with code {}, {} bits and {} lanes", type.code, type.bits, type.lanes);
}

Device device_from(const DLDevice& device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::cpu();
  if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged) return Device::cuda(device.device_id);
  fail("DLPack: device type {} is neither the CPU nor CUDA", static_cast<int>(device.device_type));
}

}  // namespace

ConstBuffer ConstBuffer::from_dlpack(const void* tensor) {
  if (tensor == nullptr) fail("DLPack: the tensor is null");
  const auto& source = *static_cast<const DLTensor*>(tensor);
  if (source.ndim < 0 || (source.ndim > 0 && source.shape == nullptr)) {
    fail("DLPack: a tensor of {} dims has no shape", source.ndim);
  }
  const auto list = [&](const std::int64_t* first) {
    return first == nullptr ? Shape{} : Shape(first, first + source.ndim);
  };
  const char* const data = source.data == nullptr ? nullptr : static_cast<char*>(source.data) + source.byte_offset;
  return {data, dtype_from(source.dtype), list(source.shape), list(source.strides), device_from(source.device)};
}

}  // namespace weft
