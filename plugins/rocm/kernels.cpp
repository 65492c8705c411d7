#include <elf.h>

#include <array>
#include <string_view>

#include "common/cudalike/image.hpp"
#include "rocm/compiler.hpp"
#include "rocm/device.hpp"

namespace hoist::embedded {
extern const std::string_view builtin_source;
}

namespace hoist::rocm {
namespace {

using cudalike::read_at;

/// Also takes an offload bundle, which is how hipcc --genco wraps code objects for several cards.
void require_code_object(std::string_view image) {
  constexpr std::string_view bundle = "__CLANG_OFFLOAD_BUNDLE__";
  if (image.starts_with(bundle)) {
    // A count, then for each entry its offset, its size, and the length of the name that follows.
    std::uint64_t position = bundle.size() + 8;
    for (auto count = read_at<std::uint64_t>(image, bundle.size()); count > 0; --count) {
      const auto [offset, bytes, name] = read_at<std::array<std::uint64_t, 3>>(image, position);
      cudalike::require_range(image, offset, bytes);
      cudalike::require_range(image, position + 24, name);
      position += 24 + name;
    }
  } else if (image.starts_with("CCOB")) {
    // Compressed. The whole size follows the version and the method, and is wider from version 3.
    const bool wide = read_at<std::uint16_t>(image, 4) >= 3;
    cudalike::require_range(
        image, 0, wide ? read_at<std::uint64_t>(image, 8) : read_at<std::uint32_t>(image, 8));
  } else {
    cudalike::require_elf(image, EM_AMDGPU, "an AMD code object or an offload bundle");
  }
}

}  // namespace

std::string Context::build_image(std::uint32_t format, std::string_view image) {
  throw_if_lost();
  if (format == HOIST_IMAGE_AMD_CODE_OBJECT) {
    require_code_object(image);
    return std::string(image);
  }
  if (format != HOIST_IMAGE_HIP_SOURCE) {
    throw plugin::Error(HOIST_UNSUPPORTED, "ROCm devices load AMD code objects and HIP source");
  }
  const std::string target = driver_->target(device_);
  return Compiler(api_.library, driver_->major_version()).compile(std::string(image), target);
}

std::string Context::builtin_image() {
  std::string source = features_.clock_hertz != 0 ? "#define HOIST_HAS_WALL_CLOCK\n" : "";
  return build_image(HOIST_IMAGE_HIP_SOURCE, source.append(embedded::builtin_source));
}

void* Context::load_module(const std::string& image) {
  hipModule_t module = nullptr;
  call(api_.module_load, &module, image.data());
  return module;
}

void Context::unload_module(void* module) noexcept {
  release(api_.module_unload, static_cast<hipModule_t>(module));
}

void* Context::find_function(void* module, const char* name) {
  hipFunction_t function = nullptr;
  const bool found = call_unless(hipErrorNotFound, api_.function_find, &function,
                                 static_cast<hipModule_t>(module), name);
  return found ? function : nullptr;
}

cudalike::Signature Context::signature(void* function) {
  int threads = 0;
  call(api_.function_attribute, &threads, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
       static_cast<hipFunction_t>(function));
  return {static_cast<std::uint64_t>(threads), std::nullopt};
}

void Context::launch(void* stream, void* function, const hoist_launch& shape,
                     const cudalike::Arguments& arguments) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t items = std::uint64_t{shape.groups[axis]} * shape.group_size[axis];
    if (items > UINT32_MAX) {
      throw plugin::Error(HOIST_INVALID_ARGUMENT,
                          "cannot launch " + std::to_string(items) +
                              " items along one axis: HIP takes fewer than 2^32");
    }
  }
  // HIP 5 promises only the packed form. The other lets the runtime align each struct exactly.
  const bool packed = driver_->major_version() == 5;
  std::size_t bytes = arguments.packed.size();
  std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, arguments.packed.data(),
                             HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
  call(api_.function_launch, static_cast<hipFunction_t>(function), shape.groups[0], shape.groups[1],
       shape.groups[2], shape.group_size[0], shape.group_size[1], shape.group_size[2],
       shape.shared_bytes, static_cast<hipStream_t>(stream), packed ? nullptr : arguments.each,
       packed ? extra.data() : nullptr);
}

}  // namespace hoist::rocm
