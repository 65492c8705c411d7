// A model whose weights are small whole numbers and halves, which every type holds exactly, so that
// what is expected of patching and decoding them can be worked out here.
#pragma once

#include <bit>
#include <optional>

#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {

using Values = std::vector<float>;
inline constexpr std::uint64_t side = 32;
inline constexpr std::size_t depth = 8;

inline Values matrix_of(std::size_t layer) {
  Values values(side * side);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>((i + layer) % 5) - 2;
  return values;
}

/// Of rank one: up is the row's number modulo 3, and down is `shade` plus the column's parity.
inline Values patched(Values values, float strength, float shade) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] += strength * static_cast<float>(i / side % 3) * (shade + static_cast<float>(i % 2));
  }
  return values;
}

/// bf16 is the top half of f32.
inline Bytes as_bf16(const Values& values) {
  std::vector<std::uint16_t> halves;
  for (const float value : values) {
    halves.push_back(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16));
  }
  return bytes_from(halves);
}

/// Halved, for a scale of 2.
inline Bytes as_scaled_fp8(const Values& values) {
  constexpr std::uint8_t codes[]{0xb8, 0xb0, 0x00, 0x30, 0x38};  // -1 to 1 in e4m3
  Bytes bytes;
  for (const float value : values) bytes.push_back(std::byte{codes[static_cast<int>(value) + 2]});
  return bytes;
}

/// Layer N has "h.N.w.weight", which adapters patch in even layers, and "h.N.other", which is f32.
class Clones : public testing::Test {
 protected:
  void start(const std::string& stored, const std::vector<std::string>& settings = {}) {
    std::vector<StoredTensor> tensors;
    for (std::size_t layer = 0; layer < depth; ++layer) {
      const std::string name = "h." + std::to_string(layer);
      const Values values = matrix_of(layer);
      tensors.push_back({name + ".other", "F32", {side, side}, bytes_from(values)});
      tensors.push_back({name + ".w.weight",
                         stored,
                         {side, side},
                         stored == "F32"    ? bytes_from(values)
                         : stored == "BF16" ? as_bf16(values)
                                            : as_scaled_fp8(values)});
      if (stored != "F8_E4M3") continue;
      tensors.push_back(scalar_tensor(name + ".w.weight_scale", 2));
      tensors.push_back(marker_tensor(name + ".w", "float8_e4m3fn"));
    }
    write_safetensors(folder.path() / stored, tensors);
    checkpoint = Checkpoint::open(folder.path() / stored);
    runtime = make_runtime(settings);
    sim = runtime->device("sim");
  }

  [[nodiscard]] Adapter adapter(float shade) const {
    Values up;
    Values down;
    for (std::size_t i = 0; i < side; ++i) {
      up.push_back(static_cast<float>(i % 3));
      down.push_back(shade + static_cast<float>(i % 2));
    }
    std::vector<StoredTensor> tensors;
    for (std::size_t layer = 0; layer <= depth; layer += 2) {  // the last matches nothing
      const std::string name = "h." + std::to_string(layer) + ".w";
      tensors.push_back({name + ".lora_up.weight", "F32", {side, 1}, bytes_from(up)});
      tensors.push_back({name + ".lora_down.weight", "F32", {1, side}, bytes_from(down)});
    }
    const auto path = folder.path() / ("adapter" + std::to_string(shade));
    if (!std::filesystem::exists(path)) write_safetensors(path, tensors);
    return Adapter::open(path);
  }

  [[nodiscard]] Model load(std::optional<std::uint64_t> memory = {}) const {
    return runtime->load(*checkpoint, *sim, {.memory = memory, .dtype = DType::f32});
  }

  /// Queues a kernel that compares.
  void expect(const Weight& weight, Values values) const {
    sim->stream().run(
        [first = weight.data<float>(), values = std::move(values), name = weight.name] {
          EXPECT_TRUE(std::equal(values.begin(), values.end(), first)) << name;
        });
  }

  /// Returns what the pass added to the figures.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is also called for its checks
  ModelStats pass(const Model& model, float strength = 0, float shade = 0) const {
    const ModelStats before = model.stats();
    for (std::size_t layer = 0; layer < depth; ++layer) {
      const Lease lease = model.lease(layer, sim->stream());
      expect(lease["w.weight"], patched(matrix_of(layer), layer % 2 == 0 ? strength : 0, shade));
      expect(lease["other"], matrix_of(layer));
    }
    sim->stream().synchronize();
    ModelStats after = model.stats();
    after.bytes_moved -= before.bytes_moved;
    after.bytes_read -= before.bytes_read;
    return after;
  }

  static constexpr std::uint64_t matrix = side * side * sizeof(float);
  const TempDir folder;
  std::optional<Checkpoint> checkpoint;
  std::optional<Runtime> runtime;
  std::optional<Device> sim;
};

}  // namespace hoist::testing_support
