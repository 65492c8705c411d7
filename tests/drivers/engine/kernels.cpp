#include "engine/kernels.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "engine/ledger.hpp"
#include "engine/own_kernels.hpp"

namespace hoist::drivers {
namespace {

std::function<void()> bind_conform_add(Launch& launch) {
  const auto addend = launch.value<std::uint32_t>(2);
  const auto count = std::min<std::uint64_t>(launch.value<std::uint32_t>(3), launch.items());
  const auto* in = reinterpret_cast<std::uint32_t*>(launch.buffer(0, count * 4, 4, false));
  auto* out = reinterpret_cast<std::uint32_t*>(launch.buffer(1, count * 4, 4, true));
  return [=] { std::transform(in, in + count, out, [=](auto word) { return word + addend; }); };
}

struct Registry {
  Registry() { kernels.merge(own_kernels()); }

  std::mutex mutex;  // guards `kernels`
  std::map<std::string, Kernel, std::less<>> kernels{
      {"conform_add", {{8, 8, 4, 4}, bind_conform_add}}};
};

Registry& registry() {
  static auto& made = *new Registry;  // drivers are called while the process exits
  return made;
}

}  // namespace

std::uint64_t Launch::items() const {
  std::uint64_t product = 1;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    product *= std::uint64_t{groups[axis]} * group_size[axis];
  }
  return product;
}

std::byte* Launch::buffer(std::size_t index, std::size_t bytes, std::size_t alignment, bool writes,
                          std::size_t offset) {
  const auto* pointer = value<const std::byte*>(index) + offset;
  const auto span = resolve(command_.call, pointer, bytes, writes);
  if (span && span->block && reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0) {
    command_.spans.push_back(*span);
    return span->data;
  }
  if (span) {
    violation(command_.call, "argument " + std::to_string(index) +
                                 (span->block ? " is misaligned" : " is pageable host memory"));
  }
  valid_ = false;
  return nullptr;
}

std::optional<Command> Kernel::command(std::string_view call, Launch launch) const {
  if (!std::equal(parameters.begin(), parameters.end(), launch.arguments.begin(),
                  launch.arguments.end(),
                  [](std::size_t size, const auto& given) { return given.size() == size; })) {
    violation(call, "the arguments do not match the kernel's parameters");
    return std::nullopt;
  }
  launch.command_.call = call;
  launch.command_.work = bind(launch);
  if (!launch.valid_) return std::nullopt;
  return std::move(launch.command_);
}

const Kernel* find_kernel(std::string_view name) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().kernels.find(name);
  return found == registry().kernels.end() ? nullptr : &found->second;
}

void define_kernel(const std::string& name, Kernel kernel) {
  const std::lock_guard lock(registry().mutex);
  registry().kernels.emplace(name, std::move(kernel));
}

}  // namespace hoist::drivers
