#include "checkpoint/comfy_marker.hpp"

#include <array>
#include <utility>

#include "checkpoint/json.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

using Kind = JsonValue::Kind;

constexpr auto torch_dtypes = std::to_array<std::pair<std::string_view, DType>>({
    {"torch.float32", DType::f32},
    {"torch.float16", DType::f16},
    {"torch.bfloat16", DType::bf16},
});

bool is_on(const JsonValue& value) { return text_of(value) != "false" && text_of(value) != "0"; }

/// A flag that Hoist does not know counts, because ignoring one like "convrot" gives noise. Other
/// unknown fields are notes, or sizes that the shapes of the scales repeat.
bool changes_meaning(std::string_view field, const JsonValue& value) {
  if (field == "convrot" || field == "pre_quant_scale") return is_on(value);
  const bool is_flag = value.kind == Kind::other && value.text == "true";
  return is_flag && field != "per_row" && field != "per_channel" && field != "is_weight";
}

/// Takes the values of a marker's JSON, with the keys that lead to them from the marker.
class MarkerFields {
 public:
  MarkerFields(const std::filesystem::path& path, std::string_view part)
      : path_(path), part_(part) {}

  void take(Marker& marker, JsonKeys keys, const JsonValue& value) const {
    if (keys.empty()) {
      // The first tables gave each layer its bare format.
      if (value.kind == Kind::string) return take_field(marker, "format", value);
      return require(value, Kind::object, "a layer's marker", "a JSON object");
    }
    if (keys.size() == 2 && keys[0] == "params") keys = keys.subspan(1);
    if (keys.size() == 1) return take_field(marker, keys[0], value);
    if (keys.size() == 2 && keys[0] == "orig_shape") {
      require(value, Kind::natural, "an extent of orig_shape", "a whole number");
      if (marker.shape->size() == max_rank) {
        refuse(path_, "{} has a shape over the limit of {} dimensions", part_, max_rank);
      }
      marker.shape->push_back(value.natural);
    }
  }

  void require(const JsonValue& value, Kind kind, std::string_view what,
               std::string_view expected) const {
    if (value.kind == kind) return;
    refuse(path_, "{} has {} for {}, not {}", part_, describe(value), what, expected);
  }

 private:
  void take_field(Marker& marker, std::string_view field, const JsonValue& value) const {
    if (value.kind == Kind::null) return;
    if (field == "format") {
      require(value, Kind::string, "a format", "a string");
      marker.format = value.text;
    } else if (field == "orig_shape") {
      require(value, Kind::array, "orig_shape", "an array");
      marker.shape.emplace();
    } else if (field == "orig_dtype") {
      for (const auto& [name, dtype] : torch_dtypes) {
        if (value.text == name || value.text == name.substr(name.find('.') + 1)) {
          marker.dtype = dtype;
        }
      }
    } else if (field == "full_precision_matrix_mult") {
      marker.full_precision_product = is_on(value);
    } else if (changes_meaning(field, value)) {
      marker.options.emplace(field);
    }
  }

  const std::filesystem::path& path_;
  std::string_view part_;
};

}  // namespace

Marker parse_marker(const std::filesystem::path& path, std::string_view name,
                    std::string_view json) {
  const std::string part = "tensor " + quote(name);
  const MarkerFields fields(path, part);
  Marker marker;
  walk_json(path, part, json,
            [&](JsonKeys keys, const JsonValue& value) { fields.take(marker, keys, value); });
  return marker;
}

MarkerTable parse_marker_table(const std::filesystem::path& path, std::string_view json) {
  const MarkerFields fields(path, marker_table_key);
  MarkerTable table;
  walk_json(path, marker_table_key, json, [&](JsonKeys keys, const JsonValue& value) {
    if (keys.empty()) return fields.require(value, Kind::object, "its value", "a JSON object");
    if (keys[0] == "format_version") {
      const std::string version = text_of(value);
      if (version == "1" || version.starts_with("1.")) return;
      refuse(path, "{} has the format_version {}, and Hoist reads 1.x", marker_table_key,
             describe(value));
    }
    if (keys[0] != "layers") return;
    if (keys.size() == 1) return fields.require(value, Kind::object, "its layers", "a JSON object");
    fields.take(table[keys[1]], keys.subspan(2), value);
    if (table.size() > max_tensors) {
      refuse(path, "{} has more than the limit of {} layers", marker_table_key, max_tensors);
    }
  });
  return table;
}

std::string spell_marker(const Marker& marker) {
  std::string json = R"({"format": )" + json_quoted(marker.format);
  for (const std::string& option : marker.options) json += ", " + json_quoted(option) + ": true";
  if (marker.full_precision_product) json += R"(, "full_precision_matrix_mult": true)";
  for (const auto& [name, dtype] : torch_dtypes) {
    if (marker.dtype == dtype) json += R"(, "orig_dtype": )" + json_quoted(name);
  }
  if (marker.shape) json += R"(, "orig_shape": )" + format_shape(*marker.shape);
  return json + '}';
}

std::string spell_marker_table(const MarkerTable& table) {
  std::string layers;
  for (const auto& [layer, marker] : table) {
    layers += fmt::format("{}{}: {}", layers.empty() ? "" : ", ", json_quoted(layer),
                          spell_marker(marker));
  }
  return R"({"format_version": "1.0", "layers": {)" + layers + "}}";
}

LayerName LayerName::of(std::string_view tensor) {
  const std::size_t dot = tensor.rfind('.');
  if (dot == tensor.npos || dot == 0) return {{}, tensor};
  return {tensor.substr(0, dot), tensor.substr(dot + 1)};
}

std::string LayerName::with(std::string_view other_suffix) const {
  return fmt::format("{}{}{}", layer, layer.empty() ? "" : ".", other_suffix);
}

std::string_view companion_name(std::string_view suffix) {
  if (suffix == "scale_weight") return "weight_scale";
  if (suffix == "scale_input") return "input_scale";
  const bool is_companion =
      suffix.starts_with("weight_") || suffix == "input_scale" || suffix == "pre_quant_scale";
  return is_companion ? suffix : std::string_view();
}

}  // namespace hoist::checkpoint
