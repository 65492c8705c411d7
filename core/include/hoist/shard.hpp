// One tensor in pieces on several devices. Runtime splits, gathers and broadcasts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/device.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/layout.hpp"
#include "hoist/operation.hpp"

namespace hoist {

/// A tensor's rows are the indices of its first dimension.
enum class ShardBy : std::uint8_t {
  /// By batch with at least 4 rows a device, else by feature if a row has over 2^20 elements, else
  /// by pipeline above 3 dimensions, else by batch. A scalar is replicated.
  automatic,
  batch,      ///< each device gets a run of rows
  feature,    ///< each gets a run of the last dimension, of every row
  pipeline,   ///< each gets a run of the second dimension: the frames or steps of every row
  replicate,  ///< each gets all of it
};

/// The enumerator's own name; "auto" for ShardBy::automatic.
HOIST_API std::string_view name_of(ShardBy by) noexcept;

struct ShardOptions {
  ShardBy by = ShardBy::automatic;
  /// The one to cut by feature. By default it is the last, or for `automatic` the longest.
  std::optional<std::size_t> dimension{};
  /// In proportion to the room that is left in each device's budget, instead of evenly.
  bool by_capacity = false;
  /// Or in proportion to these, one for each device.
  std::vector<double> weights{};
};

struct ShardPlan {
  Shape shape;                      ///< of the whole
  ShardBy by = ShardBy::replicate;  ///< never `automatic`
  std::size_t dimension = 0;        ///< the one that is cut
  /// Each device's indices of that dimension. There are none for replicas.
  std::vector<Interval> runs{};
  std::string reason{};

  [[nodiscard]] HOIST_API Shape shape_of(std::size_t piece) const;
};

/// How Runtime::split cuts a shape among devices with these weights. `blocks` has, for each
/// dimension, what its cuts are multiples of, or 0 if it cannot be cut; by default they are 1.
/// Throws ErrorCode::invalid_argument for a dimension that the shape lacks, and
/// ErrorCode::unsupported for one that cannot be cut.
[[nodiscard]] HOIST_API ShardPlan plan_shards(const Shape& shape, std::span<const double> weights,
                                              ShardBy by = ShardBy::automatic,
                                              std::optional<std::size_t> dimension = {},
                                              std::span<const std::uint64_t> blocks = {});

/// The pieces are Tensors or QuantizedTensors in memory of their own, one for each device. With
/// more devices than blocks, some are empty.
template <class Piece>
struct Sharded {
  ShardPlan plan;
  std::vector<Device> devices;
  std::vector<Piece> pieces;
  /// Ends when all have arrived. Copies, and operations that declare a piece, wait by themselves.
  Operation ready;
  /// How a quantized whole is stored, which may differ from Layout::parts.
  std::vector<PartInfo> parts{};
};

}  // namespace hoist
