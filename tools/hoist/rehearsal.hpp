// The work of `hoist run`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job.hpp"

namespace hoist::cli {

struct Pass {
  Seconds time{};
  Seconds stall{};  ///< the time less the compute time
  std::uint64_t bytes_moved = 0;
  std::uint64_t bytes_read = 0;  ///< from the checkpoint
};

/// A weight as it was read back from the device.
struct ReadBack {
  std::string name;
  DType dtype = DType::f32;
  std::uint32_t crc32 = 0;
};

struct RunReport {
  DeviceInfo device;
  Plan plan;
  std::uint64_t peak_bytes = 0;
  std::vector<Pass> passes;
  std::optional<std::vector<ReadBack>> tensors;
  std::size_t patched = 0;  ///< of those tensors
  std::vector<std::string> unmatched_keys;
};

/// Does what an application would, with Stream::occupy in place of its kernels.
RunReport rehearse(const Job& job, const std::vector<Patch>& patches, unsigned passes, bool verify);

/// Reads the file again by the simplest way, which shares nothing with the transfers. Returns
/// how many tensors are patched, and so were compared with a merge on the host instead.
std::size_t compare_with_file(const Job& job, const std::vector<Patch>& patches,
                              const std::vector<ReadBack>& tensors);

}  // namespace hoist::cli
