#include "hoist/tensor.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "ops/operands.hpp"

namespace hoist {
namespace {

void check_room(const Tensor& tensor, std::uint64_t room) {
  if (room < tensor.bytes()) {
    fail(ErrorCode::invalid_argument, "{} needs {} bytes, but its buffer has {}",
         ops::describe(tensor), tensor.bytes(), room);
  }
}

void check_matrix(const Operand& operand, const Shape& shape) {
  if (shape.size() != 2) {
    fail(ErrorCode::invalid_argument, "cannot transpose {}: it is not a matrix",
         ops::describe(operand));
  }
}

const Layout& required(const std::shared_ptr<const Layout>& layout) {
  if (!layout) fail(ErrorCode::invalid_argument, "a quantized tensor needs a layout");
  return *layout;
}

DType decoded_dtype(const Layout& layout, DType dtype) {
  if (dtype != DType::f32 && dtype != DType::f16 && dtype != DType::bf16) {
    fail(ErrorCode::invalid_argument, "{}: it decodes to f32, f16 or bf16, not {}", layout.name(),
         name_of(dtype));
  }
  return dtype;
}

PartInfo info_of(const std::string& name, const Tensor& part) {
  return {name, part.dtype(), part.shape(), part.bytes()};
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape, const Buffer& buffer)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(bytes_of(dtype_, shape_)) {
  check_room(*this, buffer.bytes());
  if (bytes_ > 0) buffer_ = buffer.slice(0, bytes_);
}

Tensor::Tensor(DType dtype, Shape shape, HostBuffer buffer)
    : dtype_(dtype),
      shape_(std::move(shape)),
      bytes_(bytes_of(dtype_, shape_)),
      host_(std::move(buffer)) {
  check_room(*this, host_.span().size());
}

Tensor Tensor::empty(DType dtype, Shape shape, const Device& device) {
  const Buffer buffer = device.allocate(bytes_of(dtype, shape));
  return {dtype, std::move(shape), buffer};
}

TensorView Tensor::view() const {
  if (is_transposed_) return transposed().view().transposed();
  return buffer_.bytes() > 0 ? TensorView(buffer_, dtype_, shape_)
                             : TensorView(host_, dtype_, shape_);
}

Tensor Tensor::transposed() const {
  check_matrix(*this, shape_);
  Tensor result = *this;
  std::ranges::reverse(result.shape_);
  result.is_transposed_ = !is_transposed_;
  return result;
}

QuantizedTensor::QuantizedTensor(std::shared_ptr<const Layout> layout, Shape shape, DType dtype,
                                 NamedTensors parts)
    : layout_(std::move(layout)),
      form_{required(layout_).name(), std::move(shape), decoded_dtype(*layout_, dtype)},
      parts_(std::move(parts)) {
  std::vector<PartInfo> stored;
  const Tensor* first = nullptr;  // that has bytes
  for (const auto& [name, part] : parts_) {
    if (part.is_transposed()) {
      fail(ErrorCode::invalid_argument, "{}: {} is transposed; transpose the whole tensor instead",
           form_.layout, name);
    }
    if (first == nullptr && part.bytes() > 0) first = &part;
    if (first != nullptr && !ops::lies_on(part, ops::device_of(*first))) {
      fail(ErrorCode::invalid_argument, "{}: {} is on {}, but another part is on {}", form_.layout,
           name, ops::place_of(part), ops::place_of(*first));
    }
    stored.push_back(info_of(name, part));
  }
  layout_->validate(form_.shape, stored);
  for (PartInfo& part : layout_->parts(form_.shape)) order_.push_back(std::move(part.name));
}

QuantizedTensor QuantizedTensor::empty(std::shared_ptr<const Layout> layout, Shape shape,
                                       DType dtype, const Device& device) {
  NamedTensors parts;
  for (const PartInfo& part : required(layout).parts(shape)) {
    parts.emplace(part.name, Tensor::empty(part.dtype, part.shape, device));
  }
  return {std::move(layout), std::move(shape), dtype, std::move(parts)};
}

QuantizedTensor QuantizedTensor::empty_like(const Device& device) const {
  NamedTensors twins = parts_;
  for (auto& [name, part] : twins) part = Tensor::empty(part.dtype(), part.shape(), device);
  return with_parts(std::move(twins));
}

QuantizedTensor QuantizedTensor::with_parts(NamedTensors parts) const {
  QuantizedTensor result(layout_, form_.shape, form_.dtype, std::move(parts));
  result.form_.is_transposed = form_.is_transposed;
  return result;
}

Shape QuantizedTensor::shape() const {
  return form_.is_transposed ? Shape(form_.shape.rbegin(), form_.shape.rend()) : form_.shape;
}

Shape QuantizedTensor::storage_shape() const {
  return layout_->padded_shape(info_of(order_.front(), data()));
}

std::uint64_t QuantizedTensor::bytes() const noexcept {
  std::uint64_t total = 0;
  for (const auto& [name, part] : parts_) total += part.bytes();
  return total;
}

std::vector<Tensor> QuantizedTensor::companions() const {
  std::vector<Tensor> result;
  for (const std::string& name : std::span(order_).subspan(1)) result.push_back(part(name));
  return result;
}

const Tensor& QuantizedTensor::part(std::string_view name) const {
  if (const auto found = parts_.find(name); found != parts_.end()) return found->second;
  fail(ErrorCode::not_found, "{} has no part named {}", ops::describe(*this), name);
}

QuantizedTensor QuantizedTensor::as(DType dtype) const {
  QuantizedTensor result = *this;
  result.form_.dtype = decoded_dtype(*layout_, dtype);
  return result;
}

QuantizedTensor QuantizedTensor::transposed() const {
  check_matrix(*this, form_.shape);
  QuantizedTensor result = *this;
  result.form_.is_transposed = !form_.is_transposed;
  return result;
}

NamedTensors QuantizedTensor::flatten(std::string_view prefix) const {
  NamedTensors flat;
  for (const auto& [name, part] : parts_) flat.emplace(std::string(prefix) + name, part);
  return flat;
}

QuantizedTensor QuantizedTensor::unflatten(const LayoutRegistry& layouts, const QuantizedForm& form,
                                           const NamedTensors& tensors, std::string_view prefix) {
  std::shared_ptr<const Layout> layout = layouts.at(form.layout);
  NamedTensors parts;
  const auto take = [&](const std::string& name) {
    const auto found = tensors.find(std::string(prefix) + name);
    if (found != tensors.end()) parts.emplace(name, found->second);
    return found != tensors.end();
  };
  for (const PartInfo& part : layout->parts(form.shape)) {
    if (!take(part.name)) {
      fail(ErrorCode::not_found, "{}: {}{} is missing", form.layout, prefix, part.name);
    }
  }
  take(input_scale_part);
  const QuantizedTensor result(std::move(layout), form.shape, form.dtype, std::move(parts));
  return form.is_transposed ? result.transposed() : result;
}

}  // namespace hoist
