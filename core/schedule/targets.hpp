// The places where operations wait and run. All is guarded by the scheduler's mutex.
#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "backend/stream.hpp"
#include "schedule/ready_queue.hpp"

namespace hoist::schedule {

using Clock = std::chrono::steady_clock;

/// A stream that the scheduler issues to.
struct Lane {
  std::shared_ptr<backend::Stream> stream;
  Station* station = nullptr;
  Target* target = nullptr;  ///< its device's, for its purpose
  unsigned index = 0;        ///< among that target's lanes
  bool issuing = false;      ///< a thread is serving it
  /// The transfer for which a thread is calling the driver, and that thread.
  Node* in_hand = nullptr;
  std::thread::id issuer{};
  bool is_guarded = false;  ///< another thread watches for a call that does not return

  std::vector<Node*> in_flight{};
  Clock::time_point head_started{};  ///< when the stream got to the first of these
  Seconds typical{};                 ///< a running mean of what its operations took

  [[nodiscard]] bool computes() const noexcept;
  void take(Node& node, Clock::time_point now);
  void give_up(Node& node, Clock::time_point now);
};

/// What an operation can be aimed at: the host, a device's streams of one purpose, or a type.
struct Target {
  explicit Target(Precedence precedence) : ready(precedence), following(precedence) {}

  ReadyQueue ready;
  /// Where there are several transfer lanes, operations that would make one wait for another
  /// stream are kept apart, so that they hide nothing that could go at once.
  ReadyQueue following;
  std::vector<Lane*> lanes;  ///< none for the host
  backend::Domain domain;    ///< the one that all its lanes share, if they do
  /// The application's operations that have not started. For transfers, its copies not yet ended.
  std::size_t backlog = 0;

  ReadyQueue& queue_for(const Node& node) noexcept {
    return node.follows() && lanes.size() > 1 && !lanes.front()->computes() ? following : ready;
  }
};

/// One device.
struct Station {
  Station(const backend::Device& its_device, Target& its_type, Precedence precedence)
      : device(&its_device), compute(precedence), transfer(precedence), type(&its_type) {}

  const backend::Device* device;
  Target compute;
  Target transfer;
  Target* type;
  bool paused = false;
  std::size_t transfers = 0;  ///< those that involve it and have not retired
  Clock::time_point last_activity{};

  [[nodiscard]] bool is_available() const noexcept {
    return !paused && compute.ready.empty() && type->ready.empty() &&
           compute.lanes.front()->in_flight.empty();
  }
};

inline bool Lane::computes() const noexcept { return target == &station->compute; }

/// The open devices of a runtime, and their types.
class Stations {
 public:
  explicit Stations(Precedence precedence) : precedence_(precedence) {}

  void attach(std::shared_ptr<backend::Stream> compute,
              std::span<const std::shared_ptr<backend::Stream>> transfer);

  /// Null if it is not attached.
  Station* find(const backend::Device& device) noexcept;
  /// These throw for a device or type that is not attached.
  Station& of(const backend::Device& device);
  Target& of(std::string_view type);

  std::deque<Lane>& lanes() noexcept { return lanes_; }

  /// Lets go of the streams, and with them the devices.
  void detach_all();

 private:
  Precedence precedence_;
  std::deque<Lane> lanes_;
  std::deque<Station> stations_;
  std::map<std::string, Target, std::less<>> types_;
};

}  // namespace hoist::schedule
