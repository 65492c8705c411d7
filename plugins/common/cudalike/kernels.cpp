#include "common/cudalike/kernels.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "common/cudalike/stream.hpp"

namespace hoist::cudalike {
namespace {

/// The limit of every driver that the plugins support.
constexpr std::size_t max_argument_bytes = 4096;

std::uint64_t size_of(const hoist_argument& argument) {
  return argument.place.memory != nullptr ? sizeof(void*) : argument.value_bytes;
}

class Kernel final : public common::Kernel {
 public:
  Kernel(Context& context, vendor::Kernel function, std::string name)
      : context_(context),
        function_(function),
        name_(std::move(name)),
        largest_group_(
            context.ask(context.api().function_attribute, vendor::max_group_items, function)),
        parameter_bytes_(context.parameter_bytes(function)) {}

  [[nodiscard]] std::uint64_t largest_group() const noexcept override { return largest_group_; }

  void launch(plugin::Stream& stream, const hoist_launch& launch) override {
    const std::span given(launch.arguments, launch.argument_count);
    check_shape(launch);
    check_arguments(given);

    // A driver reads what the kernel declares, whatever it was given. Where it cannot tell us
    // that, missing arguments are zeros rather than wild reads in the host.
    constexpr std::size_t spare_pointers = 128;
    alignas(16) std::array<std::byte, 2 * max_argument_bytes> buffer{};
    std::vector<void*> each(given.size() + spare_pointers, &buffer[max_argument_bytes]);
    std::size_t end = 0;
    for (std::size_t index = 0; index < given.size(); ++index) {
      const hoist_argument& argument = given[index];
      const std::uint64_t bytes = size_of(argument);
      // The natural alignment of scalars and vectors: the lowest set bit of the size.
      const std::size_t alignment = std::min<std::size_t>(bytes & -bytes, 16);
      const std::size_t offset = (end + alignment - 1) / alignment * alignment;
      if (bytes > max_argument_bytes - offset) {
        refuse("its arguments take more than " + std::to_string(max_argument_bytes) + " bytes");
      }
      const bool is_place = argument.place.memory != nullptr;
      const void* address = is_place ? plugin::address_of(argument.place) : nullptr;
      each[index] = std::memcpy(&buffer[offset], is_place ? &address : argument.value, bytes);
      end = offset + bytes;
    }
    context_.launch(Stream::ready(stream), function_, launch, {each.data(), {buffer.data(), end}});
  }

 private:
  /// HIP reports too large a group with the code of a device fault, so it must not see one.
  void check_shape(const hoist_launch& launch) const {
    const auto text = [](const std::uint32_t(&size)[3]) {
      return std::to_string(size[0]) + " x " + std::to_string(size[1]) + " x " +
             std::to_string(size[2]);
    };
    std::uint64_t items = 1;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (launch.groups[axis] == 0 || launch.group_size[axis] == 0) {
        refuse(text(launch.groups) + " groups of " + text(launch.group_size) + " are empty");
      }
      items *= launch.group_size[axis];
      if (items > largest_group_) {
        refuse("a group of " + text(launch.group_size) + " is over its limit of " +
               std::to_string(largest_group_) + " items");
      }
    }
  }

  void check_arguments(std::span<const hoist_argument> given) const {
    const auto& wanted = parameter_bytes_;
    if (wanted && wanted->size() != given.size()) {
      refuse("it takes " + std::to_string(wanted->size()) + " arguments, not " +
             std::to_string(given.size()));
    }
    for (std::size_t index = 0; index < given.size(); ++index) {
      const std::uint64_t bytes = size_of(given[index]);
      if (bytes == 0 || (given[index].place.memory == nullptr && given[index].value == nullptr)) {
        refuse("argument " + std::to_string(index) + " is empty");
      }
      if (wanted && (*wanted)[index] != bytes) {
        refuse("argument " + std::to_string(index) + " takes " + std::to_string((*wanted)[index]) +
               " bytes, not " + std::to_string(bytes));
      }
    }
  }

  [[noreturn]] void refuse(const std::string& why) const {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "cannot launch " + name_ + ": " + why);
  }

  Context& context_;
  vendor::Kernel function_;
  const std::string name_;
  const std::uint64_t largest_group_;
  const std::optional<std::vector<std::uint64_t>> parameter_bytes_;
};

}  // namespace

Module::Module(const std::shared_ptr<Context>& context, std::string image)
    : image_(std::move(image)),
      handle_(context, context->api().module_unload, context->load_module(image_)) {}

plugin::Kernel& Module::find(const char* name) {
  const std::lock_guard lock(mutex_);
  if (const auto known = kernels_.find(name); known != kernels_.end()) return *known->second;
  Context& context = handle_.context();
  vendor::Kernel function = nullptr;
  const bool found = context.call_unless(vendor::not_found, context.api().function_find, &function,
                                         handle_.get(), name);
  if (!found || function == nullptr) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "the module has no kernel \"" + std::string(name) +
                                                    "\"; is it declared extern \"C\"?");
  }
  return *(kernels_[name] = std::make_unique<Kernel>(context, function, name));
}

}  // namespace hoist::cudalike
