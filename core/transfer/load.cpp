// The engine's loads: images to devices and to host memory.
#include <algorithm>
#include <utility>

#include "backend/validation/scope.hpp"
#include "base/access.hpp"
#include "transfer/engine.hpp"

namespace hoist::transfer {
namespace {

/// Converts the part of `wire` that lies at `from`, on the device, to its place in `held`.
void widen(Issuer& issuer, const Image& wire, const Image& held, const Chunk& chunk, Address from,
           Address to) {
  for (const Segment& narrow : wire.within(chunk.first, chunk.count)) {
    const Segment& wide = held.segments()[&narrow - wire.segments().data()];
    const std::uint64_t begin = std::max(chunk.first, narrow.offset);
    const std::uint64_t end = std::min(chunk.first + chunk.count, narrow.offset + narrow.bytes);
    if (begin >= end) continue;
    const std::uint64_t factor = bits_of(wide.dtype) / bits_of(narrow.dtype);
    const Address source = from + (begin - chunk.first);
    const Address target = to + (wide.offset + (begin - narrow.offset) * factor);
    if (wide.dtype == narrow.dtype) {
      issuer.copy(target, source, one_row(end - begin));
    } else {
      issuer.convert(target, wide.dtype, source, narrow.dtype,
                     (end - begin) * 8 / bits_of(narrow.dtype));
    }
  }
}

}  // namespace

/// Into the stage if `to` is null.
Step Engine::fill_step(const Image& image, Caching caching, std::byte* to) {
  return {
      .run =
          [&image, caching, to, simd = simd_](const Chunk& chunk, Issuer*) {
            std::byte* into = to != nullptr ? to + chunk.first : chunk.last_stage;
            backend::validation::Scope::host_writes(into, {.bytes = chunk.count});
            image.fill(chunk.first, {into, chunk.count}, simd, caching);
          },
      .gauge = image.only_reads() ? &links_.reading(image.checkpoint().path(), caching) : nullptr,
      .guarded = to != nullptr,
      .activity = image.activity(),
      .subject = &image.subject()};
}

/// One pipeline for each stretch of the image that is pinned, and one for each stretch between.
/// Their device steps are like `model`, and take at most `most` bytes.
std::vector<Pipeline> Engine::uploads(const Image& image, std::uint64_t bytes, Caching caching,
                                      const Step& model, const Upload& upload, std::uint64_t most,
                                      Kept& kept) {
  const backend::Device& device = model.port->device;
  const std::uint64_t slice =
      model.port->upload.estimate().chunk_for(model.port->slice_of_weights(settings_.slice));
  std::vector<Pipeline> pipelines;
  std::uint64_t done = 0;
  const auto stage_until = [&](std::uint64_t end) {
    const auto has_bytes = [](const Segment& segment) { return segment.bytes > 0; };
    if (end == done || std::ranges::none_of(image.within(done, end - done), has_bytes)) return;
    Step step = model;
    step.run = [upload](const Chunk& chunk, Issuer* issuer) {
      upload(*issuer, chunk, Address::of(chunk.last_stage));
    };
    const std::uint64_t begin = image.within(done, end - done).front().offset;
    pipelines.push_back({.begin = begin,
                         .end = end,
                         .chunk = even_chunk(end - begin, slice, std::min(most, settings_.chunk)),
                         .steps = {fill_step(image, caching, nullptr), std::move(step)},
                         .stage_to = &device});
  };

  for (const Mirror& mirror : image.mirrors()) {
    if (mirror.offset >= bytes) break;
    memory::HostPool::Pin pin = host_pool_->pin_of(device, mirror.bytes);
    if (!pin && (mirror.has_gaps || !model.port->takes_pageable_memory())) continue;
    kept.push_back(std::move(pin));
    stage_until(mirror.offset);
    done = std::min(mirror.offset + mirror.bytes.size(), bytes);
    Step step = model;
    step.run = [upload, mirror](const Chunk& chunk, Issuer* issuer) {
      upload(*issuer, chunk, Address::of(mirror.bytes.data()) + (chunk.first - mirror.offset));
    };
    const std::uint64_t chunk = even_chunk(done - mirror.offset, slice, most);
    pipelines.push_back({mirror.offset, done, chunk, {std::move(step)}});
  }
  stage_until(bytes);
  return pipelines;
}

Operation Engine::load(const std::shared_ptr<const Image>& image, const Buffer& to,
                       const OperationOptions& options, Caching caching) {
  const std::uint64_t bytes = std::min(image->bytes(), to.bytes());
  if (bytes == 0) return start({}, {}, options);
  const Address target = Address::of(to);
  Kept kept{image, Access::memory(to)};
  if (target.host != nullptr) {
    return start({{0, bytes, settings_.chunk, {fill_step(*image, caching, target.host)}}},
                 std::move(kept), options);
  }

  Port& port = links_.port(*target.device());
  const auto upload = [target](Issuer& issuer, const Chunk& chunk, Address from) {
    issuer.copy(target + chunk.first, from, one_row(chunk.count));
  };
  auto pipelines =
      uploads(*image, bytes, caching,
              {.port = &port, .run = {}, .gauge = &port.upload, .subject = &image->subject()},
              upload, UINT64_MAX, kept);
  return start(std::move(pipelines), std::move(kept), options);
}

Operation Engine::load(const std::shared_ptr<const Image>& image, std::span<std::byte> to,
                       const OperationOptions& options, Caching caching) {
  const std::uint64_t bytes = std::min<std::uint64_t>(image->bytes(), to.size());
  if (bytes == 0) return start({}, {}, options);
  return start({{0, bytes, settings_.chunk, {fill_step(*image, caching, to.data())}}}, {image},
               options);
}

Operation Engine::load_narrow(const std::shared_ptr<const Image>& wire,
                              const std::shared_ptr<const Image>& held, const Scratch& scratch,
                              const Buffer& to, const OperationOptions& options, Caching caching) {
  if (wire->bytes() == 0) return start({}, {}, options);
  const Address target = Address::of(to);
  const auto upload = [wire = wire.get(), held = held.get(), shares = Address::of(scratch.buffer),
                       share = scratch.share,
                       target](Issuer& issuer, const Chunk& chunk, Address from) {
    const Address narrow = shares + issuer.stream_index() * share;
    issuer.copy(narrow, from, one_row(chunk.count));
    issuer.flush();
    widen(issuer, *wire, *held, chunk, narrow, target);
  };
  Kept kept{wire, held, Access::memory(scratch.buffer), Access::memory(to)};
  auto pipelines =
      uploads(*wire, wire->bytes(), caching,
              {.port = &links_.port(*target.device()), .run = {}, .subject = &wire->subject()},
              upload, scratch.share, kept);
  return start(std::move(pipelines), std::move(kept), options);
}

}  // namespace hoist::transfer
