#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "backend/device.hpp"
#include "hoist/kernel.hpp"

namespace hoist::backend {

class Module {
 public:
  Module(std::shared_ptr<const Device> device, ImageFormat format, std::span<const std::byte> image)
      : device_(std::move(device)) {
    device_->call("load a module", device_->groups().kernels.module_load,
                  static_cast<std::uint32_t>(format), static_cast<const void*>(image.data()),
                  std::uint64_t{image.size()}, &handle_);
  }
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() {
    if (device_->birthplace().is_inherited()) return;
    device_->release(device_->groups().kernels.module_unload, handle_);
  }

  [[nodiscard]] const Device& device() const noexcept { return *device_; }

  [[nodiscard]] hoist_kernel* find(const std::string& name) const {
    hoist_kernel* kernel = nullptr;
    device_->call("find a kernel", device_->groups().kernels.kernel_find, handle_, name.c_str(),
                  &kernel);
    return kernel;
  }

 private:
  std::shared_ptr<const Device> device_;
  hoist_module* handle_ = nullptr;
};

struct Kernel {
  std::shared_ptr<const Module> owner;
  hoist_kernel* handle;
};

}  // namespace hoist::backend
