// hiprtc, which compiles HIP source at run time.
#pragma once

#include <hip/hiprtc.h>

#include <string>

#include "common/cudalike/symbol.hpp"
#include "hoist/plugin/library.hpp"

namespace hoist::rocm {

class Compiler {
 public:
  /// The hiprtc that belongs to that runtime. Throws HOIST_UNSUPPORTED if it is not installed.
  Compiler(const plugin::Library& runtime, int major_version);

  /// Returns a code object, or throws HOIST_INVALID_ARGUMENT with the compiler's words.
  [[nodiscard]] std::string compile(const std::string& source, const std::string& target) const;

 private:
  template <class... Parameters>
  using Function = cudalike::Symbol<hiprtcResult (*)(Parameters...)>;

  template <class... Parameters, class... Values>
  void call(const Function<Parameters...>& function, Values... values) const;

  plugin::Library library_;
  cudalike::Symbol<decltype(&hiprtcGetErrorString)> error_name_{library_, "hiprtcGetErrorString"};
  Function<hiprtcProgram*, const char*, const char*, int, const char**, const char**> create_{
      library_, "hiprtcCreateProgram"};
  Function<hiprtcProgram*> destroy_{library_, "hiprtcDestroyProgram"};
  Function<hiprtcProgram, int, const char**> compile_{library_, "hiprtcCompileProgram"};
  Function<hiprtcProgram, size_t*> log_bytes_{library_, "hiprtcGetProgramLogSize"};
  Function<hiprtcProgram, char*> log_{library_, "hiprtcGetProgramLog"};
  Function<hiprtcProgram, size_t*> code_bytes_{library_, "hiprtcGetCodeSize"};
  Function<hiprtcProgram, char*> code_{library_, "hiprtcGetCode"};
};

}  // namespace hoist::rocm
