// The low-rank and decode groups, for devices whose memory the host can address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "hoist/dtype.hpp"
#include "hoist/plugin.h"

namespace hoist::on_host {

/// Gives the address of `bytes` bytes at a place, and may refuse them.
using Locate = std::byte* (*)(hoist_place place, std::uint64_t bytes);

/// A call that has been checked, and borrows nothing of its arguments.
struct Job {
  std::byte* target;
  std::uint64_t target_bytes;
  std::function<void()> run;
};

/// Throws HOIST_UNSUPPORTED for a type that the host does not cast.
DType dtype_of(hoist_dtype dtype);

Job low_rank_job(const hoist_low_rank& update, Locate locate, unsigned threads);
Job decoding_job(const hoist_decoding& decoding, Locate locate, unsigned threads);

}  // namespace hoist::on_host
