#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backend/memory.hpp"
#include "backend/stream.hpp"
#include "hoist/buffer.hpp"
#include "hoist/dtype.hpp"

namespace hoist::transfer {

/// Where bytes lie, in device memory or the host's. It does not keep them alive.
struct Address {
  static Address of(const Buffer& buffer);
  static Address of(const std::byte* host) { return {nullptr, 0, const_cast<std::byte*>(host)}; }

  const backend::Memory* memory = nullptr;
  std::uint64_t offset = 0;
  std::byte* host = nullptr;  ///< set if a host thread can use it

  [[nodiscard]] const backend::Device* device() const noexcept {
    return memory != nullptr ? &memory->device() : nullptr;
  }
  [[nodiscard]] Address operator+(std::uint64_t more) const noexcept {
    return {memory, offset + more, host != nullptr ? host + more : nullptr};
  }
};

constexpr hoist_rows one_row(std::uint64_t bytes) noexcept { return {1, bytes, bytes, bytes}; }

/// Queues copies on a transfer stream in as few calls to the driver as it can: those that continue
/// one another become one, and equal ones at even distances become the rows of one.
class Issuer {
 public:
  Issuer(backend::Stream& stream, unsigned stream_index)
      : stream_(stream), stream_index_(stream_index) {}

  [[nodiscard]] unsigned stream_index() const noexcept { return stream_index_; }

  /// One end is on the stream's device. The other is there too, on the host, or on a peer.
  void copy(Address to, Address from, hoist_rows rows);
  void convert(Address to, DType to_dtype, Address from, DType from_dtype, std::uint64_t count);
  /// Queues the copy that has been held back for the next to join.
  void flush();

 private:
  struct Copy {
    Address to;
    Address from;
    hoist_rows rows;
  };

  [[nodiscard]] bool join(const Copy& next);
  void queue_row(Address to, Address from, std::uint64_t bytes);
  void queue_rows(const Copy& copy);
  [[nodiscard]] bool is_here(Address address) const noexcept {
    return address.device() == &stream_.device();
  }

  backend::Stream& stream_;
  unsigned stream_index_;
  std::optional<Copy> held_;
};

}  // namespace hoist::transfer
