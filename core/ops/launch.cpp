#include <algorithm>
#include <utility>

#include "backend/memory.hpp"
#include "backend/module.hpp"
#include "backend/stream.hpp"
#include "base/access.hpp"
#include "base/fail.hpp"
#include "hoist/kernel.hpp"
#include "hoist/stream.hpp"
#include "memory/stream_order.hpp"

namespace hoist {
namespace {

void require_on(const backend::Device& device, const backend::Device& owner, const char* what) {
  if (&owner != &device) {
    fail(ErrorCode::invalid_argument, "{}: cannot launch with {} of {}", device.id(), what,
         owner.id() == device.id() ? "another runtime" : owner.id());
  }
}

}  // namespace

Kernel Module::kernel(const std::string& name) const {
  return Access::make<Kernel>(
      std::make_shared<const backend::Kernel>(backend::Kernel{module_, module_->find(name)}));
}

void Stream::launch(const Kernel& kernel, const LaunchShape& shape,
                    const std::vector<Argument>& arguments) const {
  const backend::Device& device = stream_->device();
  const auto& [owner, handle] = *Access::kernel(kernel);
  require_on(device, owner->device(), "a kernel");

  std::vector<std::shared_ptr<const void>> in_use{owner};
  std::vector<hoist_argument> raw;
  for (const auto& [buffer, value] : arguments) {
    static constexpr std::uint64_t null_address = 0;
    if (const backend::Memory* memory = Access::memory(buffer).get()) {
      require_on(device, memory->device(), "a buffer");
      // Only the validation layer is told its size.
      raw.push_back({memory->at(Access::offset(buffer)), nullptr,
                     device.validator() != nullptr ? buffer.bytes() : 0});
      memory::prepare_for(buffer, *stream_);
      in_use.push_back(memory::hold_for(buffer, *stream_));
    } else if (value.empty()) {
      raw.push_back({{}, &null_address, sizeof null_address});
    } else {
      raw.push_back({{}, value.data(), value.size()});
    }
  }

  hoist_launch launch{};
  launch.struct_size = sizeof launch;
  std::ranges::copy(shape.groups, launch.groups);
  std::ranges::copy(shape.group_size, launch.group_size);
  launch.shared_bytes = shape.shared_bytes;
  launch.argument_count = static_cast<std::uint32_t>(raw.size());
  launch.arguments = raw.data();
  stream_->queue("launch a kernel", device.groups().kernels.kernel_launch, handle,
                 static_cast<const hoist_launch*>(&launch));
  stream_->retain(std::move(in_use));
}

}  // namespace hoist
