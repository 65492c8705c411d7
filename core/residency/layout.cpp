#include "residency/layout.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.hpp"
#include "hoist/text.hpp"

namespace hoist::residency {
namespace {

using transfer::Image;

/// Suits every element type, whatever a device asks for.
constexpr std::uint64_t least_alignment = 16;

DType held_dtype(const TensorInfo& tensor, const ModelOptions& options) {
  return options.dtype && is_castable(tensor.dtype) ? *options.dtype : tensor.dtype;
}

Part make_part(Image held) {
  Image narrow(held.checkpoint(), least_alignment);
  bool differs = false;
  for (const transfer::Segment& segment : held.segments()) {
    const bool widens = bits_of(segment.dtype) > bits_of(segment.tensor->dtype);
    narrow.append(*segment.tensor, widens ? segment.tensor->dtype : segment.dtype);
    differs |= widens && segment.bytes > 0;
  }
  return {std::make_shared<const Image>(std::move(held)),
          differs ? std::make_shared<const Image>(std::move(narrow)) : nullptr};
}

GroupLayout lay_out(const Group& group, const Checkpoint& checkpoint, const ModelOptions& options,
                    const DeviceInfo& device, std::uint64_t alignment) {
  GroupLayout layout;
  layout.name = group.name;
  Image image(checkpoint, alignment);
  const auto finish_part = [&] {
    layout.footprint += image.bytes();
    layout.parts.push_back(make_part(std::exchange(image, Image(checkpoint, alignment))));
  };

  for (const std::string& name : group.tensors) {
    const TensorInfo* tensor = checkpoint.find(name);
    if (tensor == nullptr) {
      fail(ErrorCode::not_found, "{}: there is no tensor \"{}\", which group \"{}\" needs",
           printable(checkpoint.path().string()), printable(name), printable(group.name));
    }
    if (layout.tensors.contains(name)) continue;
    const DType dtype = held_dtype(*tensor, options);
    const std::uint64_t bytes = Image::bytes_as(*tensor, dtype);
    if (bytes > device.max_allocation_bytes) {
      fail(ErrorCode::unsupported,
           "{}: tensor \"{}\" needs {} but the device's largest allocation is {}; "
           "use a narrower dtype or another device",
           device.id, printable(name), format_size(bytes),
           format_size(device.max_allocation_bytes));
    }
    if (bytes > 0 && image.next_offset() + bytes > device.max_allocation_bytes) finish_part();
    layout.tensors[tensor->name] = {layout.parts.size(), image.segments().size()};
    image.append(*tensor, dtype);
    layout.bytes += bytes;
    layout.narrow_bytes += std::min(bytes, tensor->bytes);
  }
  finish_part();
  return layout;
}

}  // namespace

Layout::Layout(const Checkpoint& checkpoint, const ModelOptions& options, const DeviceInfo& device)
    : source(printable(checkpoint.path().string())),
      alignment(std::max(device.alignment, least_alignment)) {
  if (options.dtype && (!is_castable(*options.dtype) || bits_of(*options.dtype) < 16)) {
    fail(ErrorCode::invalid_argument, "weights can be held as f32, f16 or bf16, not as {}",
         name_of(*options.dtype));
  }
  for (const Group& group : options.groups.empty() ? group_by_layer(checkpoint) : options.groups) {
    if (!by_name_.emplace(group.name, groups.size()).second) {
      fail(ErrorCode::invalid_argument, "two groups are named \"{}\"", printable(group.name));
    }
    groups.push_back(lay_out(group, checkpoint, options, device, alignment));
  }

  for (const std::string& name : options.order) order.push_back(index_of(name));
  if (order.empty()) {
    order.resize(groups.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
  }
}

std::size_t Layout::index_of(std::string_view group) const {
  const auto found = by_name_.find(group);
  if (found == by_name_.end()) {
    fail(ErrorCode::not_found, "{}: the model has no group \"{}\"", source, printable(group));
  }
  return found->second;
}

}  // namespace hoist::residency
