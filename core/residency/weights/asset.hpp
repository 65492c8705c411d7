#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "backend/device.hpp"
#include "hoist/checkpoint.hpp"
#include "hoist/layout.hpp"

namespace hoist::residency {

/// How a weight lies on the device, and what a lease makes of it.
enum class Form : std::uint8_t {
  plain,            ///< as stored, or cast
  packed,           ///< fp8 or quantized, and given as that
  decoded_at_use,   ///< held packed, and decoded by the device for each lease
  decoded_on_host,  ///< held decoded, because the device cannot decode or patch it
};

/// One stored tensor on the device.
struct Piece {
  const TensorInfo* tensor = nullptr;
  DType dtype = DType::u8;  ///< as held
  std::uint64_t bytes = 0;
  std::uint64_t offset = 0;  ///< in its unit
};

/// A weight with its scales, which move together.
struct Asset {
  Form form = Form::plain;
  DType dtype = DType::u8;    ///< as a lease gives it
  Shape shape{};              ///< as decoded
  std::vector<Piece> pieces;  ///< the weight, its `scales` if it is held packed, and any others

  const Quantization* quantization = nullptr;  ///< null for plain fp8 too
  std::shared_ptr<const Layout> layout{};      ///< null if it is plain, or of an unknown layout
  std::vector<const TensorInfo*> scales{};     ///< in the layout's order
  /// Set if the device decodes it by a scaled conversion, having no better way.
  std::optional<float> conversion_scale{};

  [[nodiscard]] const TensorInfo& tensor() const noexcept { return *pieces.front().tensor; }
  [[nodiscard]] bool is_held_packed() const noexcept {
    return form == Form::packed || form == Form::decoded_at_use;
  }
  [[nodiscard]] bool is_widened() const noexcept {
    return form == Form::plain && bits_of(dtype) > bits_of(tensor().dtype);
  }
  /// As a matrix: the outermost dimension by all the others.
  [[nodiscard]] std::uint64_t rows() const noexcept { return shape.empty() ? 1 : shape.front(); }
  [[nodiscard]] std::uint64_t columns() const {
    return rows() == 0 ? 0 : elements_of(shape) / rows();
  }
};

struct AssetTerms {
  const LayoutRegistry& layouts;
  const backend::Device& device;
  std::optional<DType> dtype;
  const Shape* unpadded_shape;  ///< null to go by the file
  bool must_decode_on_host;
};

/// Throws if the weight is to be decoded and its layout is unknown or its parts do not fit it.
Asset describe_asset(const Checkpoint& checkpoint, const TensorInfo& tensor,
                     const AssetTerms& terms);

/// Whether the device has a kernel ready for this conversion.
bool can_convert(const backend::Device& device, DType from, DType to);

}  // namespace hoist::residency
