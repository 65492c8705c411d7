// Adapters, and how they are applied to a model's weights.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "hoist/export.hpp"

namespace hoist {

namespace residency {
struct AdapterContents;
}

/// Changes to a model's weights: LoRA pairs in PEFT's or kohya's naming, and plain deltas. Opening
/// reads only headers and scales. Copies are the same adapter, and any thread may use it.
class HOIST_API Adapter {
 public:
  /// `path` is a checkpoint or a PEFT folder. Throws ErrorCode::not_found, ErrorCode::bad_file, or
  /// ErrorCode::unsupported for a method such as DoRA.
  static Adapter open(const std::filesystem::path& path);
  /// Like `open`, heeds the adapter_config.json beside a file named adapter_model.
  explicit Adapter(const Checkpoint& checkpoint);

  [[nodiscard]] const std::filesystem::path& path() const noexcept;
  /// What it changes: the names of its tensors without endings such as ".lora_A.weight".
  [[nodiscard]] std::vector<std::string> keys() const;

  bool operator==(const Adapter&) const noexcept = default;

 private:
  friend struct Access;
  std::shared_ptr<const residency::AdapterContents> contents_;
};

/// A tensor of the model, or some rows of it. Rows run along the outermost dimension.
struct PatchTarget {
  std::string tensor;
  std::uint64_t first_row = 0;
  std::optional<std::uint64_t> rows{};  ///< by default, all from `first_row` on
};

/// From one of `Adapter::keys` to what it changes.
using KeyMap = std::map<std::string, PatchTarget, std::less<>>;

/// Adds strength × alpha / rank × up · down, or strength × delta, to the weights that it names.
struct Patch {
  Adapter adapter;
  float strength = 1.0F;
  /// For keys that do not name their tensor. Others are matched by name.
  KeyMap key_map{};
};

}  // namespace hoist
