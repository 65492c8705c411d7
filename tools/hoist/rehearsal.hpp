// The work of `hoist run`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "figures.hpp"
#include "job.hpp"
#include "read_back.hpp"
#include "recording.hpp"

namespace hoist::cli {

struct Pass {
  Seconds time{};
  Seconds stall{};  ///< the time less the compute time
  std::uint64_t bytes_moved = 0;
  std::uint64_t bytes_read = 0;  ///< from the checkpoint
  bool reads_back = false;
};

struct RunReport {
  Figures figures;
  std::uint64_t peak_bytes = 0;  ///< on any one device
  std::vector<Pass> passes{};
  std::optional<std::vector<ReadBack>> tensors{};
  std::size_t patched = 0;  ///< of those tensors
  std::vector<std::string> unmatched_keys{};
  Judgement judgement{};
};

/// Does what an application would, with Stream::occupy in place of its kernels.
RunReport rehearse(const Job& job, const std::vector<Patch>& patches, unsigned passes, bool verify,
                   Recording& recording);

}  // namespace hoist::cli
