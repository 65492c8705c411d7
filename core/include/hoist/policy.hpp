// Which precision, place, kernels and memory suit a device. Questions and answers are plain values,
// so a device need not be present to be asked about. docs/policy.md has the rules.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/config.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/units.hpp"

namespace hoist {

namespace policy {
struct Tables;
}

/// What a model does in a pipeline.
enum class Role : std::uint8_t { main, text_encoder, decoder };
/// How a device holds models. docs/models.md describes each.
enum class Mode : std::uint8_t { high, normal, low, none, shared, disabled };
/// The device in question, or the host with its CPU.
enum class Side : std::uint8_t { host, device };
/// How a framework runs a model.
enum class Precision : std::uint8_t { fp32, autocast, native_fp16 };

HOIST_API std::string_view name_of(Role role) noexcept;
HOIST_API std::string_view name_of(Mode mode) noexcept;
HOIST_API std::string_view name_of(Side side) noexcept;
HOIST_API std::string_view name_of(Precision precision) noexcept;
/// In any letter case, with hyphens or underscores. They throw ErrorCode::invalid_argument.
HOIST_API Role parse_role(std::string_view name);
HOIST_API Mode parse_mode(std::string_view name);
HOIST_API Precision parse_precision(std::string_view name);

/// Sentences for a user, in the order in which the decisions were made.
using Reasons = std::vector<std::string>;

/// A device as the policy sees it: from Device::profile, or described by hand.
struct DeviceProfile {
  std::string backend{};  ///< also one without a plugin, such as "metal" or "directml"
  std::string name{};
  std::string architecture{};  ///< "8.6", "sm_86" or "gfx1100"
  std::uint64_t free_bytes = 0;
  std::vector<DType> dtypes{};  ///< those that it reports to compute in; empty if not known
  bool shares_host_memory = false;
  Mode mode = Mode::normal;
};

struct ModelProfile {
  Role role = Role::main;
  std::uint64_t parameters = 0;
  std::uint64_t bytes = 0;         ///< as held; only placement asks
  std::vector<DType> tolerates{};  ///< of f16, bf16 and f32; empty for all
  /// A dtype to keep the weights in. It is granted unless it is wider than the policy's own
  /// answer, or the device cannot cast it.
  std::optional<DType> requested{};
};

struct DTypeChoice {
  DType weight_dtype = DType::f32;   ///< to hold this model's weights in
  DType compute_dtype = DType::f32;  ///< and to compute it in
  DType decoder_dtype = DType::f32;  ///< for a decoder on the same device
  DType text_encoder_dtype = DType::f16;
  bool fp8_compute = false;
  bool tf32 = false;
  bool tensor_cores = false;
  bool tune_convolutions =
      false;  ///< timing each algorithm pays off, as cuDNN's benchmark mode does
  Reasons reasons{};
};

struct PlacementChoice {
  Side runs_on = Side::device;
  Side rests_on = Side::host;  ///< between uses
  Side first_loaded_to = Side::device;
  Side results_rest_on = Side::host;  ///< what it hands to the next model
  Reasons reasons{};
};

/// Attention kernels by name, each with its version, which may be empty. The built-in tables know
/// "sparge", "sage", "xformers" and "framework", which is the framework's own.
using InstalledKernels = std::map<std::string, std::string, std::less<>>;

struct AttentionChoice {
  std::vector<std::string> kernels{};  ///< best first; if there is none, use plain products
  /// Within "framework", best first: "cudnn", "flash", "efficient", "math".
  std::vector<std::string> framework_order{};
  Reasons reasons{};
};

struct ExecutionRequest {
  std::string backend{};            ///< where the model runs
  std::string requested_backend{};  ///< where it was meant to, if it fell back
  std::string family{};             ///< in any letter case; empty is "unknown"
  bool autocast = false;
  bool native_fp16 = false;
  bool compile = false;
  std::string framework_version{};  ///< "2.6.0+cu124"
  bool autocast_available = true;   ///< whether the framework has it for this device
  bool in_framework = true;         ///< false for a model that another engine runs
};

struct ExecutionChoice {
  Precision precision = Precision::fp32;
  bool compiled = false;
  bool graph_capture = false;           ///< whether the compiler may record device graphs
  std::vector<std::string> warnings{};  ///< one for each option that was dropped
  Reasons reasons{};
};

/// What a host has seen to work for its own models.
struct Verified {
  std::vector<std::string> families{};
  std::vector<std::string> backends{};
  std::vector<Precision> precisions{};
  bool compile = false;  ///< whether they also work compiled, in those precisions
};

struct MemoryRequest {
  std::uint64_t ram_bytes = 0;            ///< the container's limit, where that is lower
  std::uint64_t working_memory = 0;       ///< that the caller needs for activations
  std::optional<std::uint64_t> budget{};  ///< an explicit one
  std::string system{};                   ///< "linux" or "windows"; empty for this one
};

struct MemoryChoice {
  std::uint64_t budget_bytes = 0;
  std::uint64_t driver_reserve_bytes = 0;
  std::uint64_t working_memory_bytes = 0;
  std::uint64_t pinned_bytes = 0;
  std::optional<std::uint64_t> most_resident_bytes{};  ///< of one model, besides its ring
  unsigned transfer_streams = 0;
  Seconds free_figure_lifetime{};  ///< for how long a driver's figure of free memory is reused
  Reasons reasons{};
};

/// Tables, and pure functions over them. A value: copies are independent. What is added later wins.
/// A bad table throws ErrorCode::bad_config with its file and line, and changes nothing. A question
/// that makes no sense throws ErrorCode::invalid_argument.
class HOIST_API Policy {
 public:
  /// The built-in tables alone.
  Policy();
  /// `base`, and then what the config says under [policy].
  explicit Policy(const Config& config, const Policy& base = {});

  Policy& read_file(const std::filesystem::path& file);
  Policy& read_text(std::string_view toml);
  Policy& add(const Verified& verified);
  /// f16 or f32 for every model, whatever the tables say. Empty undoes it.
  Policy& force(std::optional<DType> dtype);

  [[nodiscard]] DTypeChoice dtypes(const DeviceProfile& device, const ModelProfile& model) const;
  [[nodiscard]] PlacementChoice placement(const DeviceProfile& device, const ModelProfile& model,
                                          std::uint64_t host_free_bytes) const;
  [[nodiscard]] AttentionChoice attention(const DeviceProfile& device,
                                          const InstalledKernels& installed,
                                          Role role = Role::main) const;
  [[nodiscard]] ExecutionChoice execution(const ExecutionRequest& request) const;
  [[nodiscard]] MemoryChoice memory(const DeviceProfile& device,
                                    const MemoryRequest& request) const;

 private:
  friend struct Access;
  std::shared_ptr<const policy::Tables> tables_;
};

}  // namespace hoist
