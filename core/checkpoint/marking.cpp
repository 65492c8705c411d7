#include "checkpoint/marking.hpp"

#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "checkpoint/catalog.hpp"
#include "checkpoint/comfy_marker.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"
#include "hoist/cast.hpp"

namespace hoist::checkpoint {
namespace {

using Companions = decltype(Quantization::companions);

/// The tensors of one layer that bear on its quantization.
struct LayerParts {
  Companions companions;
  std::optional<Marker> marker;
  bool has_old_scale = false;  ///< "scale_weight"
};

/// The layout that scales a dtype; empty unless that is fp8.
std::string_view fp8_layout(DType dtype) {
  if (dtype == DType::f8_e4m3fn) return "float8_e4m3fn";
  return dtype == DType::f8_e5m2 ? "float8_e5m2" : "";
}

const TensorInfo* scale_of(const LayerParts& parts) {
  const auto found = parts.companions.find("weight_scale");
  return found == parts.companions.end() ? nullptr : found->second;
}

/// One number, or a column of them. A bare vector could be meant for either side of a matrix.
bool scales_whole_or_rows(const TensorInfo& scale, const TensorInfo& weight) {
  return elements_of(scale.shape) == 1 ||
         (weight.shape.size() == 2 && scale.shape == Shape{weight.shape.front(), 1});
}

/// The names that tools other than ComfyUI give to the scale of an fp8 tensor.
std::vector<std::string> foreign_scale_names(const std::string& tensor) {
  const LayerName name = LayerName::of(tensor);
  std::vector<std::string> names{tensor + "_scale_inv", tensor + "_scale"};
  if (name.suffix == "_data") names.push_back(name.with("_scale"));
  if (name.suffix == "weight") {
    names.insert(names.end(), {name.with("scale"), name.with("fp8_scale")});
  }
  return names;
}

class MarkingReader {
 public:
  MarkingReader(const Catalog& catalog, std::vector<std::string>& warnings)
      : catalog_(catalog), warnings_(warnings) {}

  Markings read() && {
    apply_table();
    for (const TensorInfo& tensor : catalog_.tensors()) sort_out(tensor);
    for (const TensorInfo& tensor : catalog_.tensors()) {
      const auto [layer, suffix] = LayerName::of(tensor.name);
      LayerParts parts;
      if (suffix == "weight") {
        if (const auto found = layers_.extract(layer)) parts = std::move(found.mapped());
        judge(tensor, layer, parts);
      }
      if (!markings_.weights.contains(&tensor) && !markings_.roles.contains(&tensor)) {
        judge_foreign(tensor, std::move(parts.companions));
      }
    }
    for (const auto& [layer, parts] : layers_) {
      if (parts.marker) absent_.emplace(layer);
    }
    warn();
    return std::move(markings_);
  }

 private:
  void sort_out(const TensorInfo& tensor) {
    const auto [layer, suffix] = LayerName::of(tensor.name);
    if (is_block_type(tensor.dtype)) {
      markings_.weights[&tensor].quantization = {std::string(name_of(tensor.dtype)), tensor.shape};
    } else if (suffix == marker_suffix) {
      markings_.roles[&tensor] = TensorRole::marker;
      std::optional<Marker>& marker = layers_[layer].marker;
      if (!marker) marker = parse_marker(catalog_.path(), tensor.name, text_in(tensor));
    } else if (suffix == "scaled_fp8") {
      markings_.roles[&tensor] = TensorRole::marker;
      old_markers_[layer] = &tensor;
    } else if (const std::string_view name = companion_name(suffix); !name.empty()) {
      LayerParts& parts = layers_[layer];
      parts.has_old_scale = parts.has_old_scale || suffix == "scale_weight";
      // A newer name wins over an older one, which then has no use.
      const auto [slot, is_new] = parts.companions.try_emplace(std::string(name), &tensor);
      if (!is_new) {
        const TensorInfo* unused = name == suffix ? std::exchange(slot->second, &tensor) : &tensor;
        markings_.roles[unused] = TensorRole::marker;
      }
    }
  }

