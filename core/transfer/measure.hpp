// Experiments on links. Each takes well under 200 ms, and uses a stream of its own, so that it
// depends on nothing that the scheduler holds.
#pragma once

#include <cstdint>
#include <optional>

#include "hoist/checkpoint.hpp"
#include "memory/host_pool.hpp"
#include "transfer/link.hpp"
#include "transfer/port.hpp"

namespace hoist::transfer {

enum class Direction : std::uint8_t { upload, download, internal };

/// Takes at most `room` bytes of the device. Empty if it cannot have enough to learn anything.
std::optional<Link> measure_device(const Port& port, Direction direction,
                                   memory::HostPool& host_pool, std::uint64_t room);

/// These are the speeds of one thread.
Link measure_host_copy();
/// Empty if the checkpoint has no tensor worth timing.
std::optional<Link> measure_read(const Checkpoint& checkpoint, Caching caching);

}  // namespace hoist::transfer
