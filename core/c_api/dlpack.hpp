// Between DLPack's tensors and Hoist's.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "hoist/dlpack.hpp"
#include "hoist/hoist.h"
#include "hoist/view.hpp"

namespace hoist::c_api {

/// The name of a dtype, for ever and with a NUL.
const char* c_name_of(DType dtype) noexcept;

/// A tensor that starts where its buffer does, and the storage for its shape and strides.
class Description {
 public:
  /// Without strides it is dense.
  Description(DType dtype, const Shape& shape, const Strides& strides = {});

  [[nodiscard]] hoistrt_tensor in(const Buffer& buffer, DLPackDevice where) const noexcept;

 private:
  std::uint8_t code_;
  std::uint8_t bits_;
  std::vector<std::int64_t> shape_;
  std::vector<std::int64_t> strides_;
};

/// Checks all that the host has said. `name` is for the messages.
TensorView view_of(const hoistrt_view& view, std::string_view name);

}  // namespace hoist::c_api
