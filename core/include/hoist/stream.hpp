#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/device_info.hpp"
#include "hoist/export.hpp"
#include "hoist/kernel.hpp"
#include "hoist/units.hpp"

namespace hoist {

namespace backend {
class Stream;
class Timestamp;
}  // namespace backend

/// The moment at which a stream reached some point, by the device's own clock.
class HOIST_API Timestamp {
 public:
  /// Waits until both have been reached. They must be of one device.
  [[nodiscard]] Seconds since(const Timestamp& earlier) const;

 private:
  friend class Stream;
  explicit Timestamp(std::shared_ptr<const backend::Timestamp> timestamp) noexcept
      : timestamp_(std::move(timestamp)) {}
  std::shared_ptr<const backend::Timestamp> timestamp_;
};

/// A queue of work that a device runs in order, while the host goes on. Copies name the same
/// stream, and any thread may use it.
class HOIST_API Stream {
 public:
  /// For queuing the application's own kernels on a GPU.
  [[nodiscard]] Native native() const noexcept;

  /// Queues a kernel that is a host function (Capabilities::host_functions). What it throws fails
  /// the operation that queued it on its own stream, or else comes out of the next `synchronize`.
  void run(std::function<void()> kernel) const;

  /// Queues a kernel of a module (Capabilities::kernels).
  void launch(const Kernel& kernel, const LaunchShape& shape,
              const std::vector<Argument>& arguments) const;

  /// Keeps a buffer from being reused until what is queued now has finished, so that it can be
  /// dropped. The stream that it was allocated for needs no such call.
  void keep(const Buffer& buffer) const;

  /// Keeps the stream busy, standing in for a kernel. Without Capabilities::occupy, the calling
  /// thread waits for the stream and then sleeps instead.
  void occupy(Seconds duration) const;

  /// Notes when the stream gets this far (Capabilities::timing).
  [[nodiscard]] Timestamp timestamp() const;

  /// Waits for all that has been queued. If work has failed it throws that, once, and the stream
  /// takes work again.
  void synchronize() const;

 private:
  friend struct Access;
  explicit Stream(std::shared_ptr<backend::Stream> stream) noexcept : stream_(std::move(stream)) {}
  std::shared_ptr<backend::Stream> stream_;
};

}  // namespace hoist
