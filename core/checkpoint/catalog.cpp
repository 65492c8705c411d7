#include "checkpoint/catalog.hpp"

#include <algorithm>
#include <utility>

#include "hoist/text.hpp"

namespace hoist::checkpoint {

Catalog::Catalog(std::filesystem::path path, std::vector<Shard> shards,
                 std::vector<std::string> warnings)
    : path_(std::move(path)), warnings_(std::move(warnings)) {
  struct Placed {
    TensorInfo* tensor;
    Location location;
  };
  std::vector<Placed> order;
  files_.reserve(shards.size());  // locations point into it
  for (Shard& shard : shards) {
    const File& file = files_.emplace_back(std::move(shard.file));
    for (Entry& entry : shard.entries) order.push_back({&entry.tensor, {&file, entry.offset}});
  }
  std::ranges::sort(order, [](const Placed& left, const Placed& right) {
    return natural_less(left.tensor->name, right.tensor->name);
  });
  tensors_.reserve(order.size());
  locations_.reserve(order.size());
  for (const auto& [tensor, location] : order) {
    tensors_.push_back(std::move(*tensor));
    locations_.push_back(location);
  }
}

const TensorInfo* Catalog::find(std::string_view name) const noexcept {
  const auto found = std::ranges::partition_point(
      tensors_, [name](const TensorInfo& tensor) { return natural_less(tensor.name, name); });
  return found != tensors_.end() && found->name == name ? &*found : nullptr;
}

Location Catalog::locate(const TensorInfo& tensor) const noexcept {
  return locations_[static_cast<std::size_t>(&tensor - tensors_.data())];
}

}  // namespace hoist::checkpoint
