// Carrying a tensor to several devices, and back.
#pragma once

#include <vector>

#include "backend/device.hpp"
#include "hoist/shard.hpp"
#include "shard/whole.hpp"
#include "transfer/engine.hpp"

namespace hoist::shard {

struct Recipient {
  Device device;
  const backend::Device* backend;
};

struct Shipment {
  TensorView from;
  TensorView to;
};

/// Copies that do not depend on one another, as one operation that declares all their memory. Each
/// by itself would wait for the one before, since strided windows reach over one another.
Operation ship_together(transfer::Engine& engine, const std::vector<Shipment>& shipments,
                        OperationOptions options);

/// Each piece is its parts by name; a plain tensor's one part has an empty name. All memory is
/// taken before anything moves, and if this throws, nothing is moving any more.
Sharded<NamedTensors> scatter(transfer::Engine& engine, const Whole& from,
                              const std::vector<Recipient>& recipients, const ShardOptions& how,
                              const OperationOptions& options);

/// Throws ErrorCode::invalid_argument unless the pieces are what the plan makes of `to`.
Operation gather(transfer::Engine& engine, const ShardPlan& plan,
                 const std::vector<NamedTensors>& pieces, const Whole& to,
                 OperationOptions options);

}  // namespace hoist::shard
