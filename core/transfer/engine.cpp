#include "transfer/engine.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "transfer/route.hpp"

namespace hoist::transfer {
namespace {

void require_equal(std::uint64_t from, std::uint64_t to) {
  if (from != to) fail(ErrorCode::invalid_argument, "cannot copy {} bytes into {}", from, to);
}

bool overlap(const Address& one, const Address& other, std::uint64_t bytes) {
  return one.memory == other.memory && one.offset < other.offset + bytes &&
         other.offset < one.offset + bytes;
}

}  // namespace

Engine::Engine(std::shared_ptr<schedule::Scheduler> scheduler,
               std::shared_ptr<memory::HostPool> host_pool, const config::Settings& settings)
    : scheduler_(std::move(scheduler)),
      host_pool_(std::move(host_pool)),
      settings_(settings.transfers),
      simd_(settings.host.simd),
      links_(settings, host_pool_) {}

Link Engine::link(const backend::Device& device, std::uint64_t room) {
  if (device.info().host_addressable) return links_.measured_host_copy();
  const double declared = device.description().link_bandwidth;
  if (declared > 0) return {estimate(device).latency, declared};
  return links_.measured(links_.port(device), Direction::upload, room);
}

Link Engine::link(const Checkpoint& checkpoint, Caching caching) {
  return links_.measured(checkpoint, caching);
}

Link Engine::estimate(const backend::Device& device) {
  return (device.info().host_addressable ? links_.host_copy() : links_.port(device).upload)
      .estimate();
}

Link Engine::estimate(const Checkpoint& checkpoint, Caching caching) {
  return links_.reading(checkpoint, caching).estimate();
}

Operation Engine::copy(std::span<const std::byte> from, const Buffer& to,
                       const OperationOptions& options) {
  require_equal(from.size(), to.bytes());
  if (from.empty()) return scheduler_->barrier(options.after);
  return copy(Address::of(from.data()), Address::of(to), from.size(), {Access::memory(to)},
              options);
}

Operation Engine::copy(const Buffer& from, std::span<std::byte> to,
                       const OperationOptions& options) {
  require_equal(from.bytes(), to.size());
  if (to.empty()) return scheduler_->barrier(options.after);
  return copy(Address::of(from), Address::of(to.data()), to.size(), {Access::memory(from)},
              options);
}

Operation Engine::copy(const Buffer& from, const Buffer& to, const OperationOptions& options) {
  require_equal(from.bytes(), to.bytes());
  if (from.bytes() == 0) return scheduler_->barrier(options.after);
  if (overlap(Address::of(from), Address::of(to), from.bytes())) {
    fail(ErrorCode::invalid_argument, "cannot copy between ranges that overlap");
  }
  return copy(Address::of(from), Address::of(to), from.bytes(),
              {Access::memory(from), Access::memory(to)}, options);
}

Operation Engine::copy(Address from, Address to, std::uint64_t bytes, Kept kept,
                       const OperationOptions& options) {
  const auto space = [](Address at) {
    return at.memory != nullptr ? Space{Space::Kind::device, &at.device()->description()} : Space{};
  };
  const bool peers = from.host == nullptr && to.host == nullptr && from.device() != to.device() &&
                     to.device()->can_read(*from.device());
  const Route route = choose_route(space(from), space(to), peers);

  using Where = std::function<Address(const Chunk&)>;
  const Where source = [from](const Chunk& chunk) { return from + chunk.first; };
  const Where target = [to](const Chunk& chunk) { return to + chunk.first; };
  const Where first = [](const Chunk& chunk) { return Address::of(chunk.first_stage); };
  const Where last = [](const Chunk& chunk) { return Address::of(chunk.last_stage); };
  Pipeline pipeline{0, bytes, settings_.chunk, {}};
  const auto add = [&](const backend::Device* device, const Where& into, const Where& out_of) {
    pipeline.steps.push_back({device != nullptr ? &links_.port(*device) : nullptr,
                              [into, out_of](const Chunk& chunk, Issuer* issuer) {
                                if (issuer != nullptr)
                                  return issuer->copy(into(chunk), out_of(chunk),
                                                      one_row(chunk.count));
                                std::memcpy(into(chunk).host, out_of(chunk).host, chunk.count);
                              }});
  };
  const backend::Device* sender = from.host != nullptr ? nullptr : from.device();
  const backend::Device* receiver = to.host != nullptr ? nullptr : to.device();
  if (route.strategy != Strategy::staged) {
    add(receiver, target, source);
  } else {
    add(sender, first, source);
    if (route.recopies) add(nullptr, last, first);
    add(receiver, target, last);
    pipeline.stage_from = sender;
    pipeline.stage_to = receiver;
  }
  return start({std::move(pipeline)}, std::move(kept), options);
}

// Latency may take a twentieth of a chunk's time, however long that makes the chunk.
std::uint64_t Engine::slice_bytes(const Link& link) const {
  constexpr std::uint64_t page = 4 * kib;
  const double bytes = link.bandwidth * std::max(settings_.slice, 20 * link.latency).count();
  return static_cast<std::uint64_t>(std::clamp<double>(bytes, page, 1e15)) / page * page;
}

Operation Engine::start(std::vector<Pipeline> pipelines, Kept kept,
                        const OperationOptions& options) {
  if (pipelines.empty()) return scheduler_->barrier(options.after);
  const auto all = std::make_shared<const std::vector<Pipeline>>(std::move(pipelines));
  const Pipeline& first = all->front();
  const std::uint64_t count = first.end - first.begin;
  if (all->size() == 1 && first.steps.size() == 1 && count <= first.chunk) {
    return submit_step(*scheduler_, {all, &first}, first.steps.front(), {first.begin, count},
                       std::make_shared<Kept>(std::move(kept)), options);
  }

  const Port* last = first.steps.back().port;
  return scheduler_->compose(
      last != nullptr ? last->device.description().stream_domain : backend::Domain{},
      [this, all, kept = std::move(kept)](const std::shared_ptr<schedule::Composite>& whole) {
        for (const Pipeline& pipeline : *all) {
          Feed feed({all, &pipeline}, whole);
          if (pipeline.is_staged()) {
            staging_for(pipeline)->add(std::move(feed));
          } else {
            while (!feed.exhausted()) feed.submit_next();
          }
        }
      },
      options);
}

void Engine::hurry(const Operation& transfer, std::uint8_t priority) {
  scheduler_->raise(transfer, priority);
  std::unique_lock lock(mutex_);
  const auto stagings = stagings_;
  lock.unlock();
  for (const auto& [route, staging] : stagings) staging->reconsider();
}

std::shared_ptr<Staging> Engine::staging_for(const Pipeline& pipeline) {
  const std::pair route(pipeline.stage_from, pipeline.stage_to);
  const auto existing = [&] {
    const std::lock_guard lock(mutex_);
    const auto found = stagings_.find(route);
    return found != stagings_.end() ? found->second : nullptr;
  };
  if (auto staging = existing()) return staging;
  // Making room on the host may wait for other transfers, so they wait for it only so long.
  const std::unique_lock turn(allocating_,
                              std::chrono::system_clock::now() + std::chrono::seconds(1));
  if (auto staging = existing()) return staging;

  const backend::Device& source = route.first != nullptr ? *route.first : *route.second;
  const backend::Device& target = route.second != nullptr ? *route.second : *route.first;
  // Some drivers cap pinned blocks as they cap their own.
  const std::uint64_t cap =
      std::min(source.info().max_allocation_bytes, target.info().max_allocation_bytes);
  const auto slots = static_cast<unsigned>(std::min<std::uint64_t>(
      settings_.staging_chunks + 1, std::max<std::uint64_t>(cap / settings_.chunk, 2)));
  const std::uint64_t bytes = settings_.chunk * slots;
  const auto first = host_pool_->allocate(source, bytes);
  const bool shared = source.description().pin_domain == target.description().pin_domain;
  const auto staging = std::make_shared<Staging>(
      first, shared ? first : host_pool_->allocate(target, bytes), settings_.chunk, slots);
  const std::lock_guard lock(mutex_);
  return stagings_.try_emplace(route, staging).first->second;
}

void Engine::close() {
  links_.save();
  const std::lock_guard lock(mutex_);
  stagings_.clear();
}

}  // namespace hoist::transfer
