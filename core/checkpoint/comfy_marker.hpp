// ComfyUI's description of a quantized layer: the JSON in a tensor `LAYER.comfy_quant`, or in a
// table in the metadata.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "hoist/dtype.hpp"

namespace hoist::checkpoint {

inline constexpr std::string_view marker_suffix = "comfy_quant";
inline constexpr std::string_view marker_table_key = "_quantization_metadata";
/// What a layer's name may lack in the table: ComfyUI strips a diffusion model's prefix.
inline constexpr auto table_prefixes =
    std::to_array<std::string_view>({"", "model.diffusion_model.", "model.model.", "net."});

struct Marker {
  std::string format;  ///< empty if none is given
  /// Those that are switched on and may change what the bytes mean, such as "convrot".
  std::set<std::string> options = {};
  std::optional<Shape> shape = {};  ///< before padding
  std::optional<DType> dtype = {};  ///< before quantizing
  bool full_precision_product = false;
};

/// By layer.
using MarkerTable = std::map<std::string, Marker, std::less<>>;

/// Both throw ErrorCode::bad_file. `name` is that of the marker's tensor.
Marker parse_marker(const std::filesystem::path& path, std::string_view name,
                    std::string_view json);
MarkerTable parse_marker_table(const std::filesystem::path& path, std::string_view json);

std::string spell_marker(const Marker& marker);
std::string spell_marker_table(const MarkerTable& table);

/// A tensor's name, cut at its last dot. The layer of a name without one is empty.
struct LayerName {
  std::string_view layer;
  std::string_view suffix;

  static LayerName of(std::string_view tensor);
  /// The name of another tensor of the same layer.
  [[nodiscard]] std::string with(std::string_view other_suffix) const;
};

/// What Quantization::companions calls a tensor with this suffix. Empty if it is no companion.
std::string_view companion_name(std::string_view suffix);

}  // namespace hoist::checkpoint
