#include "transfer/engine.hpp"

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <chrono>

#include "backend/quarantine.hpp"

namespace hoist::transfer {
namespace {

/// What a transfer reads and writes. If one of its devices gets stuck, that is kept for good.
class Cargo {
 public:
  using Objects = std::vector<std::shared_ptr<const void>>;

  Cargo(Objects objects, std::span<const Pipeline> pipelines) : objects_(std::move(objects)) {
    for (const Pipeline& pipeline : pipelines) {
      for (const Step& step : pipeline.steps) {
        if (step.port == nullptr || step.port->device.is_stuck()) continue;
        if (std::ranges::count(devices_, &step.port->device) == 0)
          devices_.push_back(&step.port->device);
      }
    }
  }
  Cargo(const Cargo&) = delete;
  Cargo& operator=(const Cargo&) = delete;
  ~Cargo() {
    if (std::ranges::none_of(devices_, &backend::Device::is_stuck)) return;
    for (std::shared_ptr<const void>& object : objects_) backend::quarantine(std::move(object));
  }

 private:
  Objects objects_;
  boost::container::small_vector<const backend::Device*, 2> devices_;  // their memory keeps them
};

}  // namespace

Engine::Engine(std::shared_ptr<schedule::Scheduler> scheduler,
               std::shared_ptr<memory::HostPool> host_pool, const config::Settings& settings,
               const backend::Environment& environment)
    : scheduler_(std::move(scheduler)),
      host_pool_(std::move(host_pool)),
      settings_(settings.transfers),
      simd_(settings.host.simd),
      threads_(environment.threads),
      tracer_(settings.trace.memory),
      validator_(environment.validator),
      links_(settings, host_pool_, environment) {}

Link Engine::link(const backend::Device& device, std::uint64_t room) {
  if (device.info().host_addressable) return links_.measured(Hop::host_copy, {}, {});
  const double declared = device.description().link_bandwidth;
  if (declared > 0) return {estimate(device).latency, declared};
  return links_.measured(Hop::upload, {}, {&links_.port(device)}, room);
}

Link Engine::link(const Checkpoint& checkpoint, Caching caching) {
  return links_.measured(checkpoint, caching);
}

Link Engine::estimate(const backend::Device& device) {
  const Hop hop = device.info().host_addressable ? Hop::host_copy : Hop::upload;
  return links_.gauge(hop, {}, {&links_.port(device)}).estimate();
}

Link Engine::estimate(const Checkpoint& checkpoint, Caching caching) {
  return links_.reading(checkpoint.path(), caching).estimate();
}

std::shared_ptr<const Scratch> Engine::scratch_for(const Port& port) {
  std::unique_lock lock(mutex_);
  if (auto scratch = scratches_[&port].lock()) return scratch;
  lock.unlock();

  // It takes a quarter of the room at most. Very small chunks cost more than they save.
  constexpr std::uint64_t grain = 8 * kib;
  const auto pool = port.pool.lock();
  if (!pool) return nullptr;
  const std::uint64_t room = std::min(pool->room() / 4, port.device.info().max_allocation_bytes);
  const std::uint64_t share = std::min(2 * settings_.chunk, room / port.streams / grain * grain);
  if (share < settings_.chunk / 16) return nullptr;
  std::optional<Buffer> buffer = pool->try_allocate(share * port.streams);
  if (!buffer) return nullptr;
  auto scratch = std::make_shared<const Scratch>(Scratch{std::move(*buffer), share});
  lock.lock();
  scratches_[&port] = scratch;
  return scratch;
}

Operation Engine::start(std::vector<Pipeline> pipelines, Kept kept,
                        const OperationOptions& options) {
  if (pipelines.empty()) return scheduler_->barrier(options.after);
  for (Pipeline& pipeline : pipelines) {
    pipeline.tracer = &tracer_;
    pipeline.validator = validator_.get();
  }
  const auto all = std::make_shared<const std::vector<Pipeline>>(std::move(pipelines));
  auto cargo = std::make_shared<const Cargo>(std::move(kept), *all);
  const Pipeline& first = all->front();
  if (all->size() == 1 && first.steps.size() == 1 && first.end - first.begin <= first.chunk) {
    return submit_whole(*scheduler_, {all, &first}, std::move(cargo), options);
  }

  const Port* last = first.steps.back().port;
  return scheduler_->compose(
      last != nullptr ? last->device.description().stream_domain : backend::Domain{},
      [this, all, cargo = std::move(cargo)](const std::shared_ptr<schedule::Composite>& whole) {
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
  if (links_.has_stuck_device()) {
    tracer_.stop();
    backend::quarantine(shared_from_this());
  }
  const auto is_stuck = [](const backend::Device* device) {
    return device != nullptr && device->is_stuck();
  };
  const std::lock_guard lock(mutex_);
  std::erase_if(stagings_, [&](const auto& entry) {
    return !is_stuck(entry.first.first) && !is_stuck(entry.first.second);
  });
}

}  // namespace hoist::transfer
