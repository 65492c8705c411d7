#include "memory/stream_order.hpp"

#include "base/access.hpp"
#include "memory/block_cache.hpp"

namespace hoist::memory {
namespace {

const BlockCache::Free* origin_of(const Buffer& buffer) {
  return std::get_deleter<BlockCache::Free>(Access::memory(buffer));
}

}  // namespace

std::shared_ptr<backend::Stream> stream_of(const Buffer& buffer) {
  const BlockCache::Free* origin = origin_of(buffer);
  return origin != nullptr ? origin->cache->stream_of(*origin->block) : nullptr;
}

void prepare_for(const Buffer& buffer, backend::Stream& stream) {
  const auto home = stream_of(buffer);
  if (home && home.get() != &stream) stream.follow({home, home->mark()});
}

std::shared_ptr<const void> hold_for(const Buffer& buffer, const backend::Stream& stream) {
  const auto& memory = Access::memory(buffer);
  if (origin_of(buffer) == nullptr) {
    // The slab itself, not a weight's hold on it: the lease already covers this stream.
    return memory ? memory->shared_from_this() : nullptr;
  }
  return stream_of(buffer).get() == &stream ? nullptr : memory;
}

}  // namespace hoist::memory
