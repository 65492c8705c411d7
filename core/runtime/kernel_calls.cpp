// Named kernels as operations.
#include <algorithm>
#include <tuple>
#include <utility>

#include "base/access.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

OperationOptions with_buffers_of(const KernelCall& call, OperationOptions options) {
  for (const Argument& argument : call.arguments) {
    const Buffer& buffer = argument.buffer;
    const auto is_it = [&](const Region& region) {
      const Buffer& other = region.buffer;
      return Access::memory(other) == Access::memory(buffer) &&
             Access::offset(other) == Access::offset(buffer) && other.bytes() == buffer.bytes();
    };
    if (buffer.bytes() > 0 && std::ranges::none_of(options.reads, is_it) &&
        std::ranges::none_of(options.writes, is_it)) {
      options.writes.emplace_back(buffer);
    }
  }
  return options;
}

}  // namespace

KernelLibrary Runtime::kernels() const { return Access::make<KernelLibrary>(parts_->kernels); }

Operation Runtime::submit(const Device& device, KernelCall call,
                          const OperationOptions& options) const {
  // Here, so that a build holds up the caller and not the scheduler.
  std::ignore = parts_->kernels->resolve(*parts_->open(device).device, call.name);
  const OperationOptions declared = with_buffers_of(call, options);
  return submit(
      device,
      [library = kernels(), call = std::move(call)](const Stream& stream) {
        library.launch(stream, call);
      },
      declared);
}

}  // namespace hoist
