#include "transfer/measure.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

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

Seconds time_trial(const Trial& trial, unsigned count, std::uint64_t bytes) {
  const auto start = std::chrono::steady_clock::now();
  trial(count, bytes);
  return std::max<Seconds>(std::chrono::steady_clock::now() - start, 1ns);
}

/// The best of several runs, since a busy host only ever adds time.
Seconds time_tiny_copies(const Trial& trial, unsigned count) {
  Seconds best = Seconds::max();
  Seconds spent{};
  for (int run = 0; run < 8 && (run < 2 || spent < 10ms); ++run) {
    const Seconds time = time_trial(trial, count, 16);
    best = std::min(best, time);
    spent += time;
  }
  return best;
}

/// Tiny copies give the latency. Then each trial is sized to fill a period at the best rate so far,
/// and the best of three that were about that large gives the bandwidth.
Link fit_link(const Trial& trial, std::uint64_t most) {
  constexpr std::uint64_t most_copies = 64;
  const Seconds round_trip = time_tiny_copies(trial, 1);
  const auto more = static_cast<unsigned>(std::clamp(2ms / round_trip, 1.0, 16.0));
  const Seconds latency =
      std::clamp((time_tiny_copies(trial, 1 + more) - round_trip) / more, Seconds{}, round_trip);

  const Seconds period = std::max(std::clamp<Seconds>(10 * round_trip, 8ms, 20ms), 3 * round_trip);
  // Several copies, as in a transfer, so that what ends one overlaps the next.
  const auto pieces =
      static_cast<std::uint64_t>(std::clamp(period / (20 * latency + 1us), 1.0, 8.0));
  const auto filling = [&](double rate) {
    return std::clamp(static_cast<std::uint64_t>(rate * period.count()) / least_trial * least_trial,
                      least_trial, most * most_copies);
  };
  double best = 0;
  double bandwidth = 0;
  Seconds spent{};
  for (int run = 0, full = 0; full < 3 && (run < 3 || spent < 100ms); ++run) {
    const std::uint64_t bytes = std::clamp(filling(best) / pieces / kib * kib, least_trial, most);
    const auto count = static_cast<unsigned>(filling(best) / bytes);
    const Seconds time = time_trial(trial, count, bytes);
    const Seconds on_wire = std::max(time - round_trip - (count - 1) * latency, time / 2);
    const auto total = static_cast<double>(count * bytes);
    spent += time;
    best = std::max(best, total / on_wire.count());
    const bool is_full = 2 * count * bytes >= filling(best);
    bandwidth = std::max(bandwidth, total / (is_full ? on_wire : time).count());
    if (is_full) ++full;
  }
  return {latency, bandwidth};
}

/// The largest block up to `most` that the device has room for now.
std::optional<Buffer> borrow(const Port& port, std::uint64_t most) {
  const auto pool = port.pool.lock();
  if (!pool) return std::nullopt;
  const std::uint64_t bytes =
      std::min({most, pool->room(), port.device.info().max_allocation_bytes}) / least_trial *
      least_trial;
  return bytes >= 2 * least_trial ? pool->try_allocate(bytes) : std::nullopt;
}

/// A stream that has drained by the time it is destroyed, even after a failure. If its device is
/// stuck instead, the host memory that it uses is kept for good.
class TrialStream {
 public:
  explicit TrialStream(const Port& port, std::shared_ptr<const void> host_memory = nullptr)
      : host_memory_(std::move(host_memory)),
        stream_(port.device.shared_from_this(), backend::Stream::Purpose::transfer) {}
  TrialStream(const TrialStream&) = delete;
  TrialStream& operator=(const TrialStream&) = delete;
  ~TrialStream() {
    stream_.drain();
    if (stream_.device().is_stuck()) backend::quarantine(std::move(host_memory_));
  }

  void repeat(unsigned times, const std::function<void(Issuer&)>& queue) {
    Issuer issuer(stream_, 0);
    for (unsigned i = 0; i < times; ++i) queue(issuer);
    issuer.flush();
    stream_.synchronize();
  }

  void copy(Address to, Address from, std::uint64_t bytes, unsigned times = 1) {
    repeat(times, [&](Issuer& issuer) { issuer.copy(to, from, one_row(bytes)); });
  }

 private:
  std::shared_ptr<const void> host_memory_;
  backend::Stream stream_;
};

Link fit_copies(const Port& port, Address to, Address from, std::uint64_t most,
                const memory::HostPool::Block& host_memory = nullptr) {
  TrialStream stream(port, host_memory);
  return fit_link([&](unsigned count, std::uint64_t bytes) { stream.copy(to, from, bytes, count); },
                  most);
}

memory::HostPool::Block touched_block(const Port& port, memory::HostPool& host,
                                      std::uint64_t bytes) {
  memory::HostPool::Block block = host.allocate(port.device, bytes);
  std::memset(block.get(), 0, bytes);
  return block;
}

