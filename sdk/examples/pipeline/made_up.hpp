// Weights that stand in for downloaded ones, so that the example runs anywhere.
#pragma once

#include <hoist/hoist.hpp>

#include <filesystem>
#include <string>

namespace pipeline {

/// Checkpoints in a temporary folder, which goes with this object.
class MadeUpModels {
 public:
  MadeUpModels();
  MadeUpModels(const MadeUpModels&) = delete;
  MadeUpModels& operator=(const MadeUpModels&) = delete;
  ~MadeUpModels();

  /// Writes a file for [models.NAME], unless the config has one. Layer N is 1 MiB of the value N.
  void provide(hoist::Config& config, const std::string& name, int layers) const;

 private:
  std::filesystem::path folder_;
};

/// A LoRA that adds `value` squared to every fourth layer.
hoist::Adapter made_up_style(int layers, float value);

}  // namespace pipeline
