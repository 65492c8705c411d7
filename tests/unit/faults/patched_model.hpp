#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {

/// A checkpoint whose layer N is the matrix "h.N.w.weight", and two adapters for its even layers.
/// Leased as f32, layer 0 is widened and patched by a device that has room, layer 1 is decoded by
/// it, and the others are patched by the host. All values are small whole numbers, so all that is
/// exact.
class PatchedModel {
 public:
  static constexpr std::uint64_t side = 32;
  static constexpr std::uint64_t layer_bytes = side * side * sizeof(float);
  static constexpr std::size_t depth = 6;

  PatchedModel() {
    std::vector<StoredTensor> layers;
    layers.reserve(depth);
    for (std::size_t layer = 0; layer < depth; ++layer) layers.push_back(stored(layer));
    write_safetensors(path(), layers);
    for (const int shade : {1, 2}) write_adapter(shade);
    for (int shade = 0; shade <= 2; ++shade) {
      for (std::size_t layer = 0; layer < depth; ++layer) expected_.push_back(values(layer, shade));
    }
  }

  [[nodiscard]] std::filesystem::path path() const { return folder_.path() / "model.safetensors"; }
  [[nodiscard]] std::filesystem::path adapter_path(int shade) const {
    return folder_.path() / ("adapter" + std::to_string(shade) + ".safetensors");
  }
  [[nodiscard]] Checkpoint open() const { return Checkpoint::open(path()); }
  [[nodiscard]] std::vector<Patch> patches(int shade) const {
    return {{Adapter::open(adapter_path(shade))}};
  }

  /// Queues a kernel that compares each layer. A `shade` of 0 is no adapter.
  void queue_pass(const Model& model, int shade) const {
    const Stream stream = model.device().stream();
    for (std::size_t layer = 0; layer < depth; ++layer) {
      const Lease lease = model.lease(layer, stream);
      const void* expected = expected_[shade * depth + layer].data();
      stream.run([this, expected, found = lease["w.weight"].data<void>()] {
        ++(std::memcmp(found, expected, layer_bytes) == 0 ? right_ : wrong_);
      });
    }
  }

  /// One pass for each of these, all of whose kernels must run and find the right bytes.
  void run(const std::vector<std::pair<Model, int>>& passes) const {
    const std::size_t before = right_;
    for (const auto& [model, shade] : passes) queue_pass(model, shade);
    passes.front().first.device().stream().synchronize();
    EXPECT_EQ(right_ - before, passes.size() * depth);
  }

  /// How many kernels have been given wrong bytes, in passes that failed too.
  [[nodiscard]] std::size_t wrong() const { return wrong_; }

 private:
  static std::string name_of(std::size_t layer) { return "h." + std::to_string(layer) + ".w"; }
  static float up(std::size_t row) { return static_cast<float>(row % 3); }
  static float down(std::size_t column, int shade) {
    return static_cast<float>(shade + column % 2);
  }

  static std::vector<float> values(std::size_t layer, int shade) {
    std::vector<float> matrix(side * side);
    for (std::size_t i = 0; i < matrix.size(); ++i) {
      matrix[i] = static_cast<float>((i + layer) % 7);
      if (shade > 0 && layer % 2 == 0) matrix[i] += up(i / side) * down(i % side, shade);
    }
    return matrix;
  }

  static StoredTensor stored(std::size_t layer) {
    constexpr std::array<std::uint8_t, 7> e4m3{0x00, 0x38, 0x40, 0x44, 0x48, 0x4a, 0x4c};  // 0 to 6
    const std::vector<float> matrix = values(layer, 0);
    std::vector<std::uint16_t> as_bf16;
    std::vector<std::uint8_t> as_fp8;
    for (const float value : matrix) {
      as_bf16.push_back(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16));
      as_fp8.push_back(e4m3.at(static_cast<std::size_t>(value)));
    }
    const std::string name = name_of(layer) + ".weight";
    if (layer == 0) return {name, "BF16", {side, side}, bytes_from(as_bf16)};
    if (layer == 1) return {name, "F8_E4M3", {side, side}, bytes_from(as_fp8)};
    return {name, "F32", {side, side}, bytes_from(matrix)};
  }

  void write_adapter(int shade) const {
    std::vector<float> ups(side);
    std::vector<float> downs(side);
    for (std::size_t i = 0; i < side; ++i) {
      ups[i] = up(i);
      downs[i] = down(i, shade);
    }
    std::vector<StoredTensor> factors;
    for (std::size_t layer = 0; layer < depth; layer += 2) {
      factors.push_back({name_of(layer) + ".lora_up.weight", "F32", {side, 1}, bytes_from(ups)});
      factors.push_back(
          {name_of(layer) + ".lora_down.weight", "F32", {1, side}, bytes_from(downs)});
    }
    write_safetensors(adapter_path(shade), factors);
  }

  TempDir folder_;
  std::vector<std::vector<float>> expected_;
  mutable std::atomic<std::size_t> right_{0};
  mutable std::atomic<std::size_t> wrong_{0};
};

}  // namespace hoist::testing_support
