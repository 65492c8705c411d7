#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hoist/kernel_library.hpp"
#include "ops/module_cache.hpp"
#include "ops/tuned_launcher.hpp"

namespace hoist::ops {

/// What a KernelLibrary stands for.
class NamedKernels {
 public:
  /// What a name comes to on one device: exactly one of these.
  struct Resolved {
    const TunedLauncher::Target* target = nullptr;
    const KernelDefinition::HostFunction* on_host = nullptr;
  };

  NamedKernels(std::filesystem::path tuning_file, const Log& log)
      : launcher(std::move(tuning_file), log) {}

  void add(KernelDefinition definition);
  /// Builds the kernel if need be. The result lasts as long as this does.
  Resolved resolve(const backend::Device& device, std::string_view name);

  ModuleCache modules;
  TunedLauncher launcher;

 private:
  struct Entry {
    std::vector<KnownImage> images;
    std::vector<Tiling> tilings;
    KernelDefinition::HostFunction on_host;
    std::map<const backend::Device*, TunedLauncher::Target> targets{};  ///< each keeps its device
  };

  TunedLauncher::Target build(const backend::Device& device, const std::string& name,
                              const Entry& entry);

  std::mutex mutex_;  // guards which entries and targets there are; not held while building
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace hoist::ops
