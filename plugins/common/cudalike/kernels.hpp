#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/cudalike/context.hpp"
#include "hoist/plugin/groups.hpp"

namespace hoist::cudalike {

class Module final : public plugin::Module {
 public:
  /// `image` comes from Context::build_image or builtin_image.
  Module(const std::shared_ptr<Context>& context, std::string image);

  plugin::Kernel& find(const char* name) override;

 private:
  const std::string image_;  // HIP reads it again after loading it
  const Owned<vendor::Module> handle_;
  std::mutex mutex_;  // guards kernels_
  std::map<std::string, std::unique_ptr<plugin::Kernel>> kernels_;
};

}  // namespace hoist::cudalike