std::uint64_t wider_of(DType one, DType other) {
  return std::max(block_of(one).bytes, block_of(other).bytes);
}

}  // namespace

std::optional<Link> measure_upload(const Port& port, memory::HostPool& host, std::uint64_t room) {
  const auto there = borrow(port, std::min(room, most_trial));
  if (!there) return std::nullopt;
  const auto here = touched_block(port, host, there->bytes());
  return fit_copies(port, Address::of(*there), Address::of(here.get()), there->bytes(), here);
}

std::optional<Link> measure_download(const Port& port, memory::HostPool& host) {
  const auto there = borrow(port, most_trial);
  if (!there) return std::nullopt;
  const auto here = touched_block(port, host, there->bytes());
  return fit_copies(port, Address::of(here.get()), Address::of(*there), there->bytes(), here);
}

std::optional<Link> measure_between(const Port& to, const Port& from) {
  const auto target = borrow(to, most_trial);
  const auto source = &to == &from ? target : borrow(from, most_trial);
  if (!target || !source) return std::nullopt;
  const std::uint64_t half = std::min(target->bytes(), source->bytes()) / 2;
  return fit_copies(to, Address::of(*target) + half, Address::of(*source), half);
}

std::optional<Link> measure_conversion(const Port& port, DType to, DType from) {
  const auto buffer = borrow(port, most_trial);
  if (!buffer) return std::nullopt;
  const Address first = Address::of(*buffer);
  const std::uint64_t half = buffer->bytes() / 2;
  TrialStream stream(port);
  return fit_link(
      [&](unsigned count, std::uint64_t bytes) {
        stream.repeat(count, [&](Issuer& issuer) {
          issuer.convert(first + half, to, first, from, bytes / wider_of(to, from));
        });
      },
      half);
}

// The target starts as other bytes, so a copy that does nothing fails too.
std::optional<bool> pattern_survives(const Port& to, const Port& from) {
  const auto target = borrow(to, 256 * kib);
  const auto source = borrow(from, 256 * kib);
  if (!target || !source) return std::nullopt;
  const std::uint64_t bytes = std::min(target->bytes(), source->bytes());
  const auto block = std::make_shared<std::vector<std::byte>>(2 * bytes);
  const std::span sent = std::span(*block).first(bytes);
  const std::span seen = std::span(*block).last(bytes);
  std::uint64_t state = 1;
  for (std::byte& byte : sent) {
    state = state * 6364136223846793005U + 1;
    byte = static_cast<std::byte>(state >> 56);
  }

  TrialStream(from, block).copy(Address::of(*source), Address::of(sent.data()), bytes);
  TrialStream stream(to, block);
  stream.copy(Address::of(*target), Address::of(seen.data()), bytes);
  stream.copy(Address::of(*target), Address::of(*source), bytes);
  stream.copy(Address::of(seen.data()), Address::of(*target), bytes);
  return std::ranges::equal(seen, sent);
}

// Threads share the memory's bandwidth, so several run at once. Each moves on through its part of a
// block that is too large for the processor's cache.
Link measure_cast(DType to, DType from, Simd simd, unsigned threads) {
  constexpr std::uint64_t half = 32 * mib;
  constexpr std::uint64_t piece = 2 * mib;
  threads = std::min(threads, 8U);
  const auto block = allocate_pages(2 * half);
  std::memset(block.get(), 0x3c, 2 * half);
  std::uint64_t pieces_done = 0;
  const auto run = [&](unsigned thread, unsigned count, std::uint64_t bytes) {
    const std::uint64_t own = half / piece / threads;
    for (unsigned i = 0; i < count; ++i) {
      std::byte* source = block.get() + (thread * own + (pieces_done + i) % own) * piece;
      cast(source, from, source + half, to, bytes / wider_of(to, from),
           {.threads = 1, .simd = simd, .bypass_cache = true});
    }
  };
  return fit_link(
      [&](unsigned count, std::uint64_t bytes) {
        {
          std::vector<std::jthread> others;
          for (unsigned i = 1; i < threads; ++i) others.emplace_back(run, i, count, bytes);
          run(0, count, bytes);
        }
        pieces_done += count;
      },
      piece);
}

// Nothing is read twice, since the second read would come from the page cache.
std::optional<Link> measure_read(
    const std::function<std::size_t(std::span<std::byte>)>& read_next) {
  std::vector<std::byte> block(mib);
  const auto start = std::chrono::steady_clock::now();
  Seconds spent{};
  std::uint64_t total = 0;
  while (spent < 40ms && total < 32 * mib) {
    const std::size_t bytes = read_next(block);
    if (bytes == 0) break;
    total += bytes;
    spent = std::chrono::steady_clock::now() - start;
  }
  if (total < least_trial) return std::nullopt;
  return Link{{}, static_cast<double>(total) / spent.count()};
}

}  // namespace hoist::transfer
