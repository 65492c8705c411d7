#include "checkpoint/convert/plan.hpp"

#include <optional>
#include <set>
#include <utility>

#include "base/fail.hpp"
#include "checkpoint/comfy_marker.hpp"
#include "checkpoint/json.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

/// A layout, or else a dtype.
struct Target {
  std::shared_ptr<const Layout> layout;
  DType dtype = DType::f32;
};

Target parse_target(std::string_view name, const LayoutRegistry& layouts) {
  const std::string lower = lower_case(name);
  std::string choices;
  for (const DType dtype :
       {DType::f32, DType::f16, DType::bf16, DType::f8_e4m3fn, DType::f8_e5m2}) {
    if (lower == name_of(dtype)) return {nullptr, dtype};
    choices.append(choices.empty() ? "the dtypes are " : ", ").append(name_of(dtype));
  }
  std::string_view separator = ", and the layouts ";
  for (const auto& layout : layouts.all()) {
    if (!layout->info().encodes) continue;
    if (lower == lower_case(layout->name())) return {layout};
    choices.append(std::exchange(separator, ", ")).append(layout->name());
  }
  fail(ErrorCode::invalid_argument, "cannot convert to {}{}; {}", quote(name),
       layouts.find(lower) ? ", which Hoist only decodes" : "", choices);
}

TensorInfo plain_tensor(std::string name, DType dtype, const Shape& shape) {
  return {std::move(name), dtype, shape, bytes_of(dtype, shape)};
}

/// A part of a weight as safetensors holds it.
TensorInfo tensor_for(const LayerName& name, std::string_view layout, const PartInfo& part) {
  if (part.name != "weight" && companion_name(part.name) != part.name) {
    fail(ErrorCode::unsupported,
         "{}: a file cannot hold its part {}, unless that is named weight_*", layout,
         quote(part.name));
  }
  TensorInfo tensor{name.with(part.name), part.dtype, part.shape, part.bytes};
  if (is_block_type(part.dtype)) {
    const auto [elements, bytes] = block_of(part.dtype);
    tensor.dtype = DType::u8;
    if (tensor.shape.empty() || tensor.shape.back() % elements != 0) {
      tensor.shape = {part.bytes};
    } else {
      tensor.shape.back() = tensor.shape.back() / elements * bytes;
    }
  }
  // ComfyUI takes either, and older versions of safetensors know no E8M0.
  if (layout == "mxfp8" && part.dtype == DType::f8_e8m0) tensor.dtype = DType::u8;
  return tensor;
}

/// Null if the layout cannot hold the shape, or its blocks would span rows.
std::optional<std::vector<PartInfo>> parts_for(const Layout& layout, const Shape& shape) try {
  std::vector<PartInfo> parts = layout.parts(shape);
  if (shape.back() % block_of(parts.front().dtype).elements != 0) return std::nullopt;
  return parts;
} catch (const Error& error) {
  if (error.code() != ErrorCode::invalid_argument) throw;
  return std::nullopt;
}

class ConversionPlanner {
 public:
  ConversionPlanner(const Checkpoint& checkpoint, std::string_view to,
                    const ConvertOptions& options)
      : checkpoint_(checkpoint), options_(options), target_(parse_target(to, options.layouts)) {}

  ConversionPlan plan() && {
    const Metadata& metadata = checkpoint_.metadata();
    if (const auto table = metadata.find(marker_table_key); table != metadata.end()) {
      source_table_ = parse_marker_table(checkpoint_.path(), table->second);
    }
    std::vector<const TensorInfo*> weights;
    for (const TensorInfo& tensor : checkpoint_.tensors()) {
      if (checkpoint_.role_of(tensor) != TensorRole::weight) continue;
      weights.push_back(&tensor);
      const auto [layer, suffix] = LayerName::of(tensor.name);
      if (!companion_name(suffix).empty()) crowded_layers_.insert(layer);
    }
    for (const TensorInfo* weight : weights) {
      add(SourceWeight::of(checkpoint_, *weight, options_.layouts));
    }
    plan_.result.converted = plan_.casts.size() + plan_.quantizations.size();
    plan_.result.copied = weights.size() - plan_.result.converted;
    carry_metadata();
    warn();
    return std::move(plan_);
  }

