#include <algorithm>
#include <cmath>
#include <map>
#include <system_error>
#include <utility>

#include "base/text.hpp"
#include "checkpoint/message.hpp"
#include "hoist/cast.hpp"
#include "hoist/patch.hpp"
#include "residency/patch/adapter_contents.hpp"
#include "residency/patch/naming.hpp"
#include "residency/patch/peft_config.hpp"
#include "residency/patch/values.hpp"

namespace hoist {
namespace residency {
namespace {

/// Sorts the tensors of a checkpoint into entries.
class AdapterReader {
 public:
  explicit AdapterReader(const Checkpoint& checkpoint)
      : checkpoint_(checkpoint), configs_(read_peft_configs(checkpoint)) {}

  std::vector<AdapterEntry> read() && {
    if (checkpoint_.tensors().empty()) refuse("has no tensors, so it changes nothing");
    for (const TensorInfo& tensor : checkpoint_.tensors()) sort_in(tensor);
    const bool has_endings = !entries_.empty() || std::ranges::any_of(pairs_, [](const auto& pair) {
      return pair.second.down != nullptr || pair.second.up != nullptr;
    });
    for (const auto& [key, pair] : pairs_) {
      if (pair.down == nullptr && pair.up == nullptr && pair.up_bias == nullptr) {
        if (!has_endings) bare_.push_back(pair.alpha);  // a weight may be called alpha
      } else {
        add_pair(std::string(key), pair);
      }
    }
    for (const TensorInfo* tensor : bare_) add_bare(*tensor, has_endings);
    std::ranges::sort(entries_, natural_less, &AdapterEntry::key);
    return std::move(entries_);
  }

 private:
  struct Pair {
    const TensorInfo* down = nullptr;
    const TensorInfo* up = nullptr;
    const TensorInfo* alpha = nullptr;
    const TensorInfo* up_bias = nullptr;
    bool is_embedding = false;
  };

  void sort_in(const TensorInfo& tensor) {
    const auto [key, role, method] = parse_adapter_name(tensor.name);
    if (role == AdapterRole::embedding_down) pairs_[key].is_embedding = true;
    switch (role) {
      case AdapterRole::down:
      case AdapterRole::embedding_down: return fill(pairs_[key].down, tensor);
      case AdapterRole::up:
      case AdapterRole::embedding_up: return fill(pairs_[key].up, tensor);
      case AdapterRole::alpha: return fill(pairs_[key].alpha, tensor);
      case AdapterRole::up_bias: return fill(pairs_[key].up_bias, tensor);
      case AdapterRole::delta: return add_delta(std::string(key), tensor, 1);
      case AdapterRole::bias_delta: return add_delta(std::string(key) + ".bias", tensor, 1);
      case AdapterRole::base_copy: return entries_.push_back({tensor.name});
      case AdapterRole::bare: return bare_.push_back(&tensor);
      case AdapterRole::other_method:
        decline("tensor {} is for {}, but only LoRA and deltas are implemented", quote(tensor.name),
                method);
    }
  }

  void fill(const TensorInfo*& place, const TensorInfo& tensor) const {
    if (place != nullptr) {
      refuse("tensors {} and {} have the same role; save one adapter in a file", quote(place->name),
             quote(tensor.name));
    }
    check_type(tensor);
    place = &tensor;
  }

  void check_type(const TensorInfo& tensor) const {
    if (const Quantization* quantization = checkpoint_.quantization_of(tensor)) {
      decline("tensor {} is quantized as {}, but an adapter must be of plain floats",
              quote(tensor.name), quote(quantization->layout));
    }
    if (!has_values(tensor.dtype)) {
      decline("tensor {} is {}, but an adapter must be of plain floats", quote(tensor.name),
              name_of(tensor.dtype));
    }
  }

  void add_delta(std::string key, const TensorInfo& tensor, float scale) {
    check_type(tensor);
    entries_.push_back({.key = std::move(key), .delta = &tensor, .scale = scale});
  }

  /// In a file of nothing else such tensors are deltas. Beside pairs they are more likely meant to
  /// replace a weight.
  void add_bare(const TensorInfo& tensor, bool has_endings) {
    if (config_for(tensor.name) != nullptr) {
      decline("tensor {} replaces a weight (modules_to_save or bias), which is not implemented",
              quote(tensor.name));
    }
    const bool is_float = is_castable(tensor.dtype) || tensor.dtype == DType::f64;
    if (!has_endings && (is_float || checkpoint_.quantization_of(tensor) != nullptr)) {
      add_delta(tensor.name, tensor, 1);
    } else {
      entries_.push_back({tensor.name});
    }
  }

