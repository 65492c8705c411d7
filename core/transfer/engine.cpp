#include "transfer/engine.hpp"

#include <algorithm>

#include "base/access.hpp"
#include "base/fail.hpp"

namespace hoist::transfer {
namespace {

void require_equal(std::uint64_t from, std::uint64_t to) {
  if (from != to) fail(ErrorCode::invalid_argument, "cannot copy {} bytes into {}", from, to);
}

bool overlap(const End& one, const End& other, std::uint64_t bytes) {
  return one.memory == other.memory && one.offset < other.offset + bytes &&
         other.offset < one.offset + bytes;
}

}  // namespace

Engine::Engine(std::shared_ptr<schedule::Scheduler> scheduler,
               std::shared_ptr<memory::HostPool> host_pool, config::TransferSettings settings,
               Simd simd)
    : scheduler_(std::move(scheduler)),
      host_pool_(std::move(host_pool)),
      settings_(settings),
      simd_(simd) {}

Operation Engine::load(const std::shared_ptr<const Image>& image, const Buffer& to,
                       const OperationOptions& options) {
  const End target = End::of(to);
  Pipeline pipeline{std::min(image->bytes(), to.bytes()), settings_.chunk, {}};
  std::shared_ptr<Staging> stage;
  if (choose_route({Space::Kind::file}, target.space(), false).strategy == Strategy::direct) {
    pipeline.steps = {read_into(*image, target, simd_)};
  } else {
    pipeline.steps = {read_into_stage(*image, simd_), out_of_stage(target)};
    stage = staging(nullptr, target.device());
  }
  return start(std::move(pipeline), std::move(stage), {image, Access::memory(to)}, options);
}

Operation Engine::load_narrow(const std::shared_ptr<const Image>& wire,
                              const std::shared_ptr<const Image>& held, const Scratch& scratch,
                              const Buffer& to, const OperationOptions& options) {
  const End target = End::of(to);
  return start({wire->bytes(),
                std::min(scratch.share, settings_.chunk),
                {read_into_stage(*wire, simd_),
                 widen_out_of_stage(*wire, *held, End::of(scratch.buffer), scratch.share, target)}},
               staging(nullptr, target.device()),
               {wire, held, Access::memory(scratch.buffer), Access::memory(to)}, options);
}

Operation Engine::copy(std::span<const std::byte> from, const Buffer& to,
                       const OperationOptions& options) {
  require_equal(from.size(), to.bytes());
  if (from.empty()) return scheduler_->barrier(options.after);
  return copy(End::of(from.data()), End::of(to), from.size(), {Access::memory(to)}, options);
}

Operation Engine::copy(const Buffer& from, std::span<std::byte> to,
                       const OperationOptions& options) {
  require_equal(from.bytes(), to.size());
  if (to.empty()) return scheduler_->barrier(options.after);
  return copy(End::of(from), End::of(to.data()), to.size(), {Access::memory(from)}, options);
}

Operation Engine::copy(const Buffer& from, const Buffer& to, const OperationOptions& options) {
  require_equal(from.bytes(), to.bytes());
  if (from.bytes() == 0) return scheduler_->barrier(options.after);
  if (overlap(End::of(from), End::of(to), from.bytes())) {
    fail(ErrorCode::invalid_argument, "cannot copy between ranges that overlap");
  }
  return copy(End::of(from), End::of(to), from.bytes(), {Access::memory(from), Access::memory(to)},
              options);
}

Operation Engine::copy(End from, End to, std::uint64_t bytes, Kept kept,
                       const OperationOptions& options) {
  const bool peers = from.host == nullptr && to.host == nullptr && from.device() != to.device() &&
                     to.device()->can_read(*from.device());
  const Route route = choose_route(from.space(), to.space(), peers);

  Pipeline pipeline{bytes, settings_.chunk, {}};
  std::shared_ptr<Staging> stage;
  switch (route.strategy) {
    case Strategy::direct: pipeline.steps = {copy_direct(from, to)}; break;
    case Strategy::peer: pipeline.steps = {copy_from_peer(from, to)}; break;
    case Strategy::staged:
      pipeline.steps = {into_stage(from)};
      if (route.recopies) pipeline.steps.push_back(between_stages());
      pipeline.steps.push_back(out_of_stage(to));
      stage = staging(from.host != nullptr ? nullptr : from.device(),
                      to.host != nullptr ? nullptr : to.device());
      break;
  }
  return start(std::move(pipeline), std::move(stage), std::move(kept), options);
}

Operation Engine::start(Pipeline pipeline, std::shared_ptr<Staging> staging, Kept kept,
                        const OperationOptions& options) {
  const backend::Device* last = pipeline.steps.back().device;
  return scheduler_->compose(
      last != nullptr ? last->description().stream_domain : backend::Domain{},
      [pipeline = std::make_shared<const Pipeline>(std::move(pipeline)),
       staging = std::move(staging), kept = std::move(kept),
       after = options.after](std::shared_ptr<schedule::Composite> whole) {
        Feed feed(pipeline, std::move(whole), after);
        if (staging) return staging->add(std::move(feed));
        while (!feed.exhausted()) feed.submit_next();
      },
      options);
}

std::shared_ptr<Staging> Engine::staging(const backend::Device* from, const backend::Device* to) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Staging>& staging = stagings_[{from, to}];
  if (!staging) {
    const backend::Device& source = from != nullptr ? *from : *to;
    const backend::Device& target = to != nullptr ? *to : *from;
    // Some drivers cap pinned blocks as they cap their own.
    const std::uint64_t cap =
        std::min(source.info().max_allocation_bytes, target.info().max_allocation_bytes);
    const auto slots = static_cast<unsigned>(std::min<std::uint64_t>(
        settings_.staging_chunks, std::max<std::uint64_t>(cap / settings_.chunk, 2)));
    const std::uint64_t bytes = settings_.chunk * slots;
    const auto first = host_pool_->allocate(source, bytes);
    const bool shared = source.description().pin_domain == target.description().pin_domain;
    staging = std::make_shared<Staging>(first, shared ? first : host_pool_->allocate(target, bytes),
                                        settings_.chunk, slots);
  }
  return staging;
}

void Engine::release_staging() {
  const std::lock_guard lock(mutex_);
  stagings_.clear();
}

}  // namespace hoist::transfer
