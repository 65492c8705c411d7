#include "opencl/kernels.hpp"

#include <array>

#include "opencl/memory.hpp"
#include "opencl/stream.hpp"

namespace hoist::opencl {
namespace {

Owned<cl_program> build(const Context& context, std::string_view source) {
  context.throw_if_lost();
  source = source.substr(0, source.find('\0'));
  // Some drivers put text of their own first, after which a byte order mark is an error.
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  // To the driver, a length of 0 means "up to a NUL".
  if (source.empty()) refuse("the OpenCL C source is empty");

  const Api& api = context.api;
  const char* text = source.data();
  const std::size_t length = source.size();
  auto program =
      api.program_release.own(api.program_create.make(context.handle(), 1, &text, &length));
  cl_device_id device = context.card.handle;
  if (const cl_int code = api.program_build.attempt(program.get(), 1, &device,
                                                    "-cl-kernel-arg-info", nullptr, nullptr)) {
    throw error(api.program_build.name, code,
                api.program_build_info.text(program.get(), device, CL_PROGRAM_BUILD_LOG));
  }
  return program;
}

Owned<cl_kernel> create_kernel(const Api& api, cl_program program, const char* name) {
  cl_int code = CL_SUCCESS;
  cl_kernel kernel = api.kernel_create.attempt(program, name, &code);
  if (code != CL_SUCCESS) throw error(api.kernel_create.name, code, name);
  return api.kernel_release.own(kernel);
}

std::string_view kind_of(cl_kernel_arg_address_qualifier space) {
  if (space == CL_KERNEL_ARG_ADDRESS_PRIVATE) return "a value";
  return space == CL_KERNEL_ARG_ADDRESS_LOCAL ? "shared memory" : "a buffer";
}

cl_kernel_arg_address_qualifier space_given(const hoist_launch& launch, std::size_t index) {
  if (index == launch.argument_count) return CL_KERNEL_ARG_ADDRESS_LOCAL;
  return launch.arguments[index].place.memory != nullptr ? CL_KERNEL_ARG_ADDRESS_GLOBAL
                                                         : CL_KERNEL_ARG_ADDRESS_PRIVATE;
}

}  // namespace

Kernel::Kernel(const Context& context, cl_program program, const char* name)
    : context_(context),
      name_(name),
      handle_(create_kernel(context.api, program, name)),
      largest_group_(context.api.kernel_group_info.get<std::size_t>(
          handle_.get(), context.card.handle, CL_KERNEL_WORK_GROUP_SIZE)),
      own_local_bytes_(context.api.kernel_group_info.get<cl_ulong>(
          handle_.get(), context.card.handle, CL_KERNEL_LOCAL_MEM_SIZE)) {
  const Api& api = context.api;
  parameters_.resize(api.kernel_info.get<cl_uint>(handle_.get(), CL_KERNEL_NUM_ARGS));
  for (cl_uint index = 0; index < parameters_.size(); ++index) {
    parameters_[index] = api.kernel_parameter_info.find<cl_kernel_arg_address_qualifier>(
        handle_.get(), index, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  }
}

void Kernel::launch(plugin::Stream& stream, const hoist_launch& launch) {
  try {
    check(launch);
    submit(stream, launch);
  } catch (const plugin::Error& failure) {
    throw plugin::Error(failure.status(), "cannot launch " + name_ + ": " + failure.what());
  }
}

// The driver would run with an earlier launch's arguments, or follow a value as if it were a
// cl_mem.
void Kernel::check(const hoist_launch& launch) const {
  const std::size_t given = std::size_t{launch.argument_count} + (launch.shared_bytes > 0 ? 1 : 0);
  if (given != parameters_.size()) {
    refuse("it has " + std::to_string(parameters_.size()) + " parameters, but was given " +
           std::to_string(given) + (launch.shared_bytes > 0 ? ", shared memory included" : ""));
  }
  for (std::size_t index = 0; index < given; ++index) {
    const auto& space = parameters_[index];
    if (space && kind_of(*space) != kind_of(space_given(launch, index))) {
      refuse("parameter " + std::to_string(index) + " takes " + std::string(kind_of(*space)));
    }
  }
  std::uint64_t items = 1;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (launch.groups[axis] == 0 || launch.group_size[axis] == 0) {
      refuse("axis " + std::to_string(axis) + " has no items");
    }
    items *= launch.group_size[axis];
    if (items > largest_group_) {
      refuse("a group has at most " + std::to_string(largest_group_) + " items");
    }
  }
  if (const cl_ulong most = context_.card.local_bytes;
      own_local_bytes_ + launch.shared_bytes > most) {
    refuse("a group has at most " + std::to_string(most) + " shared bytes");
  }
}

void Kernel::submit(plugin::Stream& stream, const hoist_launch& launch) {
  const Api& api = context_.api;
  cl_kernel kernel = handle_.get();
  const auto set = [&](cl_uint index, std::size_t bytes, const void* value) {
    if (const cl_int code = api.kernel_argument.attempt(kernel, index, bytes, value)) {
      throw error(api.kernel_argument.name, code, "argument " + std::to_string(index));
    }
  };
  std::vector<Owned<cl_mem>> tails;  // the driver keeps them for as long as the kernel runs
  const std::lock_guard lock(mutex_);
  for (cl_uint index = 0; index < launch.argument_count; ++index) {
    const auto& [place, value, value_bytes] = launch.arguments[index];
    if (place.memory == nullptr) {
      set(index, value_bytes, value);
      continue;
    }
    const Memory& memory = Memory::of(place);
    cl_mem buffer = place.offset == 0
                        ? memory.handle()
                        : tails.emplace_back(memory.tail(context_, place.offset)).get();
    set(index, sizeof(cl_mem), &buffer);
  }
  if (launch.shared_bytes > 0) set(launch.argument_count, launch.shared_bytes, nullptr);

  std::array<std::size_t, 3> group{};
  std::array<std::size_t, 3> grid{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    group[axis] = launch.group_size[axis];
    grid[axis] = group[axis] * launch.groups[axis];
  }
  Stream::ready(stream).submit(api.enqueue_kernel, kernel, 3, nullptr, grid.data(), group.data(), 0,
                               nullptr);
}

Module::Module(const Context& context, std::string_view source)
    : context_(context), handle_(build(context, source)) {}

Kernel& Module::find(const char* name) {
  const std::lock_guard lock(mutex_);
  return kernels_.try_emplace(name, context_, handle_.get(), name).first->second;
}

}  // namespace hoist::opencl
