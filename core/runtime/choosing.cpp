// Asks the policy about the options that a model leaves open.
#include <algorithm>
#include <set>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "hoist/cast.hpp"
#include "residency/model.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

/// The weights that a model would hold, by what a dtype does to them.
struct Census {
  std::uint64_t parameters = 0;
  std::uint64_t wide_parameters = 0;  ///< those that are cast
  std::uint64_t wide_bytes = 0;
  std::uint64_t packed_bytes = 0;  ///< fp8 and quantized
  std::uint64_t other_bytes = 0;

  [[nodiscard]] std::uint64_t bytes_in(std::optional<DType> dtype) const {
    return (dtype ? bytes_of(*dtype, {wide_parameters}) : wide_bytes) + packed_bytes + other_bytes;
  }
};

Census take_census(const Checkpoint& checkpoint, const std::vector<Group>& groups) {
  std::set<const TensorInfo*> tensors;
  for (const Group& group : groups.empty() ? group_by_layer(checkpoint) : groups) {
    for (const std::string& name : group.tensors) {
      const TensorInfo* tensor = checkpoint.find(name);  // loading reports one that is missing
      if (tensor != nullptr) tensors.insert(&checkpoint.original_of(*tensor));
    }
  }

  Census census;
  for (const TensorInfo* tensor : tensors) {
    const bool is_weight = checkpoint.role_of(*tensor) == TensorRole::weight;
    const Quantization* quantization = is_weight ? checkpoint.quantization_of(*tensor) : nullptr;
    if (quantization == nullptr && !(is_weight && is_castable(tensor->dtype))) {
      census.other_bytes += tensor->bytes;
      continue;
    }
    const std::uint64_t count = elements_of(quantization ? quantization->shape : tensor->shape);
    const bool is_packed = quantization != nullptr || bits_of(tensor->dtype) < 16;
    census.parameters += count;
    census.wide_parameters += is_packed ? 0 : count;
    (is_packed ? census.packed_bytes : census.wide_bytes) += tensor->bytes;
  }
  return census;
}

DeviceProfile profile_for(const Device& device, const ModelOptions& options) {
  DeviceProfile profile = device.profile();
  profile.free_bytes = std::min(profile.free_bytes, options.memory.value_or(UINT64_MAX));
  return profile;
}

void append(Reasons& reasons, const Reasons& more) {
  reasons.insert(reasons.end(), more.begin(), more.end());
}

DTypeChoice dtypes_for(const Census& census, const Policy& policy, const Device& device,
                       const ModelOptions& options) {
  DTypeChoice choice = policy.dtypes(profile_for(device, options), {.role = options.role,
                                                                    .parameters = census.parameters,
                                                                    .tolerates = options.tolerates,
                                                                    .requested = options.dtype});
  if (census.packed_bytes > 0) {
    choice.reasons.push_back(fmt::format(
        "{} of fp8 or quantized weights stay as stored, where the device can widen them at use",
        format_size(census.packed_bytes)));
  }
  return choice;
}

/// Adds what the best device's memory decides, to a choice that has its device and dtype.
void place(ModelChoice& choice, const PlacementChoice& on_best, const Device& best,
           const ModelOptions& options) {
  append(choice.reasons, on_best.reasons);
  if (on_best.runs_on == Side::host) {
    if (choice.device != best.info().id) return;
    choice.reasons.push_back(
        fmt::format("but there is no CPU device, so it is on {}", choice.device));
  } else if (on_best.first_loaded_to == Side::host &&
             (options.stays || options.full || options.on_progress)) {
    choice.reasons.emplace_back("but its options ask for it there, so it is loaded at once");
  } else {
    choice.first_loaded_to = on_best.first_loaded_to;
  }
}

std::optional<Device> usable_cpu(const Runtime& runtime) try {
  Device cpu = runtime.device("cpu");
  if (Access::state(cpu)->mode() == Mode::disabled) return std::nullopt;
  return cpu;
} catch (const Error& error) {
  if (error.code() != ErrorCode::not_found) throw;
  return std::nullopt;
}

}  // namespace

Device Runtime::device_for(Role role) const {
  Device best = best_device();
  const DeviceProfile profile = Access::state(best)->profile(0);
  if (policy().placement(profile, {.role = role}, 0).runs_on == Side::device) return best;
  return usable_cpu(*this).value_or(best);
}

ModelChoice Runtime::choose(const Checkpoint& checkpoint, const std::optional<Device>& device,
                            const ModelOptions& options) const {
  const Policy policy = this->policy();
  const Device chosen = device ? *device : device_for(options.role);
  ModelChoice choice =
      residency::choice_as_asked(options, parts_->open(chosen).venue->facilities());
  if (device && !options.auto_dtype) return choice;

  const Census census = take_census(checkpoint, options.groups);
  DTypeChoice dtypes;
  if (options.auto_dtype) {
    dtypes = dtypes_for(census, policy, chosen, options);
    choice.dtype = dtypes.weight_dtype;
    choice.compute_dtype = dtypes.compute_dtype;
  }
  if (!device) {
    const Device best = best_device();
    const ModelProfile model{.role = options.role, .bytes = census.bytes_in(choice.dtype)};
    choice.reasons = {best_device_reason()};
    place(choice, policy.placement(profile_for(best, options), model, host_memory().free_bytes),
          best, options);
  }
  append(choice.reasons, dtypes.reasons);
  return choice;
}

}  // namespace hoist
