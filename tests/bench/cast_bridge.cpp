// hoist::cast for ctypes; cast_bridge.py is the other side.
#include <hoist/cast.hpp>

#include <cstdio>
#include <exception>
#include <string>

extern "C" {

/// The name of an instruction set, counting up from 0; null past the best that this processor has.
HOIST_API const char* bridge_simd_name(int level) {
  if (level > static_cast<int>(hoist::best_simd())) return nullptr;
  thread_local std::string name;
  name = hoist::name_of(static_cast<hoist::Simd>(level));
  return name.c_str();
}

/// Returns false, having printed why, if the cast is refused.
HOIST_API bool bridge_cast(const void* from, const char* from_dtype, void* to, const char* to_dtype,
                           std::size_t count, unsigned threads, int level) {
  try {
    hoist::cast(from, hoist::parse_dtype(from_dtype), to, hoist::parse_dtype(to_dtype), count,
                {.threads = threads, .simd = static_cast<hoist::Simd>(level)});
    return true;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return false;
  }
}

}  // extern "C"
