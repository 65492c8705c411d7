#include "residency/weights/asset.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/fail.hpp"
#include "hoist/text.hpp"

namespace hoist::residency {
namespace {

bool is_fp8(DType dtype) { return is_castable(dtype) && bits_of(dtype) == 8; }

Piece as_stored(const TensorInfo& tensor) { return {&tensor, tensor.dtype, tensor.bytes}; }

PartInfo as_part(std::string name, const TensorInfo& tensor) {
  return {std::move(name), tensor.dtype, tensor.shape, tensor.bytes};
}

/// Checks the stored parts against the layout, and puts the scales in its order.
void find_scales(Asset& asset) {
  const auto& companions = asset.quantization->companions;
  const std::vector<PartInfo> expected = asset.layout->parts(asset.shape);
  std::vector<PartInfo> stored{as_part(expected.front().name, asset.tensor())};
  for (const auto& [suffix, tensor] : companions) stored.push_back(as_part(suffix, *tensor));
  asset.layout->validate(asset.shape, stored);
  for (const PartInfo& part : std::span(expected).subspan(1)) {
    asset.scales.push_back(companions.at(part.name));
  }
}

/// Kernels take finite scales, and could not say which weight has another.
void require_finite_scales(const Checkpoint& checkpoint, const Asset& asset) {
  for (const TensorInfo* scale : asset.scales) {
    if (scale->dtype != DType::f32) continue;
    std::vector<float> values(scale->bytes / sizeof(float));
    checkpoint.read(*scale, 0, std::as_writable_bytes(std::span(values)));
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      fail(ErrorCode::bad_file, "its scale \"{}\" is not finite", printable(scale->name));
    }
  }
}

void add_companions(Asset& asset) {
  for (const TensorInfo* scale : asset.scales) asset.pieces.push_back(as_stored(*scale));
  if (asset.quantization == nullptr) return;
  for (const auto& [suffix, tensor] : asset.quantization->companions) {
    if (std::ranges::count(asset.scales, tensor) == 0) asset.pieces.push_back(as_stored(*tensor));
  }
}

/// The factor of fp8 that has one scale or none.
std::optional<float> single_scale(const Checkpoint& checkpoint, const Asset& asset) {
  if (!is_fp8(asset.tensor().dtype) || asset.tensor().shape != asset.shape) return std::nullopt;
  float scale = 1.0F;
  if (asset.scales.empty()) return scale;
  const TensorInfo& stored = *asset.scales.front();
  if (!asset.layout->name().starts_with("float8") || stored.bytes != sizeof scale) {
    return std::nullopt;
  }
  checkpoint.read(stored, 0, std::as_writable_bytes(std::span(&scale, 1)));
  return scale;
}

bool decodes_on_device(const Checkpoint& checkpoint, Asset& asset, const AssetTerms& terms) {
  if (terms.must_decode_on_host) return false;
  if (terms.device.can_decode(asset.layout->name(), asset.dtype)) return true;
  const std::optional<float> scale = single_scale(checkpoint, asset);
  if (!scale || !can_convert(terms.device, asset.tensor().dtype, asset.dtype)) return false;
  asset.conversion_scale = scale;
  return true;
}

void describe_packed(const Checkpoint& checkpoint, Asset& asset, const AssetTerms& terms) {
  if (asset.quantization == nullptr) {
    const bool has_infinity = asset.dtype == DType::f8_e5m2;
    asset.layout = terms.layouts.at(has_infinity ? "float8_e5m2" : "float8_e4m3fn");
  } else {
    const std::string& name = asset.quantization->layout;
    asset.layout = terms.dtype ? terms.layouts.at(name) : terms.layouts.find(name);
    asset.shape = terms.unpadded_shape ? *terms.unpadded_shape : asset.quantization->shape;
    if (asset.layout) find_scales(asset);
  }

  asset.form = Form::packed;
  if (terms.dtype) {
    require_finite_scales(checkpoint, asset);
    asset.dtype = *terms.dtype;
    const bool on_device = decodes_on_device(checkpoint, asset, terms);
    asset.form = on_device ? Form::decoded_at_use : Form::decoded_on_host;
  }
  if (asset.is_held_packed()) add_companions(asset);
}

}  // namespace

Asset describe_asset(const Checkpoint& checkpoint, const TensorInfo& tensor,
                     const AssetTerms& terms) {
  Asset asset{.dtype = tensor.dtype,
              .shape = tensor.shape,
              .pieces = {as_stored(tensor)},
              .quantization = checkpoint.quantization_of(tensor)};
  if (asset.quantization != nullptr || is_fp8(tensor.dtype)) {
    try {
      describe_packed(checkpoint, asset, terms);
    } catch (const Error& error) {
      fail(error.code(), "{}: weight \"{}\": {}", printable(checkpoint.path().string()),
           printable(tensor.name), error.what());
    }
  } else if (terms.dtype && is_castable(tensor.dtype)) {
    asset.dtype = *terms.dtype;
  }
  if (!asset.is_held_packed() && asset.dtype != tensor.dtype) {
    asset.pieces.front() = {&tensor, asset.dtype, bytes_of(asset.dtype, asset.shape)};
  }
  return asset;
}

bool can_convert(const backend::Device& device, DType from, DType to) {
  if (!device.capabilities().convert) return false;
  try {
    device.prepare_conversion(from, to);
    return true;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_lost) throw;
    return false;
  }
}

}  // namespace hoist::residency
