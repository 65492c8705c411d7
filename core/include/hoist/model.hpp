#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/checkpoint.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/plan.hpp"
#include "hoist/stream.hpp"
#include "hoist/units.hpp"

namespace hoist {

namespace residency {
class Hold;
class Model;
}  // namespace residency

/// Tensors that are used together, and therefore leased and moved together.
struct Group {
  std::string name;
  std::vector<std::string> tensors;
};

/// One group for each layer, in natural order. A name belongs to the group that ends at its first
/// number ("h.3.mlp.weight" to "h.3"), or else before its last dot ("wte.weight" to "wte").
HOIST_API std::vector<Group> group_by_layer(const Checkpoint& checkpoint);

struct ModelOptions {
  /// The most that this model may reserve; by default, what is left of the device's budget.
  std::optional<std::uint64_t> memory{};
  /// f32, f16 or bf16: floating-point tensors are cast to it on their way. Others stay as stored.
  std::optional<DType> dtype{};
  /// By default group_by_layer. A tensor that is in no group is never loaded.
  std::vector<Group> groups{};
  /// The groups that one pass leases, in order and with repeats; by default, each group once.
  /// Only a hint: any order gives right results, and this one gives them soonest.
  std::vector<std::string> order{};
  /// How long the kernels of one pass take, if known. Makes the plan and its prediction better.
  std::optional<Seconds> compute_time{};
  /// Turned off, nothing moves until it is leased.
  bool prefetch = true;
};

/// A tensor of a leased group. It keeps that group in place, inside the budget, for as long as it
/// or its buffer lives, even after the lease.
struct Weight {
  std::string_view name;
  DType dtype = DType::f32;  ///< as held
  std::span<const std::uint64_t> shape;
  Buffer buffer;

  template <class T>
  [[nodiscard]] const T* data() const {
    return buffer.data<const T>();
  }
};

/// The right to read a group's weights in work that is queued on one stream before the lease ends.
/// Neither taking nor ending it waits for that stream.
class HOIST_API Lease {
 public:
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  /// By full name, or by what follows the group's name and a dot. Throws ErrorCode::not_found.
  [[nodiscard]] Weight operator[](std::string_view name) const;
  [[nodiscard]] std::vector<Weight> weights() const;

  /// Whether the plan keeps the group resident, so that later leases find the same addresses.
  [[nodiscard]] bool is_resident() const;
  /// Extends the lease to work queued from now on in another stream of the device.
  void use_on(const Stream& stream) const;
  /// Ends the lease before its destructor does.
  void release() noexcept;

 private:
  friend class Model;
  explicit Lease(std::shared_ptr<residency::Hold> hold) noexcept : hold_(std::move(hold)) {}
  [[nodiscard]] residency::Hold& hold() const;
  std::shared_ptr<residency::Hold> hold_;
};

struct ModelStats {
  std::uint64_t leases = 0;
  /// Leases that found their group neither on the device nor on its way.
  std::uint64_t misses = 0;
  /// Bytes brought to the device, counted when a lease takes them or they are dropped unused.
  std::uint64_t bytes_moved = 0;
};

/// A checkpoint on a device, within a budget. Copies name the same model, any thread may use it,
/// and its memory is freed after the last copy, lease and weight.
class HOIST_API Model {
 public:
  /// Blocks until the group is on its way, and makes `stream` wait for it. Leases may nest. One
  /// that has no room waits for leases that other threads took, and throws
  /// ErrorCode::budget_too_small if that cannot help.
  [[nodiscard]] Lease lease(std::string_view group, const Stream& stream) const;
  /// By position in `plan().groups`.
  [[nodiscard]] Lease lease(std::size_t group, const Stream& stream) const;

  [[nodiscard]] const Plan& plan() const noexcept;
  [[nodiscard]] ModelStats stats() const;

 private:
  friend struct Access;
  explicit Model(std::shared_ptr<residency::Model> model) noexcept : model_(std::move(model)) {}
  std::shared_ptr<residency::Model> model_;
};

}  // namespace hoist