 private:
  void add(const SourceWeight& weight) {
    const bool is_kept = options_.keep && options_.keep(*weight.tensor);
    if (weight.lacks_decoder() && !is_kept) refuse_to_decode(weight, "");
    if (is_kept || (weight.layout && weight.layout == target_.layout)) return preserve(weight);
    if (!weight.has_values()) {
      const bool is_narrow_float = bits_of(weight.tensor->dtype) < 8;
      if (is_narrow_float) unconvertible_.push_back(weight.tensor->name);
      return preserve(weight);
    }
    const LayerName name = LayerName::of(weight.tensor->name);
    const bool is_bare_fp8 = !weight.layout && bits_of(weight.tensor->dtype) == 8;
    if (is_bare_fp8 && name.suffix == "weight" && !can_be_marked(name)) {
      unscaled_.push_back(weight.tensor->name);
    }
    if (!target_.layout) return cast_to(target_.dtype, weight);
    if (!quantize(weight)) cast_to(weight.plain_dtype(), weight);
  }

  void cast_to(DType dtype, const SourceWeight& weight) {
    if (!weight.layout && dtype == weight.tensor->dtype) {
      plan_.copies.push_back({weight.tensor, *weight.tensor});
    } else {
      plan_.casts.push_back({weight, plain_tensor(weight.tensor->name, dtype, weight.shape())});
    }
  }

  void preserve(const SourceWeight& weight) {
    const LayerName name = LayerName::of(weight.tensor->name);
    if (weight.quantization == nullptr) return cast_to(weight.tensor->dtype, weight);
    if (weight.lacks_decoder() && !is_block_type(weight.tensor->dtype)) return carry(weight);
    if (!can_be_marked(name)) {
      if (weight.lacks_decoder()) {
        refuse_to_decode(weight, ", nor keep under a name that takes no marker");
      }
      unkept_.push_back(weight.tensor->name);
      return cast_to(weight.plain_dtype(), weight);
    }
    const std::string& layout = weight.quantization->layout;
    const auto copy = [&](const std::string& suffix, const TensorInfo* from) {
      const PartInfo part{suffix, from->dtype, from->shape, from->bytes};
      plan_.copies.push_back({from, tensor_for(name, layout, part)});
    };
    copy("weight", weight.tensor);
    for (const auto& [suffix, tensor] : weight.quantization->companions) copy(suffix, tensor);
    mark(name, layout, weight);
  }

  /// Keeps a weight of an unknown layout, marked as it was, since its marker may say more than
  /// Hoist understands. Only the old marking is brought up to date.
  void carry(const SourceWeight& weight) {
    const LayerName name = LayerName::of(weight.tensor->name);
    bool has_old_names = false;
    plan_.copies.push_back({weight.tensor, *weight.tensor});
    for (const auto& [suffix, tensor] : weight.quantization->companions) {
      plan_.copies.push_back({tensor, *tensor});
      plan_.copies.back().to.name = name.with(suffix);
      has_old_names = has_old_names || tensor->name == name.with("scale_weight");
    }
    if (name.suffix != "weight") return;

    const TensorInfo* own = checkpoint_.find(name.with(marker_suffix));
    if (own != nullptr) plan_.copies.push_back({own, *own});
    if (const Marker* listed = listed_marker(name.layer)) {
      table_.emplace(name.layer, *listed);
      respelled_.push_back(weight.tensor->name);
    } else if (own == nullptr && has_old_names) {
      const std::string& layout = weight.quantization->layout;
      mark(name, layout.substr(0, layout.find('+')), weight);
    }
  }

  /// A layer's entry in the source's table, or null.
  [[nodiscard]] const Marker* listed_marker(std::string_view layer) const {
    for (const std::string_view prefix : table_prefixes) {
      if (!layer.starts_with(prefix)) continue;
      const LayerName bare{layer.substr(prefix.size()), {}};
      if (!prefix.empty() && checkpoint_.find(bare.with("weight")) != nullptr) continue;
      const auto found = source_table_.find(bare.layer);
      if (found != source_table_.end()) return &found->second;
    }
    return nullptr;
  }

  [[noreturn]] void refuse_to_decode(const SourceWeight& weight, std::string_view more) const {
    throw Error(
        ErrorCode::unsupported,
        about(checkpoint_.path(),
              fmt::format("tensor {} has the layout {}, which Hoist cannot decode{}",
                          quote(weight.tensor->name), quote(weight.quantization->layout), more)));
  }

