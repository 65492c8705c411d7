#include "transfer/steps.hpp"

#include <algorithm>
#include <cstring>

#include "backend/abi_dtype.hpp"
#include "base/access.hpp"

namespace hoist::transfer {
namespace {

using schedule::Site;

void upload(const Site& site, hoist_place to, const Chunk& chunk) {
  site.stream->queue("copy to the device", site.stream->device().table().copy_to_device, to,
                     static_cast<const void*>(chunk.last_stage), chunk.bytes);
}

void copy_on_device(const Site& site, hoist_place to, hoist_place from, std::uint64_t bytes) {
  site.stream->queue("copy", site.stream->device().table().copy_on_device, to, from, bytes);
}

}  // namespace

End End::of(const Buffer& buffer) {
  End end{Access::memory(buffer).get(), Access::offset(buffer), nullptr};
  if (end.device()->info().host_addressable) end.host = buffer.data<std::byte>();
  return end;
}

End End::of(const std::byte* host) { return {nullptr, 0, const_cast<std::byte*>(host)}; }

Space End::space() const noexcept {
  return memory != nullptr ? Space{Space::Kind::device, &device()->description()} : Space{};
}

Step read_into(const Image& image, End to, Simd simd) {
  return {nullptr, [&image, to, simd](const Chunk& chunk, const Site*) {
            image.fill(chunk.offset, {to.host + chunk.offset, chunk.bytes}, simd);
          }};
}

Step read_into_stage(const Image& image, Simd simd) {
  return {.run =
              [&image, simd](const Chunk& chunk, const Site*) {
                image.fill(chunk.offset, {chunk.last_stage, chunk.bytes}, simd);
              },
          .guarded = false};
}

Step into_stage(End from) {
  if (from.host != nullptr) {
    return {nullptr, [from](const Chunk& chunk, const Site*) {
              std::memcpy(chunk.first_stage, from.host + chunk.offset, chunk.bytes);
            }};
  }
  return {from.device(), [from](const Chunk& chunk, const Site* site) {
            site->stream->queue("copy to the host", from.device()->table().copy_to_host,
                                static_cast<void*>(chunk.first_stage), from.at(chunk.offset),
                                chunk.bytes);
          }};
}

Step out_of_stage(End to) {
  if (to.host != nullptr) {
    return {nullptr, [to](const Chunk& chunk, const Site*) {
              std::memcpy(to.host + chunk.offset, chunk.last_stage, chunk.bytes);
            }};
  }
  return {to.device(), [to](const Chunk& chunk, const Site* site) {
            upload(*site, to.at(chunk.offset), chunk);
          }};
}

Step between_stages() {
  return {nullptr, [](const Chunk& chunk, const Site*) {
            std::memcpy(chunk.last_stage, chunk.first_stage, chunk.bytes);
          }};
}

Step copy_direct(End from, End to) {
  if (from.device() != to.device()) {
    return {nullptr, [from, to](const Chunk& chunk, const Site*) {
              std::memcpy(to.host + chunk.offset, from.host + chunk.offset, chunk.bytes);
            }};
  }
  return {to.device(), [from, to](const Chunk& chunk, const Site* site) {
            copy_on_device(*site, to.at(chunk.offset), from.at(chunk.offset), chunk.bytes);
          }};
}

Step copy_from_peer(End from, End to) {
  return {to.device(), [from, to](const Chunk& chunk, const Site* site) {
            site->stream->queue("copy from a peer", to.device()->groups().peer.peer_copy,
                                to.at(chunk.offset), from.device()->handle(), from.at(chunk.offset),
                                chunk.bytes);
          }};
}

Step widen_out_of_stage(const Image& wire, const Image& held, End scratch,
                        std::uint64_t scratch_share, End to) {
  return {to.device(), [=, &wire, &held](const Chunk& chunk, const Site* site) {
            const std::uint64_t share = site->index * scratch_share;
            upload(*site, scratch.at(share), chunk);
            for (const Segment& narrow : wire.within(chunk.offset, chunk.bytes)) {
              const Segment& wide = held.segments()[&narrow - wire.segments().data()];
              const std::uint64_t begin = std::max(chunk.offset, narrow.offset);
              const std::uint64_t bytes =
                  std::min(chunk.offset + chunk.bytes, narrow.offset + narrow.bytes) - begin;
              const std::uint64_t factor = bits_of(wide.dtype) / bits_of(narrow.dtype);
              const hoist_place source = scratch.at(share + begin - chunk.offset);
              const hoist_place target = to.at(wide.offset + (begin - narrow.offset) * factor);
              if (wide.dtype == narrow.dtype) {
                copy_on_device(*site, target, source, bytes);
                continue;
              }
              const hoist_conversion conversion{sizeof conversion,
                                                *backend::to_abi(wide.dtype),
                                                *backend::to_abi(narrow.dtype),
                                                1.0F,
                                                target,
                                                source,
                                                bytes * 8 / bits_of(narrow.dtype)};
              site->stream->queue("convert", to.device()->groups().convert.convert_run,
                                  &conversion);
            }
          }};
}

}  // namespace hoist::transfer
