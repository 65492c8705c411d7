// Plain and quantized tensors as values. Runtime copies, moves, pins and decodes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/device.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/host_memory.hpp"
#include "hoist/layout.hpp"
#include "hoist/view.hpp"

namespace hoist {

/// A dense, row-major array in the memory of a device or of the host. Copies share that memory.
class HOIST_API Tensor {
 public:
  /// Over the start of existing memory. Throws ErrorCode::invalid_argument if that is too small.
  Tensor(DType dtype, Shape shape, const Buffer& buffer);
  Tensor(DType dtype, Shape shape, HostBuffer buffer);
  /// In new memory, whose contents are arbitrary.
  [[nodiscard]] static Tensor empty(DType dtype, Shape shape, const Device& device);

  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }

  /// The memory is one of these two, and the other is empty.
  [[nodiscard]] const Buffer& buffer() const noexcept { return buffer_; }
  [[nodiscard]] std::span<std::byte> host() const noexcept {
    return host_.span().first(buffer_.bytes() > 0 ? 0 : bytes_);
  }
  [[nodiscard]] bool is_pinned() const noexcept { return host_.is_pinned(); }

  /// As one end of a copy. It keeps the memory alive.
  [[nodiscard]] TensorView view() const;

  /// The same matrix with its extents swapped. No element moves, so the result is column-major.
  [[nodiscard]] Tensor transposed() const;
  [[nodiscard]] bool is_transposed() const noexcept { return is_transposed_; }

 private:
  DType dtype_;
  Shape shape_;
  std::uint64_t bytes_;
  Buffer buffer_;
  HostBuffer host_;
  bool is_transposed_ = false;
};

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

/// All that there is to a quantized tensor besides its parts, as plain values.
struct QuantizedForm {
  std::string layout;
  Shape shape{};  ///< as it was quantized, before any transpose
  DType dtype = DType::f32;
  bool is_transposed = false;

  bool operator==(const QuantizedForm&) const = default;
};

/// Packed data with its layout and its scales. Copies share their memory.
class HOIST_API QuantizedTensor {
 public:
  /// Over existing memory. `shape` is the logical one, `dtype` is what it decodes to, and the parts
  /// are named as in Layout::parts. Throws ErrorCode::invalid_argument, naming the part, unless
  /// they pass Layout::validate and lie all on one device or all on the host.
  QuantizedTensor(std::shared_ptr<const Layout> layout, Shape shape, DType dtype,
                  NamedTensors parts);
  /// In new memory, whose contents are arbitrary.
  [[nodiscard]] static QuantizedTensor empty(std::shared_ptr<const Layout> layout, Shape shape,
                                             DType dtype, const Device& device);
  /// The same, with the form of this one and a twin of each of its parts.
  [[nodiscard]] QuantizedTensor empty_like(const Device& device) const;
  /// This form over other parts.
  [[nodiscard]] QuantizedTensor with_parts(NamedTensors parts) const;

  [[nodiscard]] const std::shared_ptr<const Layout>& layout() const noexcept { return layout_; }
  [[nodiscard]] const QuantizedForm& form() const noexcept { return form_; }
  [[nodiscard]] DType dtype() const noexcept { return form_.dtype; }
  [[nodiscard]] bool is_transposed() const noexcept { return form_.is_transposed; }
  /// Of what it decodes to.
  [[nodiscard]] Shape shape() const;
  /// Of the elements as they lie in the data: padded, and never transposed.
  [[nodiscard]] Shape storage_shape() const;
  /// Of all the parts together.
  [[nodiscard]] std::uint64_t bytes() const noexcept;

  [[nodiscard]] const NamedTensors& parts() const noexcept { return parts_; }
  [[nodiscard]] const Tensor& data() const { return part(order_.front()); }
  /// Those that decoding needs, in the order of Layout::parts.
  [[nodiscard]] std::vector<Tensor> companions() const;
  /// Throws ErrorCode::not_found.
  [[nodiscard]] const Tensor& part(std::string_view name) const;

  /// These two change only how the same memory is read. A dtype is f32, f16 or bf16.
  [[nodiscard]] QuantizedTensor as(DType dtype) const;
  [[nodiscard]] QuantizedTensor transposed() const;

  /// The parts, with a prefix such as "h.0.mlp." before each name.
  [[nodiscard]] NamedTensors flatten(std::string_view prefix = {}) const;
  /// The reverse. Other tensors, such as a bias, may be among them.
  [[nodiscard]] static QuantizedTensor unflatten(const LayoutRegistry& layouts,
                                                 const QuantizedForm& form,
                                                 const NamedTensors& tensors,
                                                 std::string_view prefix = {});

 private:
  std::shared_ptr<const Layout> layout_;
  QuantizedForm form_;
  NamedTensors parts_;
  std::vector<std::string> order_;  // the names of Layout::parts
};

}  // namespace hoist
