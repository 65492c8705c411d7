#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/stream.hpp"
#include "hoist/tensor.hpp"

namespace hoist {

namespace residency {
class Hold;
}

/// A tensor of a leased group. It keeps that group in place, inside the budget, for as long as it
/// or its buffer lives, even after the lease.
struct Weight {
  std::string_view name;
  DType dtype = DType::f32;
  std::span<const std::uint64_t> shape;
  Buffer buffer;
  bool is_patched = false;

  template <class T>
  [[nodiscard]] const T* data() const {
    return buffer.data<const T>();
  }
};

/// The right to read a group's weights in work that is queued on one stream before the lease ends.
/// Ending it waits for nothing. Taking it waits for queued work only if memory must be freed first.
///
/// A weight is named in full, or by what follows the group's name and a dot. An unknown name throws
/// ErrorCode::not_found.
class HOIST_API Lease {
 public:
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  /// In the model's dtype, if it has one. A weight that is held packed is decoded on the lease's
  /// stream when it is first asked for, so ask before queuing the work that reads it.
  [[nodiscard]] Weight operator[](std::string_view name) const;
  [[nodiscard]] std::vector<Weight> weights() const;

  /// Whether the weight lies on the device as fp8 or in a quantized layout, with no patch to add.
  [[nodiscard]] bool is_packed(std::string_view name) const;
  /// As it lies on the device, so without decoding. Its scales go by their own names.
  [[nodiscard]] Weight held(std::string_view name) const;
  /// The same with its layout and scales. Throws ErrorCode::invalid_argument unless it is packed,
  /// and for plain fp8, which has no scale and so is all in `held`.
  [[nodiscard]] QuantizedTensor packed(std::string_view name) const;

  /// Whether later leases find the same addresses, until the model is evicted or planned anew.
  [[nodiscard]] bool is_resident() const;
  /// Extends the lease to work queued from now on in another stream of the device.
  void use_on(const Stream& stream) const;
  /// Ends the lease before its destructor does.
  void release() noexcept;

 private:
  friend struct Access;
  explicit Lease(std::shared_ptr<residency::Hold> hold) noexcept : hold_(std::move(hold)) {}
  [[nodiscard]] HOIST_LOCAL residency::Hold& hold() const;
  std::shared_ptr<residency::Hold> hold_;
};

}  // namespace hoist
