#include "stream.hpp"

#include <cstddef>
#include <cstring>

#include "hoist/plugin/rows.hpp"
#include "on_host/shares.hpp"

namespace hoist::cpu {
namespace {

/// Below this, starting a thread costs more than it saves.
constexpr std::uint64_t bytes_per_thread = std::uint64_t{4} << 20;

}  // namespace

void Stream::copy(void* to, const void* from, std::uint64_t bytes) {
  queue_.push([=, threads = threads_] {
    on_host::in_shares(bytes, bytes_per_thread, threads,
                       [=](std::uint64_t first, std::uint64_t count) {
                         std::memcpy(static_cast<std::byte*>(to) + first,
                                     static_cast<const std::byte*>(from) + first, count);
                       });
  });
}

void Stream::copy_rows(void* to, const void* from, hoist_rows rows) {
  queue_.push([=] { plugin::copy_rows(to, from, rows); });
}

void Stream::call(plugin::HostCall::Function function, void* argument) {
  queue_.push([=] { function(argument, 1); }, [=] { function(argument, 0); });
}

}  // namespace hoist::cpu
