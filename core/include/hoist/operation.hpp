#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/export.hpp"
#include "hoist/units.hpp"

namespace hoist {

namespace schedule {
struct Node;
}

enum class OperationState : std::uint8_t {
  waiting,  ///< for a dependency
  ready,    ///< in its queue
  running,  ///< on a host thread
  issued,   ///< handed to the device
  done,
  failed,
  cancelled,
};

/// Work given to the scheduler. It ends exactly once, whether or not a handle is kept: done,
/// failed or cancelled. What depends on an operation that was not done ends as that one did.
class HOIST_API Operation {
 public:
  [[nodiscard]] std::uint64_t id() const noexcept;
  [[nodiscard]] OperationState state() const;
  /// The one that it was given, or a higher one lent by an operation that waits for it.
  [[nodiscard]] std::uint8_t priority() const noexcept;

  /// Blocks until it has ended, and throws its error unless it is done.
  void wait() const;
  /// The same, but returns false if the time passes first.
  [[nodiscard]] bool wait_for(Seconds timeout) const;
  /// Calls back on a host thread once it has ended, however it has, with its error or null. The
  /// callback is an operation too, which holds what it throws. See also hoist/asio.hpp.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it runs whether or not its handle is kept
  Operation then(std::function<void(std::exception_ptr)> callback) const;
  /// Returns false, and does nothing, if it has already started.
  bool cancel() const;  // NOLINT(modernize-use-nodiscard): callers need not care

 private:
  friend struct Access;
  explicit Operation(std::shared_ptr<schedule::Node> node) noexcept : node_(std::move(node)) {}
  std::shared_ptr<schedule::Node> node_;
};

/// Memory that an operation uses: a buffer, which it keeps alive, or a range of the host's.
struct Region {
  Region(Buffer on_device) noexcept : buffer(std::move(on_device)) {}
  /// Only of plain values, so that a vector of buffers is not taken for host memory.
  template <std::ranges::contiguous_range Range>
    requires std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>
  Region(const Range& on_host) noexcept : host(std::as_bytes(std::span(on_host))) {}

  [[nodiscard]] std::uint64_t bytes() const noexcept { return buffer.bytes() + host.size(); }

  Buffer buffer;
  std::span<const std::byte> host;
};

struct OperationOptions {
  /// Among ready operations the highest goes first, and equals go in the order submitted.
  std::uint8_t priority = 128;
  std::vector<Operation> after{};
  /// It also goes after earlier operations that write what it reads, or use what it writes.
  std::vector<Region> reads{};
  std::vector<Region> writes{};
};

/// An operation's `reads` and `writes`, in their order, on the device that was chosen for it.
struct LocalBuffers {
  std::vector<Buffer> reads;
  std::vector<Buffer> writes;
};

}  // namespace hoist
