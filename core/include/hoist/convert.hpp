// Rewrites a checkpoint in another dtype or a quantized layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "hoist/export.hpp"
#include "hoist/layout.hpp"
#include "hoist/progress.hpp"

namespace hoist {

struct ConvertOptions {
  /// Those that the checkpoint may hold, and that it may be converted to.
  LayoutRegistry layouts{};
  /// Says which weights stay as they are stored. Without it none does.
  std::function<bool(const TensorInfo& weight)> keep{};
  OnProgress on_progress{};  ///< of the bytes to write
  unsigned threads = 0;      ///< at most this many; 0 is one for each processor
};

struct ConvertResult {
  std::uint64_t file_bytes = 0;
  std::size_t converted = 0;  ///< weights that were cast, decoded or quantized
  std::size_t copied = 0;     ///< the other weights
  std::vector<std::string> warnings{};
};

/// Writes a safetensors file with the checkpoint's tensors and metadata. `to` names
/// - a castable dtype: floating-point tensors are cast, and quantized ones are decoded under their
///   own names and lose their companions; or
/// - a layout that encodes: each matrix "LAYER.weight" is quantized and marked as ComfyUI does.
///
/// Memory holds a few MiB of one tensor and its scales. `out` is replaced in one step at the end,
/// so it is untouched if the conversion fails or the process dies. A layout that cannot be decoded
/// throws ErrorCode::unsupported before anything is written, and a full disk ErrorCode::io.
HOIST_API ConvertResult convert(const Checkpoint& checkpoint, const std::filesystem::path& out,
                                std::string_view to, const ConvertOptions& options = {});

}  // namespace hoist
