// SPIR-V modules: the application's, and the plugin's own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "common/device.hpp"
#include "xpu/context.hpp"

namespace hoist::xpu {

/// Dynamic shared memory goes to one more parameter, a `local` pointer after all the arguments.
class Kernel final : public common::Kernel {
 public:
  Kernel(Gpu& gpu, ze_module_handle_t module, const char* name);

  [[nodiscard]] std::uint64_t largest_group() const noexcept override {
    return std::min(gpu_.card.limits.maxGroupSizeX, gpu_.card.limits.maxTotalGroupSize);
  }
  void launch(plugin::Stream& stream, const hoist_launch& launch) override;

 private:
  void check(const hoist_launch& launch) const;

  Gpu& gpu_;
  std::string name_;
  Owned<ze_kernel_handle_t> handle_;
  std::uint32_t parameter_count_ = 0;
  std::mutex mutex_;  // guards the arguments, which the handle holds until the launch is appended
};

class Module final : public plugin::Module {
 public:
  /// `flat_addresses` has kernels use plain 64-bit pointers, which reach any byte of any block.
  Module(Gpu& gpu, std::span<const std::byte> image, bool flat_addresses);

  Kernel& find(const char* name) override;

 private:
  Gpu& gpu_;
  Owned<ze_module_handle_t> handle_;
  std::mutex mutex_;  // guards kernels_
  std::map<std::string, Kernel> kernels_;
};

/// The module of common/kernels.h.
std::unique_ptr<Module> load_own_module(Gpu& gpu);

}  // namespace hoist::xpu
