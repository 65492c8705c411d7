#include "stream.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <thread>
#include <vector>

#include "hoist/plugin/rows.hpp"

namespace hoist::cpu {
namespace {

/// Below this, starting a thread costs more than it saves.
constexpr std::uint64_t bytes_per_thread = std::uint64_t{4} << 20;

void copy_in_parallel(std::byte* to, const std::byte* from, std::uint64_t bytes, unsigned threads) {
  const std::uint64_t parts =
      std::max<std::uint64_t>(std::min<std::uint64_t>(bytes / bytes_per_thread, threads), 1);
  const std::uint64_t part = bytes / parts;
  std::vector<std::jthread> others;
  for (std::uint64_t i = 0; i + 1 < parts; ++i) {
    others.emplace_back([=] { std::memcpy(to + i * part, from + i * part, part); });
  }
  const std::uint64_t last = (parts - 1) * part;
  std::memcpy(to + last, from + last, bytes - last);
}

}  // namespace

void Stream::copy(void* to, const void* from, std::uint64_t bytes) {
  queue_.push([=, threads = threads_] {
    copy_in_parallel(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes,
                     threads);
  });
}

void Stream::copy_rows(void* to, const void* from, hoist_rows rows) {
  queue_.push([=] { plugin::copy_rows(to, from, rows); });
}

void Stream::call(plugin::HostCall::Function function, void* argument) {
  queue_.push([=] { function(argument, 1); }, [=] { function(argument, 0); });
}

}  // namespace hoist::cpu
