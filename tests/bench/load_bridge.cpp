// hoist::Checkpoint for ctypes; suites/load.py is the other side.
#include <hoist/checkpoint.hpp>

#include <cstddef>
#include <cstdio>
#include <exception>

using hoist::Checkpoint;

extern "C" {

/// Opens a checkpoint, and with `load` reads it into new memory. Returns null, having printed why,
/// if that fails.
HOIST_API Checkpoint* bridge_open(const char* path, bool load) {
  try {
    const Checkpoint opened = Checkpoint::open(path);
    return new Checkpoint(load ? opened.load() : opened);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return nullptr;
  }
}

HOIST_API void bridge_close(const Checkpoint* checkpoint) { delete checkpoint; }

HOIST_API std::size_t bridge_count(const Checkpoint* checkpoint) {
  return checkpoint->tensors().size();
}

/// Null unless there is such a tensor, and it is in memory.
HOIST_API const void* bridge_address(const Checkpoint* checkpoint, const char* name) {
  const hoist::TensorInfo* tensor = checkpoint->find(name);
  return tensor != nullptr ? checkpoint->address_of(*tensor) : nullptr;
}

}  // extern "C"
