#include "residency/patch/peft_config.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>

#include "base/fail.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "checkpoint/json.hpp"
#include "checkpoint/message.hpp"

namespace hoist::residency {
namespace {

using checkpoint::JsonKeys;
using checkpoint::JsonValue;
using checkpoint::refuse;

constexpr std::uint64_t max_config_bytes = 1'000'000;

/// Options whose effect is not a plain sum, and what they are called.
constexpr std::pair<std::string_view, std::string_view> other_variants[] = {
    {"use_dora", "DoRA"},
    {"use_qalora", "QA-LoRA"},
    {"use_bdlora", "BD-LoRA"},
    {"arrow_config", "Arrow"},
    {"kasa_config", "KaSA"},
    {"alora_invocation_tokens", "activated LoRA"},
    {"layer_replication", "layer replication"},
    {"target_parameters", "LoRA on bare parameters"},
    {"trainable_token_indices", "trainable tokens"},
};

/// These take the first factors out of the base, so the adapter is not a change to the original.
constexpr std::string_view starts_that_change_the_base[] = {"pissa", "olora", "corda",
                                                            "astra", "loftq", "lora_ga"};

class ConfigReader {
 public:
  explicit ConfigReader(std::filesystem::path path) : path_(std::move(path)) {}

  std::vector<PeftConfig> read(std::string_view text, std::string_view part) && {
    const auto fetch = [&](std::uint64_t offset, std::span<char> into) {
      text.copy(into.data(), into.size(), offset);
    };
    checkpoint::walk_json({path_, part, text.size(), fetch}, [&](JsonKeys keys, const auto& value) {
      if (!keys.empty()) return visit(keys, value);
      if (value.kind != JsonValue::Kind::object) {
        refuse(path_, "{} is {}, not a JSON object", part, describe(value));
      }
    });
    return std::move(configs_);
  }

 private:
  void visit(JsonKeys keys, const JsonValue& value) {
    if (value.kind == JsonValue::Kind::null) return;
    const std::size_t prefix_size = keys[0].rfind('.') + 1;
    const std::string_view name = std::string_view(keys[0]).substr(prefix_size);
    const auto config = [&]() -> PeftConfig& { return config_for(keys[0].substr(0, prefix_size)); };
    refuse_other_variants(name, value);
    if (name == "alpha_pattern" && keys.size() == 2) {
      config().alpha_pattern.push_back({pattern(keys[1]), number(keys[1], value)});
    }
    if (keys.size() > 1) return;
    if (name == "peft_type" || name == "r") config();
    if (name == "lora_alpha") config().alpha = number(name, value);
    if (name == "use_rslora") config().use_rslora = flag(name, value);
    if (name == "fan_in_fan_out") config().fan_in_fan_out = flag(name, value);
  }

  void refuse_other_variants(std::string_view name, const JsonValue& value) const {
    if (name == "peft_type" && lower_case(value.text) != "lora") {
      refuse_option(name, describe(value));
    }
    if (name == "init_lora_weights") {
      for (const std::string_view start : starts_that_change_the_base) {
        if (!lower_case(value.text).starts_with(start)) continue;
        fail(ErrorCode::unsupported,
             "{}: init_lora_weights is {}, so the adapter belongs to a changed base; save it from "
             "PEFT as a plain LoRA",
             printable(path_.string()), describe(value));
      }
    }
    // A list counts by its elements, so that an empty one is not set.
    if (value.kind == JsonValue::Kind::array || value.text == "false") return;
    for (const auto& [option, method] : other_variants) {
      if (name == option) refuse_option(name, method);
    }
  }

  [[noreturn]] void refuse_option(std::string_view name, std::string_view method) const {
    fail(ErrorCode::unsupported, "{}: {} asks for {}, but only LoRA and deltas are implemented",
         printable(path_.string()), name, method);
  }

  PeftConfig& config_for(std::string prefix) {
    constexpr std::size_t most_components = 64;
    const auto found = std::ranges::find(configs_, prefix, &PeftConfig::prefix);
    if (found != configs_.end()) return *found;
    if (configs_.size() == most_components) {
      refuse(path_, "has settings for more than the limit of {} components", most_components);
    }
    return configs_.emplace_back(PeftConfig{path_, std::move(prefix)});
  }

  [[nodiscard]] double number(std::string_view name, const JsonValue& value) const {
    const std::string text = text_of(value);
    double result = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), result);
    if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(result)) {
      refuse(path_, "{} is {}, not a number", quote(name), describe(value));
    }
    return result;
  }

  [[nodiscard]] bool flag(std::string_view name, const JsonValue& value) const {
    if (value.text != "true" && value.text != "false") {
      refuse(path_, "{} is {}, not true or false", quote(name), describe(value));
    }
    return value.text == "true";
  }

  [[nodiscard]] ModulePattern pattern(const std::string& text) const {
    try {
      return ModulePattern(text);
    } catch (const std::runtime_error&) {
      refuse(path_, "{} in alpha_pattern is not a regular expression", quote(text));
    }
  }

  std::filesystem::path path_;
  std::vector<PeftConfig> configs_;
};

std::optional<File> config_beside(const std::filesystem::path& weights) {
  if (!weights.filename().string().starts_with(std::string(peft_weights_stem) + '.')) return {};
  try {
    return File(weights.parent_path() / peft_config_name);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    return {};
  }
}

void check_config_size(const std::filesystem::path& path, std::uint64_t bytes) {
  if (bytes <= max_config_bytes) return;
  refuse(path, "has {} bytes of settings, over the limit of {}", bytes, max_config_bytes);
}

}  // namespace

double PeftConfig::scale_for(std::string_view key, std::uint64_t rank) const {
  constexpr std::string_view wrapper = "base_model.model.";
  key.remove_prefix(prefix.size());
  if (key.starts_with(wrapper)) key.remove_prefix(wrapper.size());
  const auto own = std::ranges::find_if(alpha_pattern, [&](const Exception& exception) {
    try {
      return exception.modules.matches(key);
    } catch (const std::runtime_error&) {
      refuse(path, "{} in alpha_pattern takes too long to match", quote(exception.modules.text()));
    }
  });
  const auto size = static_cast<double>(rank);
  return (own == alpha_pattern.end() ? alpha : own->alpha) / (use_rslora ? std::sqrt(size) : size);
}

std::vector<PeftConfig> read_peft_configs(const Checkpoint& checkpoint) {
  if (const std::optional<File> file = config_beside(checkpoint.path())) {
    check_config_size(file->path(), file->size());
    std::string bytes(file->size(), '\0');
    file->read(0, std::as_writable_bytes(std::span(bytes)));
    auto configs = ConfigReader(file->path()).read(decode_text(bytes), "the configuration");
    if (configs.empty()) refuse(file->path(), "has none of peft_type, r and lora_alpha");
    return configs;
  }
  const auto packed = checkpoint.metadata().find("lora_adapter_metadata");
  if (packed == checkpoint.metadata().end()) return {};
  check_config_size(checkpoint.path(), packed->second.size());
  return ConfigReader(checkpoint.path()).read(packed->second, packed->first);
}

}  // namespace hoist::residency
