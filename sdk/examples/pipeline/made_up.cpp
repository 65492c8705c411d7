#include "made_up.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

namespace pipeline {
namespace {

using namespace hoist;

constexpr std::uint64_t width = 512;

struct Constant {
  std::string name;
  Shape shape;
  float value;
};

Checkpoint checkpoint_of(const std::vector<Constant>& constants) {
  const auto values = std::make_shared<std::vector<std::vector<float>>>();
  std::vector<MemoryTensor> tensors;
  for (const auto& [name, shape, value] : constants) {
    const std::vector<float>& own = values->emplace_back(elements_of(shape), value);
    tensors.push_back({name, DType::f32, shape, std::as_bytes(std::span(own))});
  }
  return Checkpoint::from_memory(std::move(tensors), values);
}

}  // namespace

MadeUpModels::MadeUpModels() {
  std::string folder = std::filesystem::temp_directory_path() / "hoist-pipeline-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), folder);
  }
  folder_ = folder;
}

MadeUpModels::~MadeUpModels() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void MadeUpModels::provide(Config& config, const std::string& name, int layers) const {
  const std::string key = fmt::format("models.{}.file", name);
  if (std::ranges::count(config.show(), key, &Setting::key) > 0) return;

  std::vector<Constant> weights;
  weights.reserve(layers);
  for (int layer = 0; layer < layers; ++layer) {
    weights.push_back(
        {fmt::format("blocks.{}.mix.weight", layer), {width, width}, static_cast<float>(layer)});
  }
  const std::filesystem::path file = folder_ / (name + ".safetensors");
  convert(checkpoint_of(weights), file, "f32");
  config.set(key, file.native());
}

Adapter made_up_style(int layers, float value) {
  std::vector<Constant> factors;
  for (int layer = 0; layer < layers; layer += 4) {
    factors.push_back({fmt::format("blocks.{}.mix.lora_down.weight", layer), {1, width}, value});
    factors.push_back({fmt::format("blocks.{}.mix.lora_up.weight", layer), {width, 1}, value});
  }
  return Adapter(checkpoint_of(factors));
}

}  // namespace pipeline
