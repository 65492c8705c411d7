// DLPack's numbers for Hoist's dtypes and devices. It needs no dlpack.h.
#pragma once

#include <cstdint>
#include <optional>

#include "hoist/device.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"

namespace hoist {

/// The DLDataTypeCode, which goes with `bits_of` and one lane. Empty for GGUF's block types.
HOIST_API std::optional<std::uint8_t> dlpack_code_of(DType dtype) noexcept;
/// The reverse. Empty unless Hoist has such a dtype.
HOIST_API std::optional<DType> dtype_of_dlpack(std::uint8_t code, unsigned bits) noexcept;

/// A DLDevice; by default, the host.
struct DLPackDevice {
  std::int32_t type = 1;
  std::int32_t id = 0;
};

/// kDLCPU if the host can address its memory, and kDLExtDev if no other library can.
HOIST_API DLPackDevice dlpack_device_of(const Device& device);

}  // namespace hoist