  /// False if this is no weight for the layout.
  bool quantize(const SourceWeight& weight) {
    const LayerName name = LayerName::of(weight.tensor->name);
    const Shape& shape = weight.shape();
    if (name.suffix != "weight" || shape.size() != 2 || elements_of(shape) == 0) return false;
    const auto parts = parts_for(*target_.layout, shape);
    if (!parts || !can_be_marked(name)) {
      (parts ? crowded_ : misshapen_).push_back(weight.tensor->name);
      return false;
    }
    QuantizeStep& step = plan_.quantizations.emplace_back(QuantizeStep{weight, target_.layout, {}});
    const std::string& layout = target_.layout->name();
    for (const PartInfo& part : *parts) step.to.push_back(tensor_for(name, layout, part));
    mark(name, layout, weight);
    return true;
  }

  [[nodiscard]] bool can_be_marked(const LayerName& name) const {
    return name.suffix == "weight" && !crowded_layers_.contains(name.layer);
  }

  void mark(const LayerName& name, const std::string& layout, const SourceWeight& weight) {
    const Quantization* before = weight.quantization;
    const Marker marker{
        .format = layout,
        .shape = weight.shape(),
        .dtype = before != nullptr ? before->original_dtype : weight.tensor->dtype,
        .full_precision_product = before != nullptr && before->full_precision_product};
    const std::string json = spell_marker(marker);
    plan_.marks.push_back({json, plain_tensor(name.with(marker_suffix), DType::u8, {json.size()})});
    table_.emplace(name.layer, marker);
  }

  /// Readers differ in which marking they know, so the table repeats the marker tensors.
  void carry_metadata() {
    plan_.metadata = checkpoint_.metadata();
    const std::string key(marker_table_key);
    plan_.metadata.erase(key);
    if (!table_.empty()) plan_.metadata[key] = spell_marker_table(table_);
  }

  void warn() {
    std::vector<std::string>& warnings = plan_.result.warnings;
    const auto warn_of = [&](const std::vector<std::string>& names, const std::string& text) {
      if (!names.empty()) warnings.push_back(text + ": " + quote_all(names));
    };
    warn_of(unconvertible_, "copied as they are, since Hoist does not cast 4- and 6-bit floats");
    warn_of(unscaled_, "not decoded, since their scales follow no convention that Hoist knows");
    warn_of(crowded_, "not quantized, since other tensors of their layers are named like scales");
    warn_of(unkept_,
            "decoded and not kept, since safetensors can mark only a LAYER.weight that "
            "has no neighbor named like a scale");
    warn_of(respelled_, "kept, but their entries in " + std::string(marker_table_key) +
                            " have only the fields that Hoist knows");
    std::vector<std::string> garbled;
    for (const auto& [key, value] : plan_.metadata) {
      if (!is_utf8(key) || !is_utf8(value)) garbled.push_back(key);
    }
    warn_of(garbled, "bytes that are not UTF-8 became U+FFFD in the metadata");
    if (!target_.layout) return;
    warn_of(misshapen_,
            "not quantized, since " + target_.layout->name() + " cannot hold their rows");
    if (table_.empty() && misshapen_.empty() && crowded_.empty()) {
      warnings.emplace_back("nothing was quantized: that takes a matrix named LAYER.weight");
    }
  }

  const Checkpoint& checkpoint_;
  const ConvertOptions& options_;
  Target target_;
  ConversionPlan plan_;
  MarkerTable source_table_;
  MarkerTable table_;
  /// Layers with a tensor that a marker would turn into a companion.
  std::set<std::string_view> crowded_layers_;
  /// Weights, for warnings.
  std::vector<std::string> unconvertible_, unscaled_, misshapen_, crowded_, unkept_, respelled_;
};

}  // namespace

std::vector<TensorInfo> ConversionPlan::tensors() const {
  std::vector<TensorInfo> all;
  all.reserve(copies.size() + casts.size() + quantizations.size() + marks.size());
  for (const CopyStep& step : copies) all.push_back(step.to);
  for (const CastStep& step : casts) all.push_back(step.to);
  for (const QuantizeStep& step : quantizations)
    all.insert(all.end(), step.to.begin(), step.to.end());
  for (const MarkStep& step : marks) all.push_back(step.to);
  return all;
}

ConversionPlan plan_conversion(const Checkpoint& checkpoint, std::string_view to,
                               const ConvertOptions& options) {
  return ConversionPlanner(checkpoint, to, options).plan();
}

}  // namespace hoist::checkpoint