  void add_pair(const std::string& key, const Pair& pair) {
    check_shapes(key, pair);
    const PeftConfig* config = config_for(key);
    const auto scale = static_cast<float>(scale_of(key, pair, config));
    if (!std::isfinite(scale)) refuse("the alpha of {} is too large", quote(key));

    using enum AdapterEntry::Orientation;
    auto orientation = pair.is_embedding ? transposed : upright;
    if (config != nullptr && !pair.is_embedding) {
      orientation = config->fan_in_fan_out ? likely_transposed : likely_upright;
    }
    entries_.push_back({key, pair.down, pair.up, nullptr, scale, orientation});
    if (pair.up_bias != nullptr) add_delta(key + ".bias", *pair.up_bias, scale);
  }

  void check_shapes(std::string_view key, const Pair& pair) const {
    if (pair.down == nullptr || pair.up == nullptr) {
      refuse("{} lacks its {} tensor", quote(key),
             pair.down == nullptr ? "lora_A or lora_down" : "lora_B or lora_up");
    }
    const Shape& down = pair.down->shape;
    const Shape& up = pair.up->shape;
    if (down.size() < 2 || up.size() < 2 || down[0] == 0 || down[0] != up[1] ||
        std::any_of(up.begin() + 2, up.end(), [](std::uint64_t extent) { return extent != 1; })) {
      refuse("the factors of {} are {} and {}, not [rank, in] and [out, rank]", quote(key),
             format_shape(down), format_shape(up));
    }
    if (pair.alpha != nullptr && elements_of(pair.alpha->shape) != 1) {
      refuse("tensor {} is {}, not one number", quote(pair.alpha->name),
             format_shape(pair.alpha->shape));
    }
  }

  [[nodiscard]] double scale_of(std::string_view key, const Pair& pair,
                                const PeftConfig* config) const {
    const std::uint64_t rank = pair.down->shape[0];
    if (pair.alpha != nullptr) {
      float alpha = 0;
      read_values(checkpoint_, *pair.alpha, 0, 1, {&alpha, 1});
      return alpha / static_cast<double>(rank);
    }
    if (config != nullptr) return config->scale_for(key, rank);
    if (checkpoint_.path().stem() == peft_weights_stem && key.starts_with("base_model.model.")) {
      throw Error(ErrorCode::not_found,
                  checkpoint::about(checkpoint_.path(),
                                    "has no adapter_config.json beside it to give its alpha; "
                                    "download that too, or rename the file if alpha equals rank"));
    }
    return 1;
  }

  [[nodiscard]] const PeftConfig* config_for(std::string_view key) const {
    const auto found = std::ranges::find_if(
        configs_, [&](const PeftConfig& config) { return key.starts_with(config.prefix); });
    return found == configs_.end() ? nullptr : &*found;
  }

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    checkpoint::refuse(checkpoint_.path(), format, std::forward<Args>(args)...);
  }

  template <class... Args>
  [[noreturn]] void decline(fmt::format_string<Args...> format, Args&&... args) const {
    const std::string text = fmt::format(format, std::forward<Args>(args)...);
    throw Error(ErrorCode::unsupported, checkpoint::about(checkpoint_.path(), text));
  }

  const Checkpoint& checkpoint_;
  std::vector<PeftConfig> configs_;
  std::map<std::string_view, Pair> pairs_;
  std::vector<const TensorInfo*> bare_;
  std::vector<AdapterEntry> entries_;
};

}  // namespace
}  // namespace residency

// A folder may hold the base model too.
Adapter Adapter::open(const std::filesystem::path& path) {
  const bool is_config = path.filename() == residency::peft_config_name;
  const std::filesystem::path folder = is_config ? path.parent_path() : path;
  const auto weights = (folder / residency::peft_weights_stem).concat(".safetensors");
  std::error_code ignored;
  return Adapter(
      Checkpoint::open(is_config || std::filesystem::exists(weights, ignored) ? weights : path));
}

Adapter::Adapter(const Checkpoint& checkpoint)
    : contents_(std::make_shared<residency::AdapterContents>(
          residency::AdapterContents{checkpoint, residency::AdapterReader(checkpoint).read()})) {}

const std::filesystem::path& Adapter::path() const noexcept { return contents_->checkpoint.path(); }

std::vector<std::string> Adapter::keys() const {
  std::vector<std::string> keys;
  for (const residency::AdapterEntry& entry : contents_->entries) {
    if (keys.empty() || keys.back() != entry.key) keys.push_back(entry.key);
  }
  return keys;
}

}  // namespace hoist
