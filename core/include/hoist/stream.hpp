#pragma once

#include <functional>
#include <memory>

#include "hoist/device_info.hpp"
#include "hoist/export.hpp"
#include "hoist/units.hpp"

namespace hoist {

namespace backend {
class Stream;
}

/// A queue of work that a device runs in order, while the host goes on. Copies name the same
/// stream, and any thread may use it.
class HOIST_API Stream {
 public:
  /// For queuing the application's own kernels on a GPU.
  [[nodiscard]] Native native() const noexcept;

  /// Queues a kernel that is a host function (Capabilities::host_functions). What it throws comes
  /// out of the next `synchronize`.
  void run(std::function<void()> kernel) const;

  /// Keeps the stream busy, standing in for a kernel. Without Capabilities::occupy, the calling
  /// thread waits for the stream and then sleeps instead.
  void occupy(Seconds duration) const;

  /// Waits for all that has been queued.
  void synchronize() const;

 private:
  friend struct Access;
  explicit Stream(std::shared_ptr<backend::Stream> stream) noexcept : stream_(std::move(stream)) {}
  std::shared_ptr<backend::Stream> stream_;
};

}  // namespace hoist
