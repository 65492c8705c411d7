// The values that several parts of the module give out. hoist/records.py declares them to Python.
#pragma once

#include "hoist/hoist.hpp"
#include "values.hpp"

namespace hoist {
BOOST_DESCRIBE_ENUM(PluginStatus, loaded, unavailable, rejected)
BOOST_DESCRIBE_ENUM(Role, main, text_encoder, decoder)
BOOST_DESCRIBE_ENUM(TensorRole, weight, companion, marker)
BOOST_DESCRIBE_ENUM(OperationState, waiting, ready, running, issued, done, failed, cancelled)
}  // namespace hoist

HOIST_RECORD(PluginInfo, "PluginInfo", name, path, status, reason);
HOIST_RECORD(DeviceInfo, "DeviceInfo", id, backend, index, name, architecture, pci_address, uuid,
             total_bytes, max_allocation_bytes, alignment, dtypes, shares_host_memory,
             host_addressable, overlaps_copies, simulated, software);
HOIST_RECORD(MemoryStats, "MemoryStats", total_bytes, free_bytes, driver_free_bytes, cached_bytes,
             budget_bytes, reserved_bytes, peak_bytes, active_bytes, peak_active_bytes,
             driver_allocations);
HOIST_RECORD(HostMemoryStats, "HostMemoryStats", budget_bytes, reserved_bytes, peak_bytes,
             staging_bytes, pinned_budget_bytes, pinned_bytes, peak_pinned_bytes, cached_bytes);
HOIST_RECORD(QueueStatus, "QueueStatus", length, running, pending_transfers, paused, available);
HOIST_RECORD(TensorInfo, "TensorInfo", name, dtype, shape, bytes);
HOIST_RECORD(ModelStats, "ModelStats", name, device, priority, stays, model_bytes, resident_bytes,
             reserved_bytes, host_bytes, pinned_bytes, leases, misses, bytes_moved, bytes_read);
HOIST_RECORD(PlannedGroup, "PlannedGroup", name, bytes, resident_bytes);
HOIST_RECORD(Plan, "Plan", model_bytes, budget_bytes, resident_bytes, streamed_bytes, ring_bytes,
             workspace_bytes, link_bandwidth, compute, predicted, bound, reason, groups);
