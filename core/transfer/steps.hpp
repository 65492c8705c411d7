// The steps that pipelines are made of. They refer to their ends without owning them: the
// transfer's own operation does that, so that the memory is let go by the time it has ended.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/memory.hpp"
#include "hoist/buffer.hpp"
#include "transfer/image.hpp"
#include "transfer/pipeline.hpp"
#include "transfer/route.hpp"

namespace hoist::transfer {

/// One end of a transfer, or the stage between.
struct End {
  static End of(const Buffer& buffer);
  static End of(const std::byte* host);

  const backend::Memory* memory = nullptr;
  std::uint64_t offset = 0;
  std::byte* host = nullptr;  ///< set if a host thread can use it

  [[nodiscard]] Space space() const noexcept;
  [[nodiscard]] const backend::Device* device() const noexcept {
    return memory != nullptr ? &memory->device() : nullptr;
  }
  [[nodiscard]] hoist_place at(std::uint64_t more) const noexcept {
    return memory->at(offset + more);
  }
};

Step read_into(const Image& image, End to, Simd simd);
Step read_into_stage(const Image& image, Simd simd);

/// On a host thread or on the device, whichever can.
Step into_stage(End from);
Step out_of_stage(End to);
Step between_stages();

Step copy_direct(End from, End to);
Step copy_from_peer(End from, End to);

/// Uploads a chunk of `wire` to its stream's share of `scratch`, and converts it from there to its
/// place in `held`. The stream's order keeps one chunk from overwriting another.
Step widen_out_of_stage(const Image& wire, const Image& held, End scratch,
                        std::uint64_t scratch_share, End to);

}  // namespace hoist::transfer
