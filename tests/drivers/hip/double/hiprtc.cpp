// A double of hiprtc. It reads no more of the source than the names of its kernels.
#include <hip/hiprtc.h>

#include <span>
#include <string>
#include <string_view>

#include "code_object.hpp"
#include "engine/ledger.hpp"

using namespace hoist::drivers;

// NOLINTBEGIN(readability-identifier-naming)
struct _hiprtcProgram {
  std::string source;
  std::string log{};
  std::string code{};
};

namespace {

std::string kernel_names(const std::string& source) {
  std::string names;
  for (const std::string_view start : {"extern \"C\" __global__ void ", "\nHOIST_KERNEL "}) {
    for (std::size_t at = 0; (at = source.find(start, at)) != std::string::npos;) {
      at += start.size();
      names += source.substr(at, source.find('(', at) - at) + "\n";
    }
  }
  return names;
}

hiprtcResult size_of(const char* call, hiprtcProgram program, std::string _hiprtcProgram::* part,
                     size_t* bytes) {
  if (!alive(call, "program", program)) return HIPRTC_ERROR_INVALID_PROGRAM;
  *bytes = (program->*part).size();
  return HIPRTC_SUCCESS;
}

/// Writes no NUL, like the real one.
hiprtcResult fetch(const char* call, hiprtcProgram program, std::string _hiprtcProgram::* part,
                   char* out) {
  if (!alive(call, "program", program)) return HIPRTC_ERROR_INVALID_PROGRAM;
  (program->*part).copy(out, std::string::npos);
  return HIPRTC_SUCCESS;
}

}  // namespace

const char* hiprtcGetErrorString(hiprtcResult result) {
  return result == HIPRTC_ERROR_COMPILATION ? "HIPRTC_ERROR_COMPILATION" : "HIPRTC_ERROR";
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char* /*name*/,
                                 int /*headers*/, const char** /*texts*/, const char** /*names*/) {
  if (const int code = enter(__func__)) return static_cast<hiprtcResult>(code);
  adopt("program", *program = new _hiprtcProgram{source});
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  if (!retire(__func__, "program", *program)) return HIPRTC_ERROR_INVALID_PROGRAM;
  delete *program;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char** options) {
  if (const int code = enter(__func__)) return static_cast<hiprtcResult>(code);
  if (!alive(__func__, "program", program)) return HIPRTC_ERROR_INVALID_PROGRAM;
  constexpr std::string_view flag = "--offload-arch=";
  std::string target;
  for (const std::string_view option : std::span(options, count)) {
    if (option.starts_with(flag)) target = option.substr(flag.size());
  }
  if (target.empty()) violation(__func__, "without --offload-arch, it compiles for any device");
  const std::string names = kernel_names(program->source);
  if (names.empty() || target.empty()) {
    program->log = "kernel.hip:1:1: error: expected a kernel\n";
    return HIPRTC_ERROR_COMPILATION;
  }
  program->code = hip::make_code_object(target + "\n" + names);
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* bytes) {
  return size_of(__func__, program, &_hiprtcProgram::log, bytes);
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) {
  return fetch(__func__, program, &_hiprtcProgram::log, log);
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* bytes) {
  return size_of(__func__, program, &_hiprtcProgram::code, bytes);
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) {
  return fetch(__func__, program, &_hiprtcProgram::code, code);
}
// NOLINTEND(readability-identifier-naming)
