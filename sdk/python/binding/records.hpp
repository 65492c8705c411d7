// The values that several parts of the module give out. hoist/records.py declares them to Python.
#pragma once

#include "hoist/hoist.hpp"
#include "values.hpp"

namespace hoist {
BOOST_DESCRIBE_ENUM(PluginStatus, loaded, unavailable, rejected)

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
             staging_bytes, pinned_budget_bytes, pinned_bytes, peak_pinned_bytes, cached_bytes,
             free_bytes);
HOIST_RECORD(QueueStatus, "QueueStatus", length, running, pending_transfers, paused, available);
HOIST_RECORD(TensorInfo, "TensorInfo", name, dtype, shape, bytes);
HOIST_RECORD(ModelStats, "ModelStats", name, device, priority, stays, model_bytes, resident_bytes,
             reserved_bytes, host_bytes, pinned_bytes, leases, misses, bytes_moved, bytes_read);
HOIST_RECORD(PlannedGroup, "PlannedGroup", name, bytes, resident_bytes);
HOIST_RECORD(Plan, "Plan", model_bytes, budget_bytes, resident_bytes, streamed_bytes, ring_bytes,
             workspace_bytes, link_bandwidth, compute, predicted, bound, reason, groups);

namespace hoist::python {

template <>
struct Special<Role> {
  static Role from(nb::handle value, std::string_view what) {
    return parse_role(text_from(value, what));
  }
};

/// A range with a step of 1.
template <>
struct Special<Interval> {
  static nb::object to(const Interval& run) {
    return nb::handle(&PyRange_Type)(run.first, run.first + run.count);
  }
  static Interval from(nb::handle value, std::string_view what) {
    if (!PyRange_Check(value.ptr()) || !value.attr("step").equal(nb::int_(1))) {
      refuse_type(value, what, "a range with a step of 1");
    }
    return {count_from(value.attr("start"), what, UINT64_MAX), nb::len(value)};
  }
};

}  // namespace hoist::python
