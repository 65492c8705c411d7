// Strided copies of any shape, from a driver's rectangles and plain copies.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/device.hpp"

namespace hoist::common {
namespace {

// Within 16 bits for rows, and within the signed 32 bits in which drivers state a pitch.
constexpr std::uint64_t most_rectangle_rows = 32768;
constexpr std::uint64_t most_rectangle_bytes = INT32_MAX;

hoist_place after(hoist_place place, std::uint64_t bytes) {
  return {place.memory, place.offset + bytes};
}
void* after(void* pointer, std::uint64_t bytes) { return static_cast<std::byte*>(pointer) + bytes; }
const void* after(const void* pointer, std::uint64_t bytes) {
  return static_cast<const std::byte*>(pointer) + bytes;
}

template <class To, class From>
void copy_rows(plugin::Stream& stream, To to, From from, hoist_rows rows,
               void (plugin::Stream::*line)(To, From, std::uint64_t),
               void (Stream::*rectangle)(To, From, hoist_rows)) {
  const std::uint64_t pitch = std::max(rows.to_pitch, rows.from_pitch);
  if (pitch == rows.bytes) return (stream.*line)(to, from, rows.count * rows.bytes);

  // The last row always goes alone: a driver may want room for the whole of its pitch.
  const std::uint64_t band = std::min(most_rectangle_rows, most_rectangle_bytes / pitch);
  std::uint64_t done = 0;
  try {
    while (band > 1 && rows.count - done > 2) {
      hoist_rows some = rows;
      some.count = std::min(band, rows.count - 1 - done);
      (static_cast<Stream&>(stream).*rectangle)(after(to, done * rows.to_pitch),
                                                after(from, done * rows.from_pitch), some);
      done += some.count;
    }
  } catch (const plugin::Error& refusal) {
    if (refusal.status() == HOIST_DEVICE_LOST) throw;
  }
  for (; done < rows.count; ++done) {
    (stream.*line)(after(to, done * rows.to_pitch), after(from, done * rows.from_pitch),
                   rows.bytes);
  }
}

}  // namespace

void Device::rows_to_device(plugin::Stream& stream, hoist_place to, const void* from,
                            hoist_rows rows) {
  copy_rows(stream, to, from, rows, &plugin::Stream::copy_to_device, &Stream::rectangle_to_device);
}

void Device::rows_to_host(plugin::Stream& stream, void* to, hoist_place from, hoist_rows rows) {
  copy_rows(stream, to, from, rows, &plugin::Stream::copy_to_host, &Stream::rectangle_to_host);
}

void Device::rows_on_device(plugin::Stream& stream, hoist_place to, hoist_place from,
                            hoist_rows rows) {
  copy_rows(stream, to, from, rows, &plugin::Stream::copy_on_device, &Stream::rectangle_on_device);
}

}  // namespace hoist::common