  [[nodiscard]] std::string text_in(const TensorInfo& marker) const {
    if (marker.bytes > max_marker_bytes) {
      refuse(catalog_.path(), "tensor {} has {} bytes, over the limit of {} for a marker",
             quote(marker.name), marker.bytes, max_marker_bytes);
    }
    std::string text(marker.bytes, '\0');
    catalog_.locate(marker).read(0, std::as_writable_bytes(std::span(text)));
    return text;
  }

  [[nodiscard]] const TensorInfo* weight_of(std::string_view layer) const {
    return catalog_.find(LayerName{layer, {}}.with("weight"));
  }

  void apply_table() {
    const auto table = catalog_.metadata().find(marker_table_key);
    if (table == catalog_.metadata().end()) return;
    for (auto& [layer, marker] : parse_marker_table(catalog_.path(), table->second)) {
      const TensorInfo* weight = nullptr;
      for (const std::string_view prefix : table_prefixes) {
        if (weight == nullptr) weight = weight_of(std::string(prefix).append(layer));
      }
      if (weight == nullptr) {
        absent_.insert(layer);
      } else {
        layers_[LayerName::of(weight->name).layer].marker = std::move(marker);
      }
    }
  }

  /// The nearest "scaled_fp8" above a layer, or null.
  [[nodiscard]] const TensorInfo* old_marker_over(std::string_view layer) const {
    const TensorInfo* nearest = nullptr;
    std::size_t end = 0;
    for (std::size_t depth = 0; depth < max_nesting; ++depth) {
      const auto found = old_markers_.find(layer.substr(0, end));
      if (found != old_markers_.end()) nearest = found->second;
      if (end == layer.npos) break;
      end = layer.find('.', end + 1);
    }
    return nearest;
  }

  [[nodiscard]] bool is_one(const TensorInfo& scale) const {
    if (!is_castable(scale.dtype) || elements_of(scale.shape) != 1) return false;
    float value = 0;
    cast(text_in(scale).data(), scale.dtype, &value, DType::f32, 1);
    return value == 1;
  }

  void judge(const TensorInfo& weight, std::string_view layer, const LayerParts& parts) {
    if (parts.marker) {
      mark(weight, *parts.marker, parts.companions);
    } else if (const TensorInfo* old = parts.has_old_scale ? old_marker_over(layer) : nullptr) {
      judge_old(weight, *old, parts);
    } else if (bits_of(weight.dtype) <= 8 && !is_block_type(weight.dtype)) {
      judge_unmarked(weight, parts);
    }
  }

  void judge_old(const TensorInfo& weight, const TensorInfo& old_marker, const LayerParts& parts) {
    const std::string_view layout = fp8_layout(weight.dtype);
    if (!layout.empty()) {
      const bool full_precision = elements_of(old_marker.shape) == 2;
      mark(weight, {.format = std::string(layout), .full_precision_product = full_precision},
           parts.companions);
    } else if (is_one(*scale_of(parts))) {
      // Converters give the layers that they leave alone a scale as well.
      for (const auto& [name, tensor] : parts.companions) {
        markings_.roles[tensor] = TensorRole::marker;
      }
    } else {
      spoil(weight, fmt::format("is {}, not fp8, but {} scales it", name_of(weight.dtype),
                                quote(scale_of(parts)->name)));
    }
  }

  void judge_unmarked(const TensorInfo& weight, const LayerParts& parts) {
    const TensorInfo* scale = scale_of(parts);
    const bool has_second = parts.companions.contains("weight_scale_2");
    if (scale == nullptr && !has_second) return;
    const std::string_view layout = fp8_layout(weight.dtype);
    // Every tool means the same by these. They order nibbles and blocks differently.
    if (!layout.empty() && !has_second && scales_whole_or_rows(*scale, weight)) {
      mark(weight, {.format = std::string(layout)}, parts.companions);
      if (markings_.weights[&weight].fault.empty()) inferred_.push_back(weight.name);
      return;
    }
    spoil(weight, fmt::format("is {} with scales, {}but neither a {} marker nor {} says how it is "
                              "packed; download the file again, or save it with its markers",
                              name_of(weight.dtype), has_second ? "as nvfp4 is, " : "",
                              marker_suffix, marker_table_key));
  }

