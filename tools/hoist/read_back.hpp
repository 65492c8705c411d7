// The --verify flag of `hoist run`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job.hpp"

namespace hoist::cli {

/// A weight, or some rows of it, as it was read back from a device.
struct ReadBack {
  std::string name;
  DType dtype = DType::f32;
  std::uint32_t crc32 = 0;
  std::uint64_t bytes = 0;
  std::string device;
};

/// One for each tensor: its rows from all stages joined, or any of its copies. Throws if two copies
/// differ.
std::vector<ReadBack> join_stages(const Job& job, const std::optional<SplitModel>& model,
                                  const std::vector<std::vector<ReadBack>>& stages);

/// Reads the file again by the simplest way, which shares nothing with the transfers. Returns
/// how many tensors are patched, and so were compared with a merge on the host instead.
std::size_t compare_with_file(const Job& job, const std::vector<Patch>& patches,
                              const std::vector<ReadBack>& tensors);

}  // namespace hoist::cli
