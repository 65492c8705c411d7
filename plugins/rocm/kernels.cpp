#include <elf.h>

#include <array>
#include <string_view>

#include "common/cudalike/context.hpp"
#include "common/cudalike/image.hpp"
#include "rocm/compiler.hpp"

namespace hoist::embedded {
extern const std::string_view builtin_source;
}

namespace hoist::cudalike {
namespace {

/// Also takes an offload bundle, which is how hipcc --genco wraps code objects for several cards.
void require_code_object(std::string_view image) {
  constexpr std::string_view bundle = "__CLANG_OFFLOAD_BUNDLE__";
  if (image.starts_with(bundle)) {
    // A count, then for each entry its offset, its size, and the length of the name that follows.
    std::uint64_t position = bundle.size() + 8;
    for (auto count = read_at<std::uint64_t>(image, bundle.size()); count > 0; --count) {
      const auto [offset, bytes, name] = read_at<std::array<std::uint64_t, 3>>(image, position);
      require_range(image, offset, bytes);
      require_range(image, position + 24, name);
      position += 24 + name;
    }
  } else if (image.starts_with("CCOB")) {
    // Compressed. The whole size follows the version and the method, and is wider from version 3.
    const bool wide = read_at<std::uint16_t>(image, 4) >= 3;
    require_range(image, 0,
                  wide ? read_at<std::uint64_t>(image, 8) : read_at<std::uint32_t>(image, 8));
  } else {
    require_elf(image, EM_AMDGPU, "an AMD code object or an offload bundle");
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
  const std::string target = rocm::target_of(*driver_, device_);
  return rocm::Compiler(api_.library, api_.major_version).compile(std::string(image), target);
}

std::string Context::builtin_image() {
  std::string source = features_.clock_hertz != 0 ? "#define HOIST_HAS_WALL_CLOCK\n" : "";
  return build_image(HOIST_IMAGE_HIP_SOURCE, source.append(embedded::builtin_source));
}

hipModule_t Context::load_module(const std::string& image) {
  return ask(api_.module_load, image.data());
}

std::optional<std::vector<std::uint64_t>> Context::parameter_bytes(hipFunction_t /*kernel*/) {
  return std::nullopt;
}

void Context::launch(hipStream_t stream, hipFunction_t kernel, const hoist_launch& shape,
                     const Arguments& arguments) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t items = std::uint64_t{shape.groups[axis]} * shape.group_size[axis];
    if (items > UINT32_MAX) {
      throw plugin::Error(HOIST_INVALID_ARGUMENT,
                          "cannot launch " + std::to_string(items) +
                              " items along one axis: HIP takes fewer than 2^32");
    }
  }
  // HIP 5 promises only the packed form. The other lets the runtime align each struct exactly.
  const bool packed = api_.major_version == 5;
  std::size_t bytes = arguments.packed.size();
  std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, arguments.packed.data(),
                             HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
  call(api_.function_launch, kernel, shape.groups[0], shape.groups[1], shape.groups[2],
       shape.group_size[0], shape.group_size[1], shape.group_size[2], shape.shared_bytes, stream,
       packed ? nullptr : arguments.each, packed ? extra.data() : nullptr);
}

}  // namespace hoist::cudalike
