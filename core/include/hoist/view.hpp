#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/checkpoint.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/host_memory.hpp"

namespace hoist {

namespace transfer {
class Stored;
}

/// For each dimension, the distance in elements from one index to the next.
using Strides = std::vector<std::uint64_t>;

enum class FileAccess : std::uint8_t {
  read,
  update,  ///< reads and writes; creates the file if need be, and never shortens it
};

/// Elements on a device, in host memory or in a file: one end of a copy.
///
/// Without strides a view is dense and row-major, as one of a dtype that packs elements into blocks
/// must be. One that reaches past its memory is ErrorCode::invalid_argument.
class HOIST_API TensorView {
 public:
  TensorView(const Buffer& buffer, DType dtype, Shape shape, Strides strides = {});
  TensorView(const HostBuffer& buffer, DType dtype, Shape shape, Strides strides = {});
  /// Over the application's memory, which must stay valid until the copies have ended. A view of
  /// constant elements can only be read.
  template <std::ranges::contiguous_range Range>
    requires std::ranges::borrowed_range<Range>
  TensorView(Range&& memory, DType dtype, Shape shape, Strides strides = {})
      : host_(const_cast<std::byte*>(std::as_bytes(std::span(memory)).data())),
        is_writable_(
            !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<Range>>>) {
    describe(dtype, std::move(shape), std::move(strides), std::span(memory).size_bytes());
  }
  /// A tensor as it is stored, to be read. Throws ErrorCode::not_found.
  TensorView(const Checkpoint& checkpoint, std::string_view tensor);
  /// Raw elements, from `offset` bytes into a file.
  [[nodiscard]] static TensorView in_file(const std::filesystem::path& path, std::uint64_t offset,
                                          DType dtype, Shape shape,
                                          FileAccess access = FileAccess::read);

  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] const Strides& strides() const noexcept { return strides_; }
  [[nodiscard]] bool is_writable() const noexcept { return is_writable_; }
  /// From its first element to its last. Each is empty if the view lies elsewhere.
  [[nodiscard]] const Buffer& buffer() const noexcept { return buffer_; }
  [[nodiscard]] std::span<const std::byte> host() const noexcept {
    return {host_, host_ != nullptr ? extent_ : 0};
  }

  /// `count` indices of one dimension, `step` apart.
  [[nodiscard]] TensorView sliced(std::size_t dimension, std::uint64_t first, std::uint64_t count,
                                  std::uint64_t step = 1) const;
  [[nodiscard]] TensorView transposed(std::size_t one = 0, std::size_t other = 1) const;
  /// The bytes of a dense view, or the first of them, read as other elements.
  [[nodiscard]] TensorView viewed_as(DType dtype, Shape shape) const;
  /// The same view, which keeps `owner` for as long as it lives or a copy uses it.
  [[nodiscard]] TensorView owning(std::shared_ptr<const void> owner) const;

 private:
  friend struct Access;
  TensorView() = default;
  void describe(DType dtype, Shape shape, Strides strides, std::uint64_t room);
  HOIST_LOCAL void require_dimension(std::size_t dimension) const;

  Buffer buffer_;
  std::byte* host_ = nullptr;
  std::shared_ptr<const transfer::Stored> file_;
  std::uint64_t offset_ = 0;  // into the file
  std::shared_ptr<const void> owner_;
  bool is_writable_ = true;

  DType dtype_ = DType::u8;
  Shape shape_;
  Strides strides_;
  std::uint64_t extent_ = 0;  // in bytes
};

}  // namespace hoist
