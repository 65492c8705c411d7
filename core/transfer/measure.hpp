// Experiments on links. Each takes well under 200 ms. One on a device has a stream of its own, so
// that it depends on nothing that the scheduler holds, and is empty if the device has no room.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "hoist/cast.hpp"
#include "memory/host_pool.hpp"
#include "transfer/link.hpp"
#include "transfer/port.hpp"

namespace hoist::transfer {

/// Takes at most `room` bytes of the device.
std::optional<Link> measure_upload(const Port& port, memory::HostPool& host, std::uint64_t room);
std::optional<Link> measure_download(const Port& port, memory::HostPool& host);
/// From a peer, or within one device if they are the same.
std::optional<Link> measure_between(const Port& to, const Port& from);
/// In bytes of the wider dtype, like a cast.
std::optional<Link> measure_conversion(const Port& port, DType to, DType from);
/// Whether a pattern that `to` reads from its peer arrives as it was.
std::optional<bool> pattern_survives(const Port& to, const Port& from);

// These are the speeds of one thread.

/// While `threads` do the same. A plain copy if the dtypes are the same.
Link measure_cast(DType to, DType from, Simd simd, unsigned threads);
/// `read_next` fills the start of a block, and returns how much of it; 0 at the end. Empty if there
/// was too little to time.
std::optional<Link> measure_read(const std::function<std::size_t(std::span<std::byte>)>& read_next);

}  // namespace hoist::transfer
