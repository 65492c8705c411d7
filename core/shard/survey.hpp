// Real models and devices as the planners see them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "hoist/split.hpp"
#include "residency/venue.hpp"
#include "residency/weights/blueprint.hpp"
#include "shard/stages.hpp"

namespace hoist::shard {

/// A stage has this many inputs and as many outputs, so that it works on one while another moves.
inline constexpr std::uint64_t buffers_each_way = 2;

using Purpose = residency::Blueprint::Purpose;

struct Seat {
  Device device;
  std::shared_ptr<residency::Venue> venue;

  [[nodiscard]] const residency::Facilities& facilities() const { return venue->facilities(); }
  /// From one activation buffer to the next.
  [[nodiscard]] std::uint64_t buffer_pitch(std::uint64_t activation_bytes) const;
  [[nodiscard]] std::uint64_t buffer_bytes(std::uint64_t activation_bytes) const {
    return 2 * buffers_each_way * buffer_pitch(activation_bytes);
  }
};

/// A model and the devices to spread it over.
struct Request {
  Checkpoint checkpoint;
  std::vector<Seat> seats;
  ModelOptions options;  ///< with nothing left to the policy
  SplitOptions split;
  LayoutRegistry layouts;

  /// Throws ErrorCode::invalid_argument.
  void validate() const;
  [[nodiscard]] std::optional<std::uint64_t> memory_on(std::size_t seat) const;
  /// Without patches.
  [[nodiscard]] std::shared_ptr<const residency::Blueprint> blueprint(const Checkpoint& source,
                                                                      ModelOptions chosen,
                                                                      const Seat& seat,
                                                                      Purpose purpose) const;
};

Workload workload_of(const residency::Blueprint& blueprint, const SplitOptions& split);

/// The whole model as each device would hold it, and what each can do.
class Survey {
 public:
  /// Allocates nothing on a device, so the links are only guessed.
  explicit Survey(const Request& request);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;
  ~Survey() = default;

  /// Throws ErrorCode::budget_too_small if the activations alone exceed every device's budget, or
  /// with `on_all` any one's. The planners see that only as a budget of 0.
  void require_room_for_buffers(bool on_all) const;
  /// Those that a split may use: for weights where the model does not fit, and for activations.
  void measure_links();

  [[nodiscard]] std::span<const Candidate> candidates() const noexcept { return candidates_; }
  /// On the first device.
  [[nodiscard]] const residency::Blueprint& whole() const noexcept { return *blueprints_.front(); }

 private:
  [[nodiscard]] std::uint64_t room_on(std::size_t seat) const;
  [[nodiscard]] DeviceCosts costs_of(std::size_t seat) const;
  void measure_handover(std::size_t seat);

  const Request& request_;
  std::vector<std::shared_ptr<const residency::Blueprint>> blueprints_;
  std::vector<Workload> workloads_;
  std::vector<Candidate> candidates_;
};

}  // namespace hoist::shard
