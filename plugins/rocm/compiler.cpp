#include "rocm/compiler.hpp"

#include <dlfcn.h>

#include <array>
#include <memory>
#include <mutex>

namespace hoist::rocm {
namespace {

/// HIP 5 has hiprtc inside the runtime, and later versions in a library of its own. We look for
/// that beside the runtime first, because a PyTorch wheel brings both and the system may have
/// others.
plugin::Library find_hiprtc(const plugin::Library& runtime, int major_version) {
  if (major_version == 5) return runtime;
  const std::string name = "libhiprtc.so." + std::to_string(major_version);
  Dl_info info{};
  const std::string path = dladdr(runtime.find<void*>("hipInit"), &info) != 0 ? info.dli_fname : "";
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  try {
    return plugin::Library({folder + name, folder + "libhiprtc.so", name});
  } catch (const plugin::Error& error) {
    throw plugin::Error(HOIST_UNSUPPORTED, std::string("no hiprtc: ") + error.what());
  }
}

}  // namespace

Compiler::Compiler(const plugin::Library& runtime, int major_version)
    : library_(find_hiprtc(runtime, major_version)) {}

template <class... Parameters, class... Values>
void Compiler::call(const Function<Parameters...>& function, Values... values) const {
  const hiprtcResult result = function.call(values...);
  if (result == HIPRTC_SUCCESS) return;
  throw plugin::Error(result == HIPRTC_ERROR_OUT_OF_MEMORY ? HOIST_OUT_OF_MEMORY : HOIST_FAILED,
                      std::string(function.name) + ": " + error_name_.call(result));
}

std::string Compiler::compile(const std::string& source, const std::string& target) const {
  static std::mutex mutex;  // guards the global state of the LLVM inside hiprtc
  const std::lock_guard lock(mutex);

  hiprtcProgram program = nullptr;
  call(create_, &program, source.c_str(), "kernel.hip", 0, nullptr, nullptr);
  const std::unique_ptr<hiprtcProgram, decltype(destroy_.call)> owner(&program, destroy_.call);
  const auto fetch = [&](const auto& size, const auto& contents) {
    std::size_t bytes = 0;
    call(size, program, &bytes);
    std::string text(bytes, '\0');
    if (bytes > 0) call(contents, program, text.data());
    return text;
  };

  const std::string architecture = "--offload-arch=" + target;
  std::array options{architecture.c_str(), "-O3"};
  const hiprtcResult result = compile_.call(program, int{options.size()}, options.data());
  if (result == HIPRTC_SUCCESS) return fetch(code_bytes_, code_);
  throw plugin::Error(HOIST_INVALID_ARGUMENT, std::string(compile_.name) + " for " + target + ": " +
                                                  error_name_.call(result) + "\n" +
                                                  fetch(log_bytes_, log_));
}

}  // namespace hoist::rocm
