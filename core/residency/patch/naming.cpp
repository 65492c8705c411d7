#include "residency/patch/naming.hpp"

#include <algorithm>
#include <utility>

namespace hoist::residency {
namespace {

struct Ending {
  std::string_view text;
  AdapterRole role;
};

constexpr Ending endings[] = {
    {".lora_down.weight", AdapterRole::down},
    {".lora_up.weight", AdapterRole::up},
    {".lora.down.weight", AdapterRole::down},
    {".lora.up.weight", AdapterRole::up},
    {"_lora.down.weight", AdapterRole::down},
    {"_lora.up.weight", AdapterRole::up},
    {".lora_linear_layer.down.weight", AdapterRole::down},
    {".lora_linear_layer.up.weight", AdapterRole::up},
    {".alpha", AdapterRole::alpha},
    {".diff", AdapterRole::delta},
    {".diff_b", AdapterRole::bias_delta},
    {".w_norm", AdapterRole::delta},
    {".b_norm", AdapterRole::bias_delta},
};

/// PEFT's. The adapter's name and ".weight" may follow.
constexpr Ending peft_marks[] = {
    {".lora_A", AdapterRole::down},
    {".lora_B", AdapterRole::up},
    {".lora_embedding_A", AdapterRole::embedding_down},
    {".lora_embedding_B", AdapterRole::embedding_up},
};

constexpr std::pair<std::string_view, std::string_view> marks_of_other_methods[] = {
    {".dora_scale", "DoRA"},
    {".lora_magnitude_vector", "DoRA"},
    {".hada_w1_a", "LoHa"},
    {".lokr_w1", "LoKr"},
    {".lokr_w1_a", "LoKr"},
    {".lora_mid", "LoCon with Tucker decomposition"},
    {".lora_E", "AdaLoRA"},
    {".oft_blocks", "OFT"},
    {".oft_diag", "OFT"},
    {".oft_R", "OFT"},
    {".ia3_l", "IA3"},
    {".lora_a", "llama.cpp's or MLX's layout of LoRA"},
    {".set_weight", "replacing a weight"},
    {".reshape_weight", "resizing a weight"},
};

constexpr std::string_view dotted_prefixes[] = {
    "base_model.model.", "model.",          "diffusion_model.", "transformer.", "unet.",
    "text_encoder.",     "text_encoder_2.", "text_encoder_3.",
};
constexpr std::string_view flat_prefixes[] = {
    "lora_unet_", "lora_transformer_", "lora_te_", "lora_te1_",
    "lora_te2_",  "lora_te3_",         "lycoris_",
};

/// Where `mark` stands in `name` as a whole part between dots.
std::size_t find_mark(std::string_view name, std::string_view mark) noexcept {
  const std::size_t at = name.rfind(mark);
  if (at == name.npos) return at;
  const std::string_view rest = name.substr(at + mark.size());
  return rest.empty() || rest.front() == '.' ? at : name.npos;
}

bool remove_any_prefix(std::string_view& name, std::span<const std::string_view> prefixes) {
  const auto found =
      std::ranges::find_if(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
  if (found != prefixes.end()) name.remove_prefix(found->size());
  return found != prefixes.end();
}

std::string flattened(std::string_view name) {
  std::string flat(name);
  std::ranges::replace(flat, '.', '_');
  return flat;
}

/// More than any real name has.
constexpr std::size_t most_prefixes = 6;

}  // namespace

AdapterName parse_adapter_name(std::string_view tensor) noexcept {
  for (const auto& [mark, method] : marks_of_other_methods) {
    if (find_mark(tensor, mark) != tensor.npos) return {tensor, AdapterRole::other_method, method};
  }
  for (const auto& [text, role] : endings) {
    if (tensor.ends_with(text)) return {tensor.substr(0, tensor.size() - text.size()), role};
  }
  for (const auto& [text, role] : peft_marks) {
    if (const std::size_t at = find_mark(tensor, text); at != tensor.npos) {
      const bool is_bias = role == AdapterRole::up && tensor.ends_with(".bias");
      return {tensor.substr(0, at), is_bias ? AdapterRole::up_bias : role};
    }
  }
  return {tensor,
          tensor.ends_with(".base_layer.weight") ? AdapterRole::base_copy : AdapterRole::bare};
}

bool is_for_one_of_several_encoders(std::string_view key) noexcept {
  constexpr std::string_view prefixes[] = {"lora_te1_",     "lora_te2_",       "lora_te3_",
                                           "text_encoder.", "text_encoder_2.", "text_encoder_3."};
  return remove_any_prefix(key, prefixes);
}

BaseNames::BaseNames(std::span<const BaseTensor> base) {
  constexpr std::string_view weight = ".weight";
  for (const BaseTensor& tensor : base) {
    std::string_view name = tensor.name;
    for (std::size_t prefixes = 0; prefixes < most_prefixes; ++prefixes) {
      add(dotted_, std::string(name), 2 * prefixes, tensor);
      add(flat_, flattened(name), 2 * prefixes, tensor);
      if (name.ends_with(weight)) {
        const std::string_view stem = name.substr(0, name.size() - weight.size());
        add(dotted_, std::string(stem), 2 * prefixes + 1, tensor);
        add(flat_, flattened(stem), 2 * prefixes + 1, tensor);
      }
      if (!remove_any_prefix(name, dotted_prefixes)) break;
    }
  }
}

void BaseNames::add(Index& index, std::string name, std::size_t distance,
                    const BaseTensor& tensor) {
  Matches& matches = index[std::move(name)];
  if (distance < matches.distance) matches = {distance, {}};
  if (distance == matches.distance) matches.tensors.push_back(&tensor);
}

const BaseTensor* BaseNames::find(std::string_view name) const {
  const auto found = dotted_.find(std::string(name));
  return found != dotted_.end() && found->second.distance == 0 ? found->second.tensors[0] : nullptr;
}

std::span<const BaseTensor* const> BaseNames::match(std::string_view key) const {
  for (std::size_t prefixes = 0; prefixes < most_prefixes; ++prefixes) {
    if (const auto found = dotted_.find(std::string(key)); found != dotted_.end()) {
      return found->second.tensors;
    }
    if (!remove_any_prefix(key, dotted_prefixes)) break;
  }
  if (!remove_any_prefix(key, flat_prefixes)) return {};
  const auto found = flat_.find(flattened(key));
  if (found == flat_.end()) return {};
  return found->second.tensors;
}

}  // namespace hoist::residency
