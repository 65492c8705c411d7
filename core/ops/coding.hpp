// Whole tensors to and from their packed form.
#pragma once

#include <memory>

#include "backend/stream.hpp"
#include "hoist/tensor.hpp"

namespace hoist::ops {

/// Queues the decoding of a tensor on the stream's device: by the plugin's own kernel, or else by a
/// host function. Returns false if the device has neither.
[[nodiscard]] bool queue_decoding(backend::Stream& stream, const QuantizedTensor& from,
                                  const Buffer& to, const CodingOptions& options);

/// Quantizes a tensor that the host can address into new memory of the host's, near `device`.
[[nodiscard]] QuantizedTensor quantize(const Tensor& from, std::shared_ptr<const Layout> layout,
                                       const Device& device, const CodingOptions& options);

}  // namespace hoist::ops