  /// The scale joins the layout's name, so that the codes are never taken for the values.
  void judge_foreign(const TensorInfo& weight, Companions companions) {
    const std::string_view dtype = name_of(weight.dtype);
    if (!dtype.starts_with("f8_") || weight.shape.size() < 2) return;
    for (const std::string& name : foreign_scale_names(weight.name)) {
      const TensorInfo* scale = catalog_.find(name);
      // In a model that was only cast to fp8, such a tensor is a parameter like any other.
      if (scale == nullptr || scale->dtype == weight.dtype) continue;
      const std::string suffix(LayerName::of(name).suffix);
      companions[suffix] = scale;
      mark(weight, {.format = fmt::format("float8_{}+{}", dtype.substr(3), suffix)}, companions);
      return;
    }
  }

  void mark(const TensorInfo& weight, const Marker& marker, const Companions& companions) {
    for (const auto& [name, tensor] : companions) markings_.roles[tensor] = TensorRole::companion;
    if (marker.format.empty()) return spoil(weight, "has a marker that names no format");

    std::set<std::string> options = marker.options;
    if (companions.contains("pre_quant_scale")) options.emplace("pre_quant_scale");
    if (const auto scale = companions.find("weight_scale");
        scale != companions.end() && marker.format == fp8_layout(weight.dtype)) {
      const DType dtype = scale->second->dtype;
      if (dtype == DType::f16 || dtype == DType::bf16) {
        options.insert(fmt::format("{}_scale", name_of(dtype)));
      }
    }
    Quantization quantization{marker.format, marker.shape.value_or(weight.shape), marker.dtype,
                              companions, marker.full_precision_product};
    for (const std::string& option : options) quantization.layout += '+' + option;
    // An application's own layouts are unknown here, and are checked when they are used.
    if (const auto layout = built_in_.find(marker.format)) {
      const std::vector<PartInfo> parts = stored_parts(weight, quantization);
      try {
        if (!marker.shape) quantization.shape = layout->padded_shape(parts.front());
        if (options.empty()) layout->validate(quantization.shape, parts);
      } catch (const Error& error) {
        return spoil(weight, "does not fit its marker: " + printable(error.what()));
      }
    }
    markings_.weights[&weight].quantization = std::move(quantization);
  }

  void spoil(const TensorInfo& weight, std::string_view why) {
    const std::string fault = fmt::format("tensor {} {}", quote(weight.name), why);
    markings_.weights[&weight].fault = fault;
    if (faults_++ == 0) first_fault_ = fault;
  }

  /// A model's layers are alike, so one warning stands for all.
  void warn() const {
    const auto add = [&](const std::string& text) {
      warnings_.push_back(about(catalog_.path(), text));
    };
    if (faults_ == 1) add(first_fault_);
    if (faults_ > 1) add(fmt::format("{} ({} weights are unusable)", first_fault_, faults_));
    if (!inferred_.empty()) {
      add("taking fp8 weights that have a scale but no marker to be scaled: " +
          quote_all(inferred_));
    }
    if (!absent_.empty()) {
      add("ignoring the markers of layers that have no weight: " +
          quote_all(std::vector(absent_.begin(), absent_.end())));
    }
  }

  const Catalog& catalog_;
  std::vector<std::string>& warnings_;
  const LayoutRegistry built_in_;
  Markings markings_;
  std::unordered_map<std::string_view, LayerParts> layers_;
  std::map<std::string_view, const TensorInfo*> old_markers_;  ///< by the prefix that they cover

  std::size_t faults_ = 0;
  std::string first_fault_;
  std::vector<std::string> inferred_;
  std::set<std::string> absent_;
};

}  // namespace

std::vector<PartInfo> stored_parts(const TensorInfo& weight, const Quantization& quantization) {
  std::vector<PartInfo> parts{{"weight", weight.dtype, weight.shape, weight.bytes}};
  for (const auto& [name, tensor] : quantization.companions) {
    parts.push_back({name, tensor->dtype, tensor->shape, tensor->bytes});
  }
  return parts;
}

Markings read_markings(const Catalog& catalog, std::vector<std::string>& warnings) {
  return MarkingReader(catalog, warnings).read();
}

}  // namespace hoist::checkpoint
