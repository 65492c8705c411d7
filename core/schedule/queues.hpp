#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/stream.hpp"
#include "schedule/ready_queue.hpp"

namespace hoist::schedule {

/// A stream that the scheduler issues to.
struct Lane {
  std::shared_ptr<backend::Stream> stream;
  unsigned index = 0;
  /// The queues that it serves: its device's, and for compute also its type's.
  std::vector<ReadyQueue*> sources;
  unsigned in_flight = 0;
  bool issuing = false;

  /// The queue whose head should go next; null if all are empty.
  [[nodiscard]] ReadyQueue* next() const noexcept;
};

/// A queue and the lanes that take from it.
struct DeviceQueue : ReadyQueue {
  std::vector<Lane*> lanes;
  backend::Domain domain;  ///< the one that all its lanes share, if they do
};

/// The ready operations of each device type. A type's queue is kept in parts by target, so that
/// work for a busy device never hides work for an idle one; a lane compares their heads.
class Queues {
 public:
  void attach(std::shared_ptr<backend::Stream> compute,
              std::span<const std::shared_ptr<backend::Stream>> transfer);

  /// These throw for a device or type that is not attached.
  DeviceQueue& of(const backend::Device& device, backend::Stream::Purpose purpose);
  DeviceQueue& of(std::string_view type);

  /// Lets go of the streams, and with them the devices.
  void detach_all();

 private:
  Lane& add_lane(std::shared_ptr<backend::Stream> stream, DeviceQueue& queue);

  std::deque<Lane> lanes_;
  std::map<std::pair<const backend::Device*, backend::Stream::Purpose>, DeviceQueue> by_device_;
  std::map<std::string, DeviceQueue, std::less<>> by_type_;
};

}  // namespace hoist::schedule
