// Modules and launches. An image is read only as far as its target and its kernels' signatures.
#include <elf.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "api.hpp"

using namespace hoist::drivers;
using namespace hoist::drivers::cuda;

namespace {

constexpr auto nowhere = std::string::npos;
constexpr int default_shared_bytes = 48 * 1024;
constexpr int most_shared_bytes = 99 * 1024;

struct Image {
  int code = 0;
  std::string log{};
  std::vector<std::string> kernels{};
};

/// ".entry NAME(.param .u64 a, .param .u32 b)" must declare what the double's kernel takes.
std::string read_entry(const std::string& text, std::size_t at) {
  const std::size_t open = text.find('(', at);
  const std::size_t close = text.find(')', open);
  std::string name = text.substr(at, open - at);
  std::vector<std::size_t> sizes;
  for (at = open; (at = text.find(".param .", at + 1)) < close;) {
    sizes.push_back(std::strtoul(&text[at + 9], nullptr, 10) / 8);
  }
  const Kernel* kernel = model::known_kernel(name);
  if (kernel != nullptr && kernel->parameters != sizes) {
    violation("cuModuleLoadDataEx", name + " declares other parameters than the double expects");
  }
  return name;
}

Image read_ptx(const std::string& text) {
  const std::size_t version = text.find(".version ");
  const std::size_t target = text.find(".target sm_");
  const std::size_t end = text.rfind('}');
  if (version == nowhere || target == nowhere || end == nowhere) {
    return {CUDA_ERROR_INVALID_PTX, "ptxas fatal: Missing .version, .target or a kernel"};
  }
  if (text.find_first_not_of(" \t\r\n", end + 1) != nowhere) {
    violation("cuModuleLoadDataEx", "the PTX does not end in NUL");
    return {CUDA_ERROR_INVALID_PTX};
  }
  // CUDA 12.N brought PTX 8.N, and 13.N brought 9.N.
  char* dot = nullptr;
  const auto major = std::strtoul(&text[version + 9], &dot, 10);
  if ((major + 4) * 1000 + std::strtoul(dot + 1, nullptr, 10) * 10 > number("version")) {
    return {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "ptxas fatal: Unsupported .version"};
  }
  if (std::strtoul(&text[target + 11], nullptr, 10) > number("capability")) {
    return {CUDA_ERROR_NO_BINARY_FOR_GPU};
  }
  Image image;
  for (std::size_t at = 0; (at = text.find(".entry ", at)) != nowhere;) {
    image.kernels.push_back(read_entry(text, at += 7));
  }
  return image;
}

Image read_cubin(const char* bytes) {
  const auto read = [&]<class Value>(std::size_t offset, Value value) {
    std::memcpy(&value, bytes + offset, sizeof value);
    return value;
  };
  const auto header = read(0, Elf64_Ehdr{});
  // The architecture moved up one byte with version 8 of NVIDIA's ELF ABI.
  const unsigned target = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
  const std::uint64_t capability = number("capability");
  if (target / 10 != capability / 10 || target > capability) return {CUDA_ERROR_NO_BINARY_FOR_GPU};
  const auto section = [&](std::size_t index) {
    return read(header.e_shoff + index * header.e_shentsize, Elf64_Shdr{});
  };
  Image image;
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const std::string name = bytes + section(header.e_shstrndx).sh_offset + section(index).sh_name;
    if (name.starts_with(".text.")) image.kernels.push_back(name.substr(6));
  }
  return image;
}

void write_log(const std::string& log, std::span<CUjit_option> options, void** values) {
  const auto value = [&](CUjit_option option) -> void* {
    const auto found = std::ranges::find(options, option);
    return found != options.end() ? values[found - options.begin()] : nullptr;
  };
  const auto bytes = reinterpret_cast<std::size_t>(value(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES));
  if (auto* buffer = static_cast<char*>(value(CU_JIT_ERROR_LOG_BUFFER))) {
    std::snprintf(buffer, bytes, "%s", log.c_str());
  }
}

CUresult with_function(const char* call, CUfunction function,
                       const std::function<int(int, model::Function&)>& body) {
  return in_context(call, [&](int device) {
    if (!alive(call, "function", function)) return model::invalid_handle;
    return body(device, *reinterpret_cast<model::Function*>(function));
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
CUresult cuModuleLoadDataEx(CUmodule* module, const void* bytes, unsigned option_count,
                            CUjit_option* options, void** values) {
  return in_context(__func__, [&](int device) -> int {
    if (setting("modules") == "refuse") return CUDA_ERROR_NO_BINARY_FOR_GPU;
    const auto* text = static_cast<const char*>(bytes);
    const Image image =
        std::strncmp(text, ELFMAG, SELFMAG) == 0 ? read_cubin(text) : read_ptx(text);
    write_log(image.log, {options, option_count}, values);
    if (image.code != 0) return image.code;
    auto* loaded = model::load_module(device, image.kernels, default_shared_bytes);
    return *module = reinterpret_cast<CUmodule>(loaded), 0;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return releasing(__func__, [&](int) { return model::unload_module("cuModuleUnload", module); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context(__func__, [&](int) {
    model::Function* found = nullptr;
    const int code = model::find_function("cuModuleGetFunction", module, name, &found);
    *function = reinterpret_cast<CUfunction>(found);
    return code;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return with_function(__func__, function, [&](int, const model::Function& found) {
    switch (attribute) {
      case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return *value = model::most_group_items, 0;
      case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return *value = found.shared_bytes_allowed, 0;
      default: return model::refuse("cuFuncGetAttribute", "the double lacks that attribute");
    }
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return with_function(__func__, function, [&](int, model::Function& found) {
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      return model::refuse("cuFuncSetAttribute", "the double lacks that attribute");
    }
    if (value < 0 || value > most_shared_bytes) return model::invalid_value;
    return found.shared_bytes_allowed = value, 0;
  });
}

// Drivers before 550 lack this symbol, which one library can only play by refusing.
extern "C" CUresult parameter_info(CUfunction function, size_t index, size_t* offset, size_t* bytes)
    EXPORT_AS("cuFuncGetParamInfo");
CUresult parameter_info(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
  return with_function("cuFuncGetParamInfo", function, [&](int, const model::Function& found) {
    if (number("version") < 12040) return model::not_supported;
    if (index >= found.kernel->parameters.size()) return model::invalid_value;
    *offset = *bytes = 0;
    for (const std::size_t size : std::span(found.kernel->parameters).first(index + 1)) {
      *offset = (*offset + *bytes + size - 1) / size * size;
      *bytes = size;
    }
    return 0;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  const char* call = __func__;
  return with_function(call, function, [&](int device, const model::Function& found) {
    if (extra != nullptr) return model::refuse(call, "the double takes only kernelParams");
    if (std::uint64_t{block_x} * block_y * block_z > model::most_group_items ||
        shared_bytes > static_cast<unsigned>(found.shared_bytes_allowed)) {
      return model::invalid_value;
    }
    Launch shape;
    shape.groups = {grid_x, grid_y, grid_z};
    shape.group_size = {block_x, block_y, block_z};
    return model::launch(call, stream, device, found, shape, arguments, {});
  });
}
// NOLINTEND(readability-identifier-naming)
