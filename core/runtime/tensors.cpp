// The members of Runtime that move, quantize and dispatch tensors.
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "hoist/runtime.hpp"
#include "memory/stream_order.hpp"
#include "ops/coding.hpp"
#include "ops/operands.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

/// For two tensors of one size.
Operation copy_bytes(const Runtime& runtime, const Tensor& from, const Tensor& to,
                     OperationOptions options) {
  const bool from_device = ops::device_of(from) != nullptr;
  const bool to_device = ops::device_of(to) != nullptr;
  if (from_device && to_device) return runtime.copy(from.buffer(), to.buffer(), options);
  if (from_device) return runtime.copy(from.buffer(), to.host(), options);
  if (to_device) return runtime.copy(from.host(), to.buffer(), options);
  options.reads.emplace_back(from.host());
  options.writes.emplace_back(to.host());
  return runtime.submit(
      [from, to] {
        if (to.bytes() > 0) std::memmove(to.host().data(), from.host().data(), to.bytes());
      },
      options);
}

/// A copy of a tensor in the memory that `allocate(bytes)` gives.
Tensor copy_into(const Runtime& runtime, const Tensor& from, const auto& allocate) {
  const Tensor stored = from.is_transposed() ? from.transposed() : from;
  const Tensor to(stored.dtype(), stored.shape(), allocate(stored.bytes()));
  runtime.copy(stored, to).wait();
  return from.is_transposed() ? to.transposed() : to;
}

QuantizedTensor copy_into(const Runtime& runtime, const QuantizedTensor& from,
                          const auto& allocate) {
  NamedTensors parts = from.parts();
  for (auto& [name, part] : parts) part = copy_into(runtime, part, allocate);
  return from.with_parts(std::move(parts));
}

/// Checks that a tensor is on the stream's device, and holds the stream back until it may use it.
void admit(std::string_view operation, const Operand& operand, backend::Stream& stream) {
  const backend::Device& device = stream.device();
  if (!ops::lies_on(operand, &device)) {
    const std::string place = ops::place_of(operand);
    fail(ErrorCode::invalid_argument, "{}: cannot run {} on {}, which is on {}; move it here first",
         device.id(), operation, ops::describe(operand),
         place == device.id() ? "another runtime's device" : place);
  }
  for (const Tensor& part : ops::parts_of(operand)) memory::prepare_for(part.buffer(), stream);
}

}  // namespace

LayoutRegistry Runtime::layouts() const {
  const std::lock_guard lock(parts_->layouts_mutex);
  return parts_->layouts;
}

void Runtime::add_layout(std::shared_ptr<const Layout> layout) const {
  const std::lock_guard lock(parts_->layouts_mutex);
  parts_->layouts.add(std::move(layout));
}

Operation Runtime::copy(const Tensor& from, const Tensor& to,
                        const OperationOptions& options) const {
  ops::check_twins(from, to);
  return copy_bytes(*this, from, to, options);
}

Operation Runtime::copy(const QuantizedTensor& from, const QuantizedTensor& to,
                        const OperationOptions& options) const {
  ops::check_twins(from, to);
  std::vector<Operation> copies;
  for (const auto& [name, part] : from.parts()) {
    copies.push_back(copy_bytes(*this, part, to.part(name), options));
  }
  return barrier(copies);
}

Tensor Runtime::clone(const Tensor& tensor, const Device& device) const {
  return copy_into(*this, tensor, [&](std::uint64_t bytes) { return device.allocate(bytes); });
}

QuantizedTensor Runtime::clone(const QuantizedTensor& tensor, const Device& device) const {
  return copy_into(*this, tensor, [&](std::uint64_t bytes) { return device.allocate(bytes); });
}

Tensor Runtime::move(const Tensor& tensor, const Device& device) const {
  return ops::lies_on(tensor, parts_->open(device).device.get()) ? tensor : clone(tensor, device);
}

QuantizedTensor Runtime::move(const QuantizedTensor& tensor, const Device& device) const {
  return ops::lies_on(tensor, parts_->open(device).device.get()) ? tensor : clone(tensor, device);
}

Tensor Runtime::pin(const Tensor& tensor, const Device& device) const {
  return copy_into(*this, tensor, [&](std::uint64_t bytes) { return device.allocate_host(bytes); });
}

QuantizedTensor Runtime::pin(const QuantizedTensor& tensor, const Device& device) const {
  return copy_into(*this, tensor, [&](std::uint64_t bytes) { return device.allocate_host(bytes); });
}

QuantizedTensor Runtime::quantize(const Tensor& tensor, std::string_view layout,
                                  const Device& device) const {
  std::shared_ptr<const Layout> coder = layouts().at(layout);
  if (!is_castable(tensor.dtype())) {
    fail(ErrorCode::unsupported, "cannot quantize {}: it is not f32, f16, bf16 or fp8",
         ops::describe(tensor));
  }
  return clone(ops::quantize(pin(tensor, device), std::move(coder), device, parts_->coding),
               device);
}

Tensor Runtime::decode(const Stream& stream, const QuantizedTensor& tensor,
                       const Buffer& into) const {
  const Device device = parts_->device_of(stream);
  backend::Stream& queue = *Access::stream(stream);
  admit("decode", tensor, queue);
  const Shape& shape = tensor.form().shape;
  const Tensor to(
      tensor.dtype(), shape,
      into.bytes() > 0 ? into : device.allocate(bytes_of(tensor.dtype(), shape), stream));
  admit("decode", to, queue);
  if (to.bytes() > 0 && !ops::queue_decoding(queue, ops::borrow(tensor, queue),
                                             ops::borrow(to, queue).buffer(), parts_->coding)) {
    stream.synchronize();
    const QuantizedTensor packed = pin(tensor, device);
    const HostBuffer values = device.allocate_host(to.bytes());
    packed.layout()->decode(ops::range_of(packed), values.span().data(), to.dtype(),
                            parts_->coding);
    copy(values.span(), to.buffer()).wait();
  }
  return tensor.is_transposed() ? to.transposed() : to;
}

void Runtime::add_handler(HandlerKey key, Handler handler) const {
  parts_->dispatcher.add(std::move(key), std::move(handler));
}

void Runtime::dispatch(const Stream& stream, std::string_view operation,
                       const std::vector<Operand>& inputs, const Tensor& output) const {
  const Device device = parts_->device_of(stream);
  backend::Stream& queue = *Access::stream(stream);
  std::vector<std::shared_ptr<const void>> holds;
  const auto take = [&](const Operand& operand) {
    admit(operation, operand, queue);
    for (const Tensor& part : ops::parts_of(operand)) {
      if (auto hold = memory::hold_for(part.buffer(), queue)) holds.push_back(std::move(hold));
    }
  };
  for (const Operand& input : inputs) take(input);
  take(output);
  parts_->dispatcher.dispatch(operation, {device, stream, inputs, output},
                              [&](const QuantizedTensor& input) { return decode(stream, input); });
  if (!holds.empty()) queue.retain(std::move(holds));
}

std::vector<Fallback> Runtime::fallbacks() const { return parts_->dispatcher.fallbacks(); }

}  // namespace hoist
