#include "transfer/measure.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <memory>

#include "backend/stream.hpp"
#include "base/pages.hpp"
#include "transfer/issuer.hpp"

namespace hoist::transfer {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t least_trial = 16 * kib;
constexpr std::uint64_t most_trial = 8 * mib;

/// Makes `count` copies of `bytes` each, one behind the other, and returns when they are done.
using Trial = std::function<void(unsigned count, std::uint64_t bytes)>;

/// The best of three runs, or of fewer if they are slow.
Seconds time_trial(const Trial& trial, unsigned count, std::uint64_t bytes) {
  Seconds best = Seconds::max();
  Seconds spent{};
  for (int run = 0; run < 3 && spent < 25ms; ++run) {
    const auto start = std::chrono::steady_clock::now();
    trial(count, bytes);
    const Seconds time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time);
    spent += time;
  }
  return std::max<Seconds>(best, 1ns);
}

unsigned count_to_fill(Seconds period, Seconds each, double most) {
  return static_cast<unsigned>(std::clamp(period / each, 1.0, most));
}

/// Tiny copies give the latency. Then the size grows until one copy is long enough to be timed.
Link fit_link(const Trial& trial, std::uint64_t most) {
  constexpr std::uint64_t tiny = 16;
  const Seconds round_trip = time_trial(trial, 1, tiny);
  const unsigned more = count_to_fill(2ms, round_trip, 16);
  const Seconds latency =
      std::clamp((time_trial(trial, 1 + more, tiny) - round_trip) / more, Seconds{}, round_trip);

  std::uint64_t bytes = least_trial;
  Seconds each = time_trial(trial, 1, bytes);
  while (bytes < most && each - round_trip < 1ms) {
    bytes = std::min(bytes * 4, most);
    each = time_trial(trial, 1, bytes);
  }
  const unsigned count = count_to_fill(12ms, each, 64);
  const Seconds all = time_trial(trial, count, bytes);
  const Seconds on_wire = std::max(all - round_trip - (count - 1) * latency, all / 16);
  return {latency, static_cast<double>(count * bytes) / on_wire.count()};
}

/// The largest block up to `most` that the device has room for now.
std::optional<Buffer> borrow(const Port& port, std::uint64_t most) {
  const auto pool = port.pool.lock();
  if (!pool) return std::nullopt;
  const std::uint64_t bytes =
      std::min({most, pool->room(), port.device.info().max_allocation_bytes});
  return bytes >= 2 * least_trial ? pool->try_allocate(bytes) : std::nullopt;
}

/// A stream that has drained by the time it is destroyed, even after a failure.
class TrialStream {
 public:
  explicit TrialStream(const Port& port)
      : stream_(port.device.shared_from_this(), backend::Stream::Purpose::transfer) {}
  TrialStream(const TrialStream&) = delete;
  TrialStream& operator=(const TrialStream&) = delete;
  ~TrialStream() { stream_.drain(); }

  void copy(Address to, Address from, std::uint64_t bytes, unsigned times = 1) {
    Issuer issuer(stream_, 0);
    for (unsigned i = 0; i < times; ++i) issuer.copy(to, from, one_row(bytes));
    issuer.flush();
    stream_.synchronize();
  }

 private:
  backend::Stream stream_;
};

Link fit_copies(const Port& port, Address to, Address from, std::uint64_t most) {
  TrialStream stream(port);
  return fit_link([&](unsigned count, std::uint64_t bytes) { stream.copy(to, from, bytes, count); },
                  most);
}

}  // namespace

std::optional<Link> measure_device(const Port& port, Direction direction,
                                   memory::HostPool& host_pool, std::uint64_t room) {
  const std::optional<Buffer> buffer = borrow(port, std::min(room, most_trial));
  if (!buffer) return std::nullopt;
  const Address there = Address::of(*buffer);
  const std::uint64_t bytes = buffer->bytes();
  if (direction == Direction::internal)
    return fit_copies(port, there + bytes / 2, there, bytes / 2);

  const memory::HostPool::Block block = host_pool.allocate(port.device, bytes);
  std::memset(block.get(), 0, bytes);
  const Address here = Address::of(block.get());
  return direction == Direction::upload ? fit_copies(port, there, here, bytes)
                                        : fit_copies(port, here, there, bytes);
}

Link measure_host_copy() {
  const auto block = allocate_pages(2 * most_trial);
  std::memset(block.get(), 1, 2 * most_trial);
  return fit_link(
      [first = block.get()](unsigned count, std::uint64_t bytes) {
        for (unsigned i = 0; i < count; ++i) std::memcpy(first + most_trial, first, bytes);
      },
      most_trial);
}

// Nothing is read twice, since the second read would come from the page cache.
std::optional<Link> measure_read(const Checkpoint& checkpoint, Caching caching) {
  constexpr std::uint64_t piece = mib;
  const auto block = allocate_pages(piece);
  std::memset(block.get(), 0, piece);
  const auto start = std::chrono::steady_clock::now();
  Seconds spent{};
  std::uint64_t total = 0;
  const auto has_enough = [&] { return spent >= 40ms || total >= 32 * piece; };
  for (const TensorInfo& tensor : checkpoint.tensors()) {
    for (std::uint64_t done = 0; done < tensor.bytes && !has_enough(); done += piece) {
      const std::uint64_t bytes = std::min(piece, tensor.bytes - done);
      checkpoint.read(tensor, done, {block.get(), bytes}, caching);
      total += bytes;
      spent = std::chrono::steady_clock::now() - start;
    }
  }
  if (total < least_trial) return std::nullopt;
  return Link{{}, static_cast<double>(total) / spent.count()};
}

}  // namespace hoist::transfer
