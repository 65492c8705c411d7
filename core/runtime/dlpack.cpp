#include "hoist/dlpack.hpp"

#include <array>
#include <utility>

#include "hoist/hoist.h"

namespace hoist {
namespace {

// The values of DLDeviceType that hoist.h does not name.
constexpr std::int32_t dl_other = 12;
constexpr std::int32_t dl_webgpu = 15;

/// By the kind of a device's streams. An XPU's pointers belong to a context of Hoist's own, so they
/// are no use to a oneAPI consumer.
constexpr std::array<std::pair<NativeKind, std::int32_t>, 4> device_types{{
    {NativeKind::cuda_stream, HOISTRT_DL_CUDA},
    {NativeKind::hip_stream, HOISTRT_DL_ROCM},
    {NativeKind::cl_queue, HOISTRT_DL_OPENCL},
    {NativeKind::wgpu_queue, dl_webgpu},
}};

/// DLDataTypeCode for each dtype that has one.
constexpr std::array<std::pair<DType, std::uint8_t>, 22> type_codes{{
    {DType::i8, HOISTRT_DL_INT},
    {DType::i16, HOISTRT_DL_INT},
    {DType::i32, HOISTRT_DL_INT},
    {DType::i64, HOISTRT_DL_INT},
    {DType::u8, HOISTRT_DL_UINT},
    {DType::u16, HOISTRT_DL_UINT},
    {DType::u32, HOISTRT_DL_UINT},
    {DType::u64, HOISTRT_DL_UINT},
    {DType::f16, HOISTRT_DL_FLOAT},
    {DType::f32, HOISTRT_DL_FLOAT},
    {DType::f64, HOISTRT_DL_FLOAT},
    {DType::bf16, HOISTRT_DL_BFLOAT},
    {DType::c64, 5},
    {DType::boolean, 6},
    {DType::f8_e4m3fn, 10},
    {DType::f8_e4m3fnuz, 11},
    {DType::f8_e5m2, 12},
    {DType::f8_e5m2fnuz, 13},
    {DType::f8_e8m0, 14},
    {DType::f6_e2m3, 15},
    {DType::f6_e3m2, 16},
    {DType::f4, 17},
}};

}  // namespace

std::optional<std::uint8_t> dlpack_code_of(DType dtype) noexcept {
  for (const auto& [known, code] : type_codes) {
    if (known == dtype) return code;
  }
  return std::nullopt;
}

std::optional<DType> dtype_of_dlpack(std::uint8_t code, unsigned bits) noexcept {
  for (const auto& [dtype, known] : type_codes) {
    if (known == code && bits_of(dtype) == bits) return dtype;
  }
  return std::nullopt;
}

DLPackDevice dlpack_device_of(const Device& device) {
  if (device.info().host_addressable) return {};
  const auto id = static_cast<std::int32_t>(device.info().index);
  const NativeKind streams = device.stream().native().kind;
  for (const auto& [kind, type] : device_types) {
    if (kind == streams) return {type, id};
  }
  return {dl_other, id};
}

}  // namespace hoist
