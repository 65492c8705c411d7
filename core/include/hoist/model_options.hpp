#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/patch.hpp"
#include "hoist/policy.hpp"
#include "hoist/progress.hpp"
#include "hoist/units.hpp"

namespace hoist {

/// Tensors that are used together, and therefore leased and moved together.
struct Group {
  std::string name;
  std::vector<std::string> tensors;
};

/// One group for each layer, in natural order. A name belongs to the group that ends at its first
/// number ("h.3.mlp.weight" to "h.3"), or else before its last dot ("wte.weight" to "wte").
HOIST_API std::vector<Group> group_by_layer(const Checkpoint& checkpoint);

struct ModelOptions {
  std::string name{};  ///< for messages and Runtime::models; by default, the checkpoint's path
  /// The most that this model may reserve on the device, besides the device's own budget.
  std::optional<std::uint64_t> memory{};
  /// The most that it may keep in host memory, besides host.weights.
  std::optional<std::uint64_t> host_memory{};
  /// f32, f16 or bf16: what leases give floating-point and quantized weights as. By default
  /// everything is as stored.
  std::optional<DType> dtype{};
  /// By default group_by_layer. A tensor that is in no group is never loaded, and one that is in
  /// several is held once.
  std::vector<Group> groups{};
  /// The groups that one pass leases, in order and with repeats; by default, each group once.
  /// Only a hint for the first passes, after which the real order is known.
  std::vector<std::string> order{};
  /// How long the kernels of one pass take. Also a hint, on a device that can time them.
  std::optional<Seconds> compute_time{};
  /// Turned off, nothing moves until it is leased.
  bool prefetch = true;
  std::uint8_t priority = 128;  ///< lower ones are evicted first
  bool stays = false;           ///< never evicted to make room
  bool full = false;            ///< loading fails unless all of it can be resident
  /// The shapes of quantized weights without their layout's padding, which files do not record.
  std::map<std::string, Shape, std::less<>> shapes{};
  /// As Model::with_patches, but the unpatched weights are not loaded first.
  std::vector<Patch> patches{};
  /// Decides its place if no device is named, and its dtype if that is automatic.
  Role role = Role::main;
  /// The policy chooses the dtype, and takes `dtype` as ModelProfile::requested.
  bool auto_dtype = false;
  /// What the policy may choose from, of f16, bf16 and f32. Empty for all.
  std::vector<DType> tolerates{};
  /// Exceptions to `dtype`, such as norms that stay f32, by their names in the groups.
  std::map<std::string, DType, std::less<>> dtypes{};
  /// With it, `load` returns when the resident weights have arrived. If it cancels, there is no
  /// model, and those that were evicted for it come back with their next lease.
  OnProgress on_progress{};
};

/// What became of the options that were left to the policy.
struct ModelChoice {
  std::string device{};
  std::optional<DType> dtype{};          ///< what leases give weights as; empty for as stored
  std::optional<DType> compute_dtype{};  ///< for the application's kernels, if the policy chose
  /// At the host, its device memory is freed after residency.idle_timeout without a lease.
  Side rests_on = Side::host;
  /// To the host, it takes no device memory and evicts nothing until it is leased or prepared.
  Side first_loaded_to = Side::device;
  Reasons reasons{};
};

struct PrepareOptions {
  /// Room to keep free of weights on the models' devices, until the next `prepare`.
  std::uint64_t working_memory = 0;
  bool full = false;  ///< fail unless all of every model can be resident
  /// With it, `prepare` returns when the resident weights have arrived. If it cancels, the models
  /// that still lack some are unloaded.
  OnProgress on_progress{};
};

}  // namespace hoist
