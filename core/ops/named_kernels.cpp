#include "ops/named_kernels.hpp"

#include <algorithm>
#include <exception>

#include "backend/memory.hpp"
#include "backend/validation/scope.hpp"
#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/file_identity.hpp"
#include "base/text.hpp"
#include "memory/stream_order.hpp"

namespace hoist::ops {
namespace {

std::string text_of(const Extent& extent) {
  return fmt::format("{} x {} x {}", extent.x, extent.y, extent.z);
}

void check_definition(const KernelDefinition& definition) {
  const auto refuse = [&](const std::string& reason) {
    fail(ErrorCode::invalid_argument, "cannot add the kernel {}: {}", quote(definition.name),
         reason);
  };
  if (definition.images.empty() && !definition.on_host) {
    refuse("it has neither an image nor a host function");
  }
  if (!definition.images.empty() && definition.tilings.empty()) refuse("it has no tiling");
  for (const Tiling& tiling : definition.tilings) {
    for (const Extent& extent : {tiling.group_size, tiling.per_item}) {
      const auto [least, most] = std::minmax({extent.x, extent.y, extent.z});
      if (least == 0 || most > UINT32_MAX) {
        refuse(fmt::format("a tiling has {}, but each must be from 1 to {}", text_of(extent),
                           UINT32_MAX));
      }
    }
  }
}

std::string identity_on(const DeviceInfo& device, const std::string& name, const KnownImage& image,
                        const std::vector<Tiling>& tilings) {
  std::string text = fmt::format("{}\n{}\n{}\n{}\n{}", device.backend, device.name,
                                 device.architecture, name, image.digest);
  for (const auto& [group_size, per_item, shared_bytes] : tilings) {
    text += fmt::format("\n{}, {}, {}", text_of(group_size), text_of(per_item), shared_bytes);
  }
  return sha256_of_text(text);
}

bool is_empty(const Extent& size) { return size.x == 0 || size.y == 0 || size.z == 0; }

void declare_arguments(backend::Stream& stream, const KernelCall& call) {
  std::vector<Region> reads;
  reads.reserve(call.arguments.size());
  for (const Argument& argument : call.arguments) reads.emplace_back(argument.buffer);
  backend::validation::declare(stream, "a host function", reads);
}

// The function's buffers hold what a launch would: the memory, and not a weight's place.
void run_on_host(const Stream& stream, const KernelDefinition::HostFunction& function,
                 KernelCall call) {
  backend::Stream& queue = *Access::stream(stream);
  const backend::Device& device = queue.device();
  for (Argument& argument : call.arguments) {
    Buffer& buffer = argument.buffer;
    backend::Memory* block = Access::memory(buffer).get();
    if (block == nullptr) continue;
    if (const backend::Device& owner = block->device(); &owner != &device) {
      fail(ErrorCode::invalid_argument, "{}: cannot launch {} with a buffer of {}", device.id(),
           call.name, owner.id() == device.id() ? "another runtime" : owner.id());
    }
    memory::prepare_for(buffer, queue);
    const std::shared_ptr<backend::Memory> held(memory::hold_for(buffer, queue), block);
    buffer = Access::make<Buffer>(held, Access::offset(buffer), buffer.bytes());
  }
  if (device.validator() != nullptr) declare_arguments(queue, call);
  stream.run([function, call = std::move(call)] { function(call.size, call.arguments); });
}

}  // namespace

void NamedKernels::add(KernelDefinition definition) {
  check_definition(definition);
  Entry entry{{}, std::move(definition.tilings), std::move(definition.on_host)};
  for (KernelImage& image : definition.images) entry.images.emplace_back(std::move(image));
  const std::lock_guard lock(mutex_);
  if (!entries_.try_emplace(definition.name, std::move(entry)).second) {
    fail(ErrorCode::invalid_argument, "there is already a kernel {}", quote(definition.name));
  }
}

NamedKernels::Resolved NamedKernels::resolve(const backend::Device& device, std::string_view name) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    fail(ErrorCode::not_found, "there is no kernel {}; add it to the runtime's kernels first",
         quote(name));
  }
  Entry& entry = found->second;
  if (entry.on_host && device.capabilities().host_functions) return {.on_host = &entry.on_host};
  if (const auto known = entry.targets.find(&device); known != entry.targets.end()) {
    return {.target = &known->second};
  }
  lock.unlock();
  TunedLauncher::Target target = build(device, found->first, entry);
  lock.lock();
  return {.target = &entry.targets.try_emplace(&device, std::move(target)).first->second};
}

// An image of the device's own format that does not build says more than the others' refusals.
TunedLauncher::Target NamedKernels::build(const backend::Device& device, const std::string& name,
                                          const Entry& entry) {
  std::exception_ptr broken;
  for (const KnownImage& image : entry.images) {
    try {
      return {Access::make<Module>(modules.load(device, image)).kernel(name), entry.tilings,
              identity_on(device.info(), name, image, entry.tilings)};
    } catch (const Error& error) {
      if (!error.is_bad_input()) throw;
      if (!broken && error.code() != ErrorCode::unsupported) broken = std::current_exception();
    }
  }
  if (broken) std::rethrow_exception(broken);
  fail(ErrorCode::unsupported, "{}: the kernel {} has no {}", device.id(), quote(name),
       device.capabilities().host_functions ? "host function" : "image in a format that it loads");
}

}  // namespace hoist::ops

namespace hoist {

void KernelLibrary::add(KernelDefinition definition) const { state_->add(std::move(definition)); }

void KernelLibrary::launch(const Stream& stream, const KernelCall& call) const {
  const auto [target, on_host] = state_->resolve(Access::stream(stream)->device(), call.name);
  if (ops::is_empty(call.size)) return;
  const backend::validation::Scope scope(Access::stream(stream)->device().validator(),
                                         [&] { return "kernel " + quote(call.name); });
  if (target == nullptr) return ops::run_on_host(stream, *on_host, call);
  state_->launcher.launch(stream, *target, call);
}

std::optional<Tiling> KernelLibrary::tune(const Stream& stream, const KernelCall& call) const {
  const auto* target = state_->resolve(Access::stream(stream)->device(), call.name).target;
  if (target == nullptr || ops::is_empty(call.size)) return std::nullopt;
  return state_->launcher.tune(stream, *target, call);
}

std::optional<Tiling> KernelLibrary::winner(const Stream& stream, std::string_view name,
                                            const Extent& size) const {
  const auto* target = state_->resolve(Access::stream(stream)->device(), name).target;
  return target != nullptr ? state_->launcher.winner(*target, size) : std::nullopt;
}

KernelStats KernelLibrary::stats() const {
  return {state_->modules.loaded(), state_->launcher.trials()};
}

}  // namespace hoist
