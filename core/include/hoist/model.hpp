#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/device.hpp"
#include "hoist/export.hpp"
#include "hoist/lease.hpp"
#include "hoist/model_options.hpp"
#include "hoist/patch.hpp"
#include "hoist/plan.hpp"
#include "hoist/progress.hpp"

namespace hoist {

namespace residency {
class Clone;
}

/// Where a model is now, and what it has done. Clones that share their weights share these too.
struct ModelStats {
  std::string name;
  std::string device;
  std::uint8_t priority = 0;
  bool stays = false;

  std::uint64_t model_bytes = 0;
  std::uint64_t resident_bytes = 0;  ///< on the device or on their way, the ring aside
  std::uint64_t reserved_bytes = 0;  ///< all that it takes of the device's budget
  std::uint64_t host_bytes = 0;      ///< copies of streamed weights in host memory
  std::uint64_t pinned_bytes = 0;    ///< of those, and of the application's own memory

  std::uint64_t leases = 0;
  /// Leases that found their group neither on the device nor on its way.
  std::uint64_t misses = 0;
  /// Bytes brought to the device, counted when a lease takes them or they are dropped unused.
  std::uint64_t bytes_moved = 0;
  /// Bytes taken from the checkpoint, which the host tier saves reading and patching again.
  std::uint64_t bytes_read = 0;
};

/// A [models.NAME] of the config, with its files opened.
struct NamedModel {
  Checkpoint checkpoint;
  std::optional<Device> device;  ///< empty to place it by its role
  ModelOptions options;
};

/// A checkpoint on a device, which it shares with the runtime's other models. Copies name the same
/// model, any thread may use it, and its memory is freed after the last copy, lease and weight.
class HOIST_API Model {
 public:
  /// Blocks until the group is on its way, and makes `stream` wait for it. Leases may nest. One
  /// that has no room evicts, then waits for leases that other threads took, and throws
  /// ErrorCode::budget_too_small if that cannot help.
  [[nodiscard]] Lease lease(std::string_view group, const Stream& stream) const;
  /// By position in `groups()`.
  [[nodiscard]] Lease lease(std::size_t group, const Stream& stream) const;
  /// The same, and for each 50 ms that it is blocked it calls `on_wait`, which may cancel it.
  [[nodiscard]] Lease lease(std::string_view group, const Stream& stream,
                            const OnProgress& on_wait) const;
  [[nodiscard]] Lease lease(std::size_t group, const Stream& stream,
                            const OnProgress& on_wait) const;
  /// The same, but empty if it would have to block for longer. The group stays on its way.
  [[nodiscard]] std::optional<Lease> try_lease(std::string_view group, const Stream& stream,
                                               Seconds timeout = {}) const;
  [[nodiscard]] std::optional<Lease> try_lease(std::size_t group, const Stream& stream,
                                               Seconds timeout = {}) const;

  /// A clone with these patches in place of any that this one has. It shares the base weights,
  /// which never change, so switching between clones reloads only what differs.
  [[nodiscard]] Model with_patches(const std::vector<Patch>& patches) const;
  /// Keys of its adapters that name no weight of the model.
  [[nodiscard]] std::span<const std::string> unmatched_keys() const noexcept;

  [[nodiscard]] std::span<const std::string> groups() const noexcept;
  [[nodiscard]] const Device& device() const noexcept;
  /// Its place and dtype, with the policy's reasons.
  [[nodiscard]] const ModelChoice& choice() const noexcept;
  /// The plan in force. It changes with the room that there is and with what passes reveal.
  [[nodiscard]] Plan plan() const;
  [[nodiscard]] ModelStats stats() const;

  void set_priority(std::uint8_t priority) const;
  void set_stays(bool stays) const;
  /// Frees its device and host memory, but for what is leased. The next lease brings it back.
  void unload() const;

 private:
  friend struct Access;
  explicit Model(std::shared_ptr<residency::Clone> clone) noexcept : clone_(std::move(clone)) {}
  std::shared_ptr<residency::Clone> clone_;
};

}  // namespace hoist
