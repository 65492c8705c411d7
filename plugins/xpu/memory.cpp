#include "xpu/memory.hpp"

#include <unistd.h>

#include <string>
#include <utility>

namespace hoist::xpu {
namespace {

class Memory final : public plugin::Memory {
 public:
  /// With an `owner`, it is freed at the end.
  Memory(const Gpu* owner, void* address) : pointer(address), owner_(owner) {}
  ~Memory() override {
    if (owner_ != nullptr && pointer != nullptr) free_memory(*owner_, pointer);
  }

  [[nodiscard]] hoist_native native() const noexcept override {
    return {HOIST_NATIVE_DEVICE_POINTER, pointer};
  }

  void* pointer;

 private:
  const Gpu* owner_;
};

// The driver's own refusal does not say what the limit is.
void check_size(const Gpu& gpu, std::uint64_t bytes) {
  const std::uint64_t most = gpu.card.properties.maxMemAllocSize;
  if (bytes <= most) return;
  throw plugin::Error(HOIST_OUT_OF_MEMORY,
                      "cannot allocate " + std::to_string(bytes) + " bytes at once: the driver's " +
                          "limit (maxMemAllocSize) is " + std::to_string(most));
}

const auto device_description =
    tagged<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
const auto host_description =
    tagged<ze_host_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);

}  // namespace

std::unique_ptr<plugin::Memory> allocate_on_device(Gpu& gpu, std::uint64_t bytes) {
  check_size(gpu, bytes);
  auto memory = std::make_unique<Memory>(&gpu, nullptr);
  gpu.call(gpu.api.device_allocate, gpu.context, &device_description, bytes,
           gpu.card.info.alignment, gpu.card.handle, &memory->pointer);
  // The driver backs memory at its first use, so a full device would fail some later copy instead.
  const ze_result_t result =
      gpu.api.make_resident.attempt(gpu.context, gpu.card.handle, memory->pointer, bytes);
  if (result != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE) gpu.check(gpu.api.make_resident.name, result);
  return memory;
}

std::unique_ptr<plugin::Memory> allocate_shared(Gpu& gpu, std::uint64_t bytes) {
  check_size(gpu, bytes);
  auto memory = std::make_unique<Memory>(&gpu, nullptr);
  gpu.call(gpu.api.shared_allocate, gpu.context, &device_description, &host_description, bytes,
           gpu.card.info.alignment, gpu.card.handle, &memory->pointer);
  return memory;
}

std::unique_ptr<plugin::Memory> wrap_memory(Gpu& gpu, hoist_native native, std::uint64_t bytes) {
  const auto refuse_if = [](bool wrong, const std::string& reason) {
    if (wrong) throw plugin::Error(HOIST_INVALID_ARGUMENT, "cannot import memory: " + reason);
  };
  refuse_if(native.kind != HOIST_NATIVE_DEVICE_POINTER || native.value == nullptr,
            "it is not a device pointer");
  auto properties =
      tagged<ze_memory_allocation_properties_t>(ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
  ze_device_handle_t owner = nullptr;
  gpu.call(gpu.api.memory_properties, gpu.context, native.value, &properties, &owner);
  refuse_if(properties.type == ZE_MEMORY_TYPE_UNKNOWN,
            "it was not allocated in this backend's Level Zero context");
  refuse_if(properties.type == ZE_MEMORY_TYPE_DEVICE && owner != gpu.card.handle,
            "it is on another device");
  void* base = nullptr;
  std::size_t size = 0;
  gpu.call(gpu.api.memory_range, gpu.context, native.value, &base, &size);
  const std::size_t left = size - (static_cast<char*>(native.value) - static_cast<char*>(base));
  refuse_if(bytes > left, "its allocation ends after " + std::to_string(left) + " of the " +
                              std::to_string(bytes) + " bytes");
  return std::make_unique<Memory>(nullptr, native.value);
}

void* allocate_on_host(Gpu& gpu, std::uint64_t bytes) {
  check_size(gpu, bytes);
  void* pointer = nullptr;
  gpu.call(gpu.api.host_allocate, gpu.context, &host_description, bytes,
           static_cast<std::size_t>(sysconf(_SC_PAGESIZE)), &pointer);
  return pointer;
}

void free_memory(const Gpu& gpu, void* pointer) noexcept {
  gpu.api.memory_free.attempt(gpu.context, pointer);
}

Counters::Counter Counters::take() {
  constexpr std::size_t in_a_page = 512;
  const std::lock_guard lock(mutex_);
  if (spare_.empty()) {
    spare_.reserve(taken_ + in_a_page);  // so that giving one back cannot throw
    const Counter page(
        static_cast<std::uint64_t*>(allocate_on_host(gpu_, in_a_page * sizeof(std::uint64_t))),
        [&gpu = gpu_](void* pointer) { free_memory(gpu, pointer); });
    for (std::size_t index = 0; index < in_a_page; ++index) {
      spare_.emplace_back(page, page.get() + index);
    }
  }
  Counter counter = std::move(spare_.back());
  spare_.pop_back();
  ++taken_;
  return counter;
}

void Counters::give_back(Counter counter) noexcept {
  const std::lock_guard lock(mutex_);
  spare_.push_back(std::move(counter));
  --taken_;
}

void Counters::trim() {
  const std::lock_guard lock(mutex_);
  spare_.clear();
}

}  // namespace hoist::xpu
