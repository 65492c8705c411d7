// Operations on tensors, found by name, layout and backend. See Runtime::dispatch.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "hoist/device.hpp"
#include "hoist/export.hpp"
#include "hoist/layout.hpp"
#include "hoist/stream.hpp"
#include "hoist/tensor.hpp"

namespace hoist {

using Operand = std::variant<Tensor, QuantizedTensor>;

/// One use of an operation. Its tensors are all on the device.
struct Call {
  Device device;
  Stream stream;
  std::vector<Operand> inputs;
  Tensor output;
};

/// Queues the work on the call's stream and returns true, or returns false to pass the call on. It
/// runs on the thread that dispatches, and may dispatch in turn.
using Handler = std::function<bool(const Call&)>;

/// What a handler is for.
struct HandlerKey {
  std::string operation;
  std::string layout;  ///< a layout, a parent of layouts, or `plain_layout`
  std::string backend;

  bool operator==(const HandlerKey&) const = default;
};

/// The layout of a call without a quantized input.
inline constexpr const char* plain_layout = "plain";

/// How often inputs of a layout were decoded whole, because no handler took them as they were.
struct Fallback {
  HandlerKey key;
  std::uint64_t count = 0;
  std::uint64_t decoded_bytes = 0;
};

/// The "linear" of the cpu backend, which serves any device that runs host functions on its memory:
///
///     output[..., N] = input[..., K] × weight[N, K]ᵀ + bias[N]
///
/// The inputs come in that order, the bias is optional, and the sums are in f32. A weight of any
/// layout is decoded a tile at a time. Plain tensors are of any type that `cast` takes.
HOIST_API Handler host_linear(const CodingOptions& options = {});

}  // namespace hoist
