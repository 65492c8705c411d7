// hoist::cast and the built-in layouts for ctypes; cast_bridge.py is the other side.
#include <hoist/cast.hpp>
#include <hoist/layout.hpp>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <string>

/// A contiguous array.
struct BridgeArray {
  std::byte* data;
  const char* dtype;
  std::uint64_t bytes;
  std::uint64_t rank;
  const std::uint64_t* extents;

  [[nodiscard]] hoist::DType type() const { return hoist::parse_dtype(dtype); }
  [[nodiscard]] hoist::Shape shape() const { return {extents, extents + rank}; }
};

namespace {

/// Text that stays valid until this thread's next call.
const char* lend(std::string_view text) {
  thread_local std::string kept;
  kept = text;
  return kept.c_str();
}

/// Null, or why the work was refused.
const char* failure_of(const auto& work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return lend(error.what());
  }
}

template <class Range>
Range whole(const hoist::Layout& layout, const hoist::Shape& shape,
            std::span<const BridgeArray> parts) {
  Range range{.shape = shape, .count = layout.granules(shape).count, .data = parts[0].data};
  for (const BridgeArray& part : parts.subspan(1)) {
    range.companions.emplace_back(part.data, part.bytes);
  }
  return range;
}

}  // namespace

extern "C" {

/// The name of an instruction set, counting up from 0; null past the best that this processor has.
HOIST_API const char* bridge_simd_name(int level) {
  if (level > static_cast<int>(hoist::best_simd())) return nullptr;
  return lend(hoist::name_of(static_cast<hoist::Simd>(level)));
}

HOIST_API const char* bridge_cast(const BridgeArray* from, const BridgeArray* to, float scale,
                                  unsigned threads, int level) {
  return failure_of([&] {
    hoist::cast(from->data, from->type(), to->data, to->type(), hoist::elements_of(to->shape()),
                {.scale = scale, .threads = threads, .simd = static_cast<hoist::Simd>(level)});
  });
}

HOIST_API const char* bridge_decode(const char* name, const BridgeArray* parts, std::size_t count,
                                    const BridgeArray* to, unsigned threads, int level) {
  return failure_of([&] {
    const auto layout = hoist::LayoutRegistry().at(name);
    layout->decode(whole<hoist::PackedRange>(*layout, to->shape(), {parts, count}), to->data,
                   to->type(), {.threads = threads, .simd = static_cast<hoist::Simd>(level)});
  });
}

HOIST_API const char* bridge_encode(const char* name, const BridgeArray* parts, std::size_t count,
                                    const BridgeArray* from) {
  return failure_of([&] {
    const auto layout = hoist::LayoutRegistry().at(name);
    const hoist::Shape shape = from->shape();
    const auto to = whole<hoist::MutablePackedRange>(*layout, shape, {parts, count});
    const float amax =
        hoist::largest_magnitude(from->data, from->type(), hoist::elements_of(shape));
    layout->calibrate(shape, amax, to.companions);
    layout->encode(from->data, from->type(), to);
  });
}

}  // extern "C"
