#include "c_api/dlpack.hpp"

#include <memory>
#include <span>
#include <utility>

#include "c_api/handles.hpp"

namespace hoist::c_api {
namespace {

// The values of DLDeviceType that hoist.h does not name.
constexpr std::int32_t dl_cuda_host = 3;
constexpr std::int32_t dl_rocm_host = 11;

DType dtype_of(const hoistrt_tensor& tensor, std::string_view name) {
  const std::optional<DType> dtype = dtype_of_dlpack(tensor.dtype_code, tensor.dtype_bits);
  if (dtype && tensor.dtype_lanes == 1) return *dtype;
  fail(ErrorCode::unsupported, "{}: Hoist has no dtype of DLPack's code {}, {} bits and {} lanes",
       name, tensor.dtype_code, tensor.dtype_bits, tensor.dtype_lanes);
}

/// Blocks may span rows, and then the whole tensor is one row.
Shape in_bytes(DType dtype, Shape shape) {
  if (shape.empty() || shape.back() % block_of(dtype).elements != 0) {
    return {bytes_of(dtype, shape)};
  }
  shape.back() = bytes_of(dtype, {shape.back()});
  return shape;
}

Shape counts_of(const std::int64_t* first, std::int32_t ndim, std::string_view name,
                std::string_view field) {
  Shape counts;
  counts.reserve(ndim);
  for (const std::int64_t count : std::span(first, ndim)) {
    if (count < 0) fail(ErrorCode::invalid_argument, "{}: {} has {}, below 0", name, field, count);
    counts.push_back(count);
  }
  return counts;
}

/// The buffer from the tensor's first element on.
Buffer rest_of(const Buffer& buffer, const hoistrt_tensor& tensor, std::string_view name) {
  const Native native = buffer.native();
  const bool has_addresses =
      native.kind == NativeKind::host_pointer || native.kind == NativeKind::device_pointer;
  // One that starts before the buffer wraps round, and so is too far as well.
  const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset -
                               reinterpret_cast<std::uintptr_t>(native.value) - native.offset;
  if ((!has_addresses && tensor.data != native.value) || offset > buffer.bytes()) {
    fail(ErrorCode::invalid_argument,
         "{}: the tensor does not start within its buffer; begin with hoistrt_buffer_view", name);
  }
  return buffer.slice(offset, buffer.bytes() - offset);
}

/// The same in the host's memory, of which a tensor does not say where it ends.
std::span<std::byte> rest_of_host(const hoistrt_tensor& tensor, std::string_view name) {
  const std::int32_t type = tensor.device_type;
  if (type != HOISTRT_DL_CPU && type != dl_cuda_host && type != dl_rocm_host) {
    fail(ErrorCode::invalid_argument,
         "{}: a tensor of device_type {} is not in the host's memory, so it needs its buffer", name,
         type);
  }
  if (tensor.data == nullptr) return {};
  return {static_cast<std::byte*>(tensor.data) + tensor.byte_offset, PTRDIFF_MAX / 2};
}

/// DLManagedTensorVersioned, and what it keeps.
struct Export {
  struct Managed {
    std::uint32_t major = 1;
    std::uint32_t minor = 1;
    Export* owner = nullptr;
    void (*deleter)(Managed*) = [](Managed* self) { delete self->owner; };
    std::uint64_t flags = 0;
    hoistrt_tensor tensor{};
  };
  static constexpr std::uint64_t read_only = 1;

  Export(const TensorView& view, const hoistrt_buffer& within)
      : buffer(view.buffer()),
        description(view.dtype(), view.shape(), view.strides()),
        managed{.owner = this,
                .flags = within.is_weight ? read_only : 0,
                .tensor = description.in(buffer, within.where)} {}

  Buffer buffer;
  Description description;
  Managed managed;
};

}  // namespace

const char* c_name_of(DType dtype) noexcept {
  return name_of(dtype).data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
}

Description::Description(DType dtype, const Shape& shape, const Strides& strides) {
  const std::optional<std::uint8_t> code = dlpack_code_of(dtype);
  code_ = code.value_or(HOISTRT_DL_UINT);
  bits_ = static_cast<std::uint8_t>(bits_of(code ? dtype : DType::u8));
  const Shape& extents = code ? shape : in_bytes(dtype, shape);
  shape_.assign(extents.begin(), extents.end());
  strides_.assign(strides.begin(), strides.end());
  if (!strides.empty()) return;
  strides_.resize(shape_.size(), 1);
  for (std::size_t i = shape_.size(); i-- > 1;) {
    strides_[i - 1] = static_cast<std::int64_t>(extents[i] * strides_[i]);
  }
}

hoistrt_tensor Description::in(const Buffer& buffer, DLPackDevice where) const noexcept {
  const Native native = buffer.native();
  return {.data = native.value,
          .device_type = where.type,
          .device_id = where.id,
          .ndim = static_cast<std::int32_t>(shape_.size()),
          .dtype_code = code_,
          .dtype_bits = bits_,
          .dtype_lanes = 1,
          .shape = shape_.data(),
          .strides = strides_.data(),
          .byte_offset = native.offset};
}

TensorView view_of(const hoistrt_view& view, std::string_view name) {
  const hoistrt_tensor& tensor = view.tensor;
  if (tensor.ndim < 0) fail(ErrorCode::invalid_argument, "{}: ndim is {}", name, tensor.ndim);
  if (tensor.ndim > 0 && tensor.shape == nullptr) refuse_null(fmt::format("{}: shape", name));
  const DType dtype = dtype_of(tensor, name);
  Shape shape = counts_of(tensor.shape, tensor.ndim, name, "shape");
  Strides strides;
  if (tensor.strides != nullptr) strides = counts_of(tensor.strides, tensor.ndim, name, "strides");

  if (view.buffer != nullptr) {
    return {rest_of(view.buffer->buffer, tensor, name), dtype, std::move(shape),
            std::move(strides)};
  }
  if (tensor.data == nullptr && elements_of(shape) > 0) refuse_null(fmt::format("{}: data", name));
  return {rest_of_host(tensor, name), dtype, std::move(shape), std::move(strides)};
}

}  // namespace hoist::c_api

using namespace hoist::c_api;

hoistrt_status hoistrt_view_export(const hoistrt_view* view, DLManagedTensorVersioned** tensor,
                                   hoistrt_message* message) {
  if (tensor != nullptr) *tensor = nullptr;
  return guard(message, [&] {
    DLManagedTensorVersioned*& made = need(tensor, "tensor");
    const hoistrt_buffer& within = need(need(view, "view").buffer, "view: buffer");
    auto* const owner = new Export(view_of(*view, "view"), within);
    made = reinterpret_cast<DLManagedTensorVersioned*>(&owner->managed);
  });
}
