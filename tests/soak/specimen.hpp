#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "support/safetensors_file.hpp"

namespace hoist::soak {

/// The files of a model and of its adapter. All values are small integers, so every sum is exact.
class Specimen {
 public:
  static constexpr std::size_t layers = 12;
  static constexpr std::size_t rows = 32;
  static constexpr std::size_t columns = 256;
  static constexpr std::size_t elements = rows * columns;

  explicit Specimen(std::size_t number) : number_(number) {
    std::vector<testing_support::StoredTensor> weights;
    std::vector<testing_support::StoredTensor> changes;
    for (std::size_t layer = 0; layer < layers; ++layer) {
      const std::string name = "h." + std::to_string(layer);
      const auto values = tabulate(elements, [&](std::size_t i) { return weight(layer, i, 0); });
      weights.push_back({name + ".weight", "F32", {rows, columns}, values});
      if (layer % 3 == 0) {
        changes.push_back({name + ".diff", "F32", {rows, columns}, tabulate(elements, change)});
      } else if (layer % 3 == 1) {
        changes.push_back({name + ".lora_A.weight", "F32", {1, columns}, tabulate(columns, down)});
        changes.push_back({name + ".lora_B.weight", "F32", {rows, 1}, tabulate(rows, up)});
      }
    }
    write_safetensors(model(), weights);
    write_safetensors(adapter(), changes);
  }

  [[nodiscard]] std::filesystem::path model() const { return folder_.path() / "model"; }
  [[nodiscard]] std::filesystem::path adapter() const { return folder_.path() / "adapter"; }

  /// Whether these are a layer's weights, with the adapter at that strength.
  [[nodiscard]] bool matches(const float* values, std::size_t layer, float strength) const {
    for (std::size_t i = 0; i < elements; ++i) {
      if (values[i] != weight(layer, i, strength)) return false;
    }
    return true;
  }

 private:
  static float up(std::size_t row) { return static_cast<float>(row % 3 + 1); }
  static float down(std::size_t column) { return static_cast<float>(column % 5); }
  static float change(std::size_t i) { return up(i / columns) * down(i % columns); }

  [[nodiscard]] float weight(std::size_t layer, std::size_t i, float strength) const {
    const auto base = static_cast<float>((number_ * layers + layer) * elements + i);
    return layer % 3 == 2 ? base : base + strength * change(i);
  }

  template <class Function>
  static std::vector<std::byte> tabulate(std::size_t count, const Function& function) {
    std::vector<float> values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = function(i);
    return testing_support::bytes_from(values);
  }

  std::size_t number_;
  testing_support::TempDir folder_;
};

}  // namespace hoist::soak
