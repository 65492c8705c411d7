#include "ops/operands.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <variant>

#include "backend/memory.hpp"
#include "base/access.hpp"
#include "base/fail.hpp"
#include "memory/stream_order.hpp"

namespace hoist::ops {
namespace {

std::string list_parts(const QuantizedTensor& tensor) {
  std::string list;
  for (const auto& [name, part] : tensor.parts()) {
    list += fmt::format("{}{} ({})", list.empty() ? "" : ", ", name, describe(part));
  }
  return list;
}

[[noreturn]] void refuse_copy(const std::string& from, const std::string& to) {
  fail(ErrorCode::invalid_argument, "cannot copy {} into {}: a copy converts nothing", from, to);
}

}  // namespace

std::vector<Tensor> parts_of(const Operand& operand) {
  if (const auto* plain = std::get_if<Tensor>(&operand)) return {*plain};
  std::vector<Tensor> parts;
  for (const auto& [name, part] : std::get<QuantizedTensor>(operand).parts()) parts.push_back(part);
  return parts;
}

const backend::Device* device_of(const Tensor& tensor) {
  return tensor.buffer().bytes() > 0 ? &Access::memory(tensor.buffer())->device() : nullptr;
}

bool lies_on(const Operand& operand, const backend::Device* device) {
  return std::ranges::all_of(parts_of(operand), [&](const Tensor& part) {
    return part.bytes() == 0 || device_of(part) == device;
  });
}

std::string place_of(const Operand& operand) {
  const auto* packed = std::get_if<QuantizedTensor>(&operand);
  const auto* device = device_of(packed != nullptr ? packed->data() : std::get<Tensor>(operand));
  return device != nullptr ? device->id() : "the host";
}

std::string describe(const Operand& operand) {
  const auto* packed = std::get_if<QuantizedTensor>(&operand);
  return std::visit(
      [&](const auto& tensor) {
        return fmt::format(
            "{} {}{}", packed != nullptr ? packed->form().layout : name_of(tensor.dtype()),
            format_shape(tensor.shape()), tensor.is_transposed() ? ", transposed" : "");
      },
      operand);
}

Tensor borrow(const Tensor& tensor, const backend::Stream& stream) {
  if (device_of(tensor) == nullptr) return tensor;
  if (tensor.is_transposed()) return borrow(tensor.transposed(), stream).transposed();
  const Buffer& buffer = tensor.buffer();
  const std::shared_ptr<backend::Memory> held(memory::hold_for(buffer, stream),
                                              Access::memory(buffer).get());
  return {tensor.dtype(), tensor.shape(),
          Access::make<Buffer>(held, Access::offset(buffer), buffer.bytes())};
}

QuantizedTensor borrow(const QuantizedTensor& tensor, const backend::Stream& stream) {
  NamedTensors parts = tensor.parts();
  for (auto& [name, part] : parts) part = borrow(part, stream);
  return tensor.with_parts(std::move(parts));
}

std::span<std::byte> address_of(const Tensor& tensor) {
  if (device_of(tensor) == nullptr) return tensor.host();
  return {tensor.buffer().data<std::byte>(), tensor.bytes()};
}

void check_twins(const Tensor& from, const Tensor& to) {
  if (from.dtype() != to.dtype() || from.shape() != to.shape() ||
      from.is_transposed() != to.is_transposed()) {
    refuse_copy(describe(from), describe(to));
  }
}

void check_twins(const QuantizedTensor& from, const QuantizedTensor& to) {
  if (from.as(to.dtype()).form() != to.form()) refuse_copy(describe(from), describe(to));
  // Both are valid for one layout and shape, so parts of one size hold the same thing.
  const auto match = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.bytes() == b.second.bytes();
  };
  if (!std::ranges::equal(from.parts(), to.parts(), match)) {
    refuse_copy(list_parts(from), list_parts(to));
  }
}

}  // namespace hoist::ops
