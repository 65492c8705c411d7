#include <elf.h>

#include <algorithm>
#include <array>
#include <climits>

#include "common/cudalike/context.hpp"
#include "common/cudalike/image.hpp"

namespace hoist::cudalike {
namespace {

/// Also takes a fat binary, which is how nvcc bundles cubins for several cards.
void require_cubin(std::string_view image) {
  if (image.starts_with("\x50\xed\x55\xba")) {
    require_range(image, read_at<std::uint16_t>(image, 6), read_at<std::uint64_t>(image, 8));
  } else {
    require_elf(image, EM_CUDA, "a cubin or a fat binary");
  }
}

}  // namespace

std::string Context::build_image(std::uint32_t format, std::string_view image) {
  if (format == HOIST_IMAGE_CUBIN) {
    require_cubin(image);
  } else if (format == HOIST_IMAGE_PTX) {
    // The driver goes by content, and would take anything else for a binary of unchecked length.
    if (image.starts_with("\xef\xbb\xbf")) image.remove_prefix(3);
    if (image.substr(0, image.find('\0')).find(".version") == std::string_view::npos) {
      throw plugin::Error(HOIST_INVALID_ARGUMENT, "the image is not PTX: it has no .version line");
    }
  } else {
    throw plugin::Error(HOIST_UNSUPPORTED, "CUDA devices load PTX and cubin images");
  }
  return std::string(image);  // which ends in the NUL that PTX needs
}

std::string Context::builtin_image() {
  if (embedded::builtin_ptx.empty()) {
    throw plugin::Error(HOIST_UNSUPPORTED, "the plugin was built without clang");
  }
  return std::string(embedded::builtin_ptx);
}

CUmodule Context::load_module(const std::string& image) {
  std::array<char, sizeof(hoist_message)> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  const CUresult result =
      attempt(api_.module_load, &module, image.c_str(), 2U, options.data(), values.data());
  check(api_.module_load.name, result, log.data());
  return module;
}

std::optional<std::vector<std::uint64_t>> Context::parameter_bytes(CUfunction kernel) {
  if (api_.parameter_info == nullptr) return std::nullopt;
  const Binding binding(api_, handle_);
  std::vector<std::uint64_t> sizes;
  for (;;) {
    std::size_t offset = 0;
    std::size_t bytes = 0;
    const CUresult result = api_.parameter_info(kernel, sizes.size(), &offset, &bytes);
    // That is the answer past the last parameter. At the first it could mean anything.
    if (result == CUDA_ERROR_INVALID_VALUE && !sizes.empty()) return sizes;
    if (result != CUDA_SUCCESS) return std::nullopt;
    sizes.push_back(bytes);
  }
}

void Context::launch(CUstream stream, CUfunction kernel, const hoist_launch& shape,
                     const Arguments& arguments) {
  if (shape.shared_bytes > 0) {
    // More than 48 KiB in all has to be asked for.
    const std::lock_guard lock(limits_mutex_);
    const auto wanted = static_cast<int>(std::min<std::uint32_t>(shape.shared_bytes, INT_MAX));
    constexpr auto limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    const int allowed = ask(api_.function_attribute, limit, kernel);
    if (wanted > allowed) call(api_.function_configure, kernel, limit, wanted);
  }
  call(api_.function_launch, kernel, shape.groups[0], shape.groups[1], shape.groups[2],
       shape.group_size[0], shape.group_size[1], shape.group_size[2], shape.shared_bytes, stream,
       arguments.each, nullptr);
}

}  // namespace hoist::cudalike
