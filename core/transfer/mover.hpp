#pragma once

#include <cstdint>

#include "hoist/cast.hpp"
#include "transfer/pipeline.hpp"
#include "transfer/stored.hpp"
#include "transfer/walk.hpp"

namespace hoist::transfer {

/// Where the elements lie that one step of a copy reads or writes.
struct Side {
  enum class Kind : std::uint8_t { memory, file, first_stage, last_stage };

  Kind kind = Kind::memory;
  DType dtype = DType::u8;
  /// For a file, and for a stage, only the offset counts. A stage holds one chunk, densely.
  Address address{};
  const Stored* file = nullptr;
};

/// One step of a copy, on a device's stream or on a host thread. It copies row by row where it can.
/// Otherwise it gathers the elements into dense memory, converts them, and scatters them, leaving
/// out whichever of the three it does not need.
class Mover {
 public:
  /// `device` is null for the host.
  Mover(const backend::Device* device, const Shape& shape, Side to, const Strides& to_strides,
        Side from, const Strides& from_strides, Simd simd);

  [[nodiscard]] bool needs_scratch() const noexcept {
    return device_ != nullptr && is_indirect_ && (gathers_ || scatters_);
  }
  /// Each stream has `share` bytes there. Returns how many elements a chunk may have.
  std::uint64_t use_scratch(Address scratch, std::uint64_t share) noexcept;
  /// Whether its time is that of its link alone.
  [[nodiscard]] bool is_dense() const noexcept { return in_.is_one_row() && out_.is_one_row(); }

  /// What it is in a trace, on the host.
  [[nodiscard]] Activity activity() const noexcept {
    if (to_.dtype != from_.dtype) return Activity::convert;
    return to_.file != nullptr     ? Activity::write
           : from_.file != nullptr ? Activity::read
                                   : Activity::copy;
  }

  void operator()(const Chunk& chunk, Issuer* issuer) const;

 private:
  /// A side as it is for one chunk: the address is that of element `origin`.
  struct Cursor;

  void convert(const Cursor& to, const Cursor& from, std::uint64_t first, std::uint64_t count,
               Address spare, std::uint64_t half, Issuer* issuer) const;

  const backend::Device* device_;
  Side to_;
  Side from_;
  Simd simd_;
  bool is_indirect_;  // it converts, or a file would be called for each short row
  Walk in_;           // from the source to dense memory, or if direct, to the target
  Walk out_;          // from dense memory to the target
  bool gathers_;
  bool scatters_;
  Address scratch_;
  std::uint64_t share_ = 0;
};

}  // namespace hoist::transfer
