// hoist/dlpack.hpp in nanobind's types.
#include "dlpack.hpp"

namespace hoist::python {

std::optional<dlpack::dtype> dlpack_type_of(DType dtype) {
  const std::optional<std::uint8_t> code = dlpack_code_of(dtype);
  if (!code) return std::nullopt;
  return dlpack::dtype{*code, static_cast<std::uint8_t>(bits_of(dtype)), 1};
}

dlpack::device dlpack_device_of(const Whereabouts& where) {
  const DLPackDevice place =
      where.device ? hoist::dlpack_device_of(*where.device->device) : DLPackDevice{};
  return {place.type, place.id};
}

}  // namespace hoist::python
