#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/model.hpp"
#include "transfer/image.hpp"

namespace hoist::residency {

/// Tensors that lie in one allocation.
struct Part {
  std::shared_ptr<const transfer::Image> held;
  /// The same tensors with none wider than it is stored; null if that changes nothing.
  std::shared_ptr<const transfer::Image> narrow;
};

struct GroupLayout {
  struct Position {
    std::size_t part;
    std::size_t segment;
  };

  std::string name;
  /// One, unless the group is larger than the device's largest allocation.
  std::vector<Part> parts;
  std::map<std::string_view, Position> tensors;
  std::uint64_t bytes = 0;         ///< of its tensors as held
  std::uint64_t narrow_bytes = 0;  ///< of its tensors with none wider than stored
  std::uint64_t footprint = 0;     ///< as held, with the padding between tensors
};

/// How a model's tensors lie on a device, and the order in which its groups are used.
struct Layout {
  /// Throws for options that name what the checkpoint lacks, and for a tensor that no allocation
  /// can hold.
  Layout(const Checkpoint& checkpoint, const ModelOptions& options, const DeviceInfo& device);

  [[nodiscard]] std::size_t index_of(std::string_view group) const;

  std::string source;  ///< the checkpoint's path, for messages
  std::uint64_t alignment;
  std::vector<GroupLayout> groups;
  std::vector<std::size_t> order;

 private:
  std::map<std::string, std::size_t, std::less<>> by_name_;
};

}  // namespace hoist::residency
