// A table is a list of rules. Each rule that fits a situation states some traits, over what earlier
// ones stated. The policy's answers are worked out from the traits, and cite the rules.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/policy.hpp"
#include "policy/matching.hpp"

namespace hoist::policy {

/// What a question says. The rest is left as it is here, and no trait that is asked for depends on
/// it.
struct Situation {
  DeviceProfile device{};
  std::string system{};
  Role role = Role::main;
  std::string family{};
  Precision precision = Precision::fp32;
  InstalledKernels installed{};
};

struct Traits;

struct Rule {
  /// Its reason, and how to find it: "Metal computes in f16 [metal]".
  std::string citation;
  std::vector<std::function<bool(const Situation&)>> conditions{};
  std::vector<std::function<void(Traits&, const Rule&)>> statements{};
};

template <class T>
struct Stated {
  T value{};
  const Rule* rule = nullptr;

  [[nodiscard]] std::string_view why() const {
    return rule != nullptr ? std::string_view(rule->citation) : "no table says otherwise";
  }
};

enum class Computes : std::uint8_t { no, yes, if_reported };
enum class RunsOn : std::uint8_t { host, device, device_if_f16 };
enum class FirstLoad : std::uint8_t { host, device, device_if_room };

/// docs/policy.md describes each. They point into the tables that they came from.
struct Traits {
  Stated<Computes> f16, bf16, fp8;
  Stated<std::vector<DType>> reports, preference, decoder, text_encoder;
  Stated<std::optional<DType>> weights, tight_weights;  ///< empty goes by `preference`
  Stated<double> tight_share;
  Stated<std::uint64_t> tight_margin;
  Stated<bool> tf32, tensor_cores, tune_convolutions, casts_fp8;

  Stated<RunsOn> runs_on;
  Stated<Side> rests_on, results_rest_on;
  Stated<FirstLoad> first_loaded_to;
  Stated<std::uint64_t> preload_over;
  Stated<double> preload_headroom, preload_host_share;

  std::map<std::string, Stated<bool>, std::less<>> attention;
  Stated<std::vector<std::string>> attention_order, framework_order;

  Stated<bool> autocast, native_fp16, compile, graph_capture, judges_fallbacks;
  Stated<Version> compile_from;

  Stated<std::uint64_t> driver_reserve, working_memory, most_pinned;
  Stated<std::optional<std::uint64_t>> most_resident;
  Stated<double> most_reserved_share, pinned_share;
  Stated<unsigned> transfer_streams;
  Stated<Seconds> free_figure_lifetime;
};

struct Tables {
  std::vector<Rule> rules;
  std::map<std::string, std::string, std::less<>> aliases;  ///< other name -> backend
  std::optional<DType> forced;

  /// In lower case, without an index, and with aliases resolved. Throws
  /// ErrorCode::invalid_argument.
  [[nodiscard]] std::string backend_named(std::string_view text) const;
  [[nodiscard]] Traits traits_in(Situation situation) const;
};

/// In lower case, and "unknown" for none.
std::string family_named(std::string_view text);

/// Whether the device has usable arithmetic in f32, f16, bf16 or f8_e4m3fn.
Stated<bool> computes_in(DType dtype, const Traits& traits, const DeviceProfile& device);

}  // namespace hoist::policy
