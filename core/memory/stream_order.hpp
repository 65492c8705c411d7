// What others need to know of a buffer that may have been allocated for a stream.
#pragma once

#include <memory>

#include "backend/stream.hpp"
#include "hoist/buffer.hpp"

namespace hoist::memory {

/// The stream that it was allocated for, or null. Its memory may be in use by earlier work there.
std::shared_ptr<backend::Stream> stream_of(const Buffer& buffer);

/// Holds a stream back, if need be, until it can use the buffer.
void prepare_for(const Buffer& buffer, backend::Stream& stream);

/// What the stream must retain so that the buffer's memory outlasts its work. Null if nothing.
std::shared_ptr<const void> hold_for(const Buffer& buffer, const backend::Stream& stream);

}  // namespace hoist::memory
