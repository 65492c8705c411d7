//! Devices and their budgets.

use std::sync::Arc;

use crate::error::{check, list};
use crate::handle::{Answer, Handle};
use crate::{ffi, text, Result, Runtime};

/// What a device is. Text that is unknown is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Such as "cuda:0".
    pub id: String,
    /// Such as "cuda".
    pub backend: String,
    /// The vendor's name for it.
    pub name: String,
    /// The vendor's name for its generation.
    pub architecture: String,
    /// Its place on the bus.
    pub pci_address: String,
    /// The vendor's own identifier.
    pub uuid: String,
    /// All of its memory.
    pub total_bytes: u64,
    /// The largest buffer.
    pub max_allocation_bytes: u64,
    /// Of buffers and weights.
    pub alignment: u64,
    /// Its memory comes out of the host's RAM.
    pub shares_host_memory: bool,
    /// Any host thread may use its pointers.
    pub host_addressable: bool,
    /// Copies run while it computes.
    pub overlaps_copies: bool,
    /// It is not hardware.
    pub simulated: bool,
    /// An accelerator's API, run by the host's processors.
    pub software: bool,
}

/// How a device's memory is spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// What the driver has left, and what Hoist holds unused.
    pub free_bytes: u64,
    /// The most that Hoist may reserve.
    pub budget_bytes: u64,
    /// Taken from the driver.
    pub reserved_bytes: u64,
    /// The most that was ever reserved.
    pub peak_bytes: u64,
    /// In buffers and weights.
    pub active_bytes: u64,
}

/// One device of a runtime. Clones name the same device.
#[derive(Clone, Debug)]
pub struct Device(Arc<Described>);

#[derive(Debug)]
struct Described {
    handle: Handle<ffi::hoistrt_device>,
    info: DeviceInfo,
}

impl Runtime {
    /// By its id, such as "cuda:1", "cuda:UUID", "cpu", or "auto" for the best. Blocks while
    /// backends start.
    pub fn device(&self, id: &str) -> Result<Device> {
        let id = text::to_c(id)?;
        // SAFETY: the handle is live, and the id outlives the call.
        Device::describe(Handle::make(|made, message| unsafe {
            ffi::hoistrt_device_find(self.raw(), id.as_ptr(), made, message)
        })?)
    }

    /// Every device, best first. Blocks while all backends start.
    pub fn devices(&self) -> Result<Vec<Device>> {
        list(|index| {
            // SAFETY: the handle is live.
            Device::describe(Handle::make(|made, message| unsafe {
                ffi::hoistrt_device_at(self.raw(), index, made, message)
            })?)
        })
    }
}

impl Device {
    fn describe(handle: Handle<ffi::hoistrt_device>) -> Result<Self> {
        // SAFETY: the handle is live, and the strings last as long as it does.
        let info = unsafe {
            let info = ffi::hoistrt_device_info::ask(|info, message| {
                ffi::hoistrt_device_describe(handle.raw(), info, message)
            })?;
            DeviceInfo {
                id: text::from_c(info.id),
                backend: text::from_c(info.backend),
                name: text::from_c(info.name),
                architecture: text::from_c(info.architecture),
                pci_address: text::from_c(info.pci_address),
                uuid: text::from_c(info.uuid),
                total_bytes: info.total_bytes,
                max_allocation_bytes: info.max_allocation_bytes,
                alignment: info.alignment,
                shares_host_memory: info.flags & ffi::HOISTRT_DEVICE_SHARES_HOST_MEMORY != 0,
                host_addressable: info.flags & ffi::HOISTRT_DEVICE_HOST_ADDRESSABLE != 0,
                overlaps_copies: info.flags & ffi::HOISTRT_DEVICE_OVERLAPS_COPIES != 0,
                simulated: info.flags & ffi::HOISTRT_DEVICE_SIMULATED != 0,
                software: info.flags & ffi::HOISTRT_DEVICE_SOFTWARE != 0,
            }
        };
        Ok(Self(Arc::new(Described { handle, info })))
    }

    /// What it is.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// How its memory is spent now.
    pub fn memory(&self) -> Result<MemoryStats> {
        // SAFETY: the handle is live.
        let info = ffi::hoistrt_memory_stats::ask(|info, message| unsafe {
            ffi::hoistrt_device_memory(self.raw(), info, message)
        })?;
        Ok(MemoryStats {
            free_bytes: info.free_bytes,
            budget_bytes: info.budget_bytes,
            reserved_bytes: info.reserved_bytes,
            peak_bytes: info.peak_bytes,
            active_bytes: info.active_bytes,
        })
    }

    /// Evicts weights to get below it, and waits for their readers. If that is not enough, it
    /// fails and keeps the old budget.
    pub fn set_budget(&self, bytes: u64) -> Result<()> {
        // SAFETY: the handle is live.
        check(|message| unsafe { ffi::hoistrt_device_set_budget(self.raw(), bytes, message) })
    }

    /// Gives that much back to the driver if it can, for the host's own allocator, and returns how
    /// much it was.
    pub fn reclaim(&self, bytes: u64) -> Result<u64> {
        let mut reclaimed = 0;
        // SAFETY: the handle is live.
        check(|message| unsafe {
            ffi::hoistrt_device_reclaim(self.raw(), bytes, &mut reclaimed, message)
        })?;
        Ok(reclaimed)
    }

    pub(crate) fn raw(&self) -> *const ffi::hoistrt_device {
        self.0.handle.raw()
    }
}
