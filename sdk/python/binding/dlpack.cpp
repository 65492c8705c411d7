// DLPack's names for Hoist's types and devices.
#include "dlpack.hpp"

#include <array>

namespace hoist::python {
namespace {

using Code = dlpack::dtype_code;

constexpr std::array<std::pair<DType, Code>, 22> type_codes{{
    {DType::f32, Code::Float},
    {DType::f16, Code::Float},
    {DType::f64, Code::Float},
    {DType::bf16, Code::Bfloat},
    {DType::boolean, Code::Bool},
    {DType::u8, Code::UInt},
    {DType::u16, Code::UInt},
    {DType::u32, Code::UInt},
    {DType::u64, Code::UInt},
    {DType::i8, Code::Int},
    {DType::i16, Code::Int},
    {DType::i32, Code::Int},
    {DType::i64, Code::Int},
    {DType::c64, Code::Complex},
    {DType::f8_e4m3fn, Code::Float8_E4M3FN},
    {DType::f8_e4m3fnuz, Code::Float8_E4M3FNUZ},
    {DType::f8_e5m2, Code::Float8_E5M2},
    {DType::f8_e5m2fnuz, Code::Float8_E5M2FNUZ},
    {DType::f8_e8m0, Code::Float8_E8M0FNU},
    {DType::f6_e2m3, Code::Float6_E2M3FN},
    {DType::f6_e3m2, Code::Float6_E3M2FN},
    {DType::f4, Code::Float4_E2M1FN},
}};

}  // namespace

std::optional<dlpack::dtype> dlpack_type_of(DType dtype) {
  for (const auto& [ours, code] : type_codes) {
    if (ours != dtype) continue;
    return dlpack::dtype{static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(bits_of(dtype)),
                         1};
  }
  return std::nullopt;
}

std::optional<DType> dtype_of(dlpack::dtype type) {
  for (const auto& [ours, code] : type_codes) {
    if (static_cast<std::uint8_t>(code) == type.code && bits_of(ours) == type.bits) return ours;
  }
  return std::nullopt;
}

// An XPU's pointers belong to a context of Hoist's own, so they are no use to a oneAPI consumer.
dlpack::device dlpack_device_of(const Whereabouts& where) {
  if (!where.device || where.device->info().host_addressable) return {dl_cpu, 0};
  const DeviceInfo& info = where.device->info();
  const auto index = static_cast<std::int32_t>(info.index);
  if (info.backend == "cuda") return {dl_cuda, index};
  if (info.backend == "rocm") return {dl_rocm, index};
  if (info.backend == "opencl") return {dl_opencl, index};
  if (info.backend == "webgpu") return {dl_webgpu, index};
  return {dl_other, index};
}

}  // namespace hoist::python
