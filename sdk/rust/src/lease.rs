//! The right to read a group's weights.

use std::ptr;
use std::time::Duration;

use crate::error::{check, list};
use crate::handle::{nanoseconds, Answer, Handle};
use crate::{ffi, text, HostWeight, Model, Result, Stream, Weight};

/// The right to read a group's weights in work that is queued on a stream before the lease is
/// dropped. Drop it as soon as that work is queued. It counts as held by the thread that took it,
/// so do not send it to one that then waits for more room.
///
/// Its weights borrow from it, so none can outlive it:
///
/// ```compile_fail,E0597
/// # fn escape(model: hoist::Model, stream: hoist::Stream) -> hoist::Result<hoist::Native> {
/// let weight = {
///     let lease = model.lease("h.0", &stream)?;
///     lease.weight("bias")?
/// };
/// weight.native()
/// # }
/// ```
#[derive(Debug)]
#[must_use = "a lease ends when it is dropped"]
pub struct Lease {
    handle: Handle<ffi::hoistrt_lease>,
    stream: Stream,
}

impl Model {
    /// Waits until the group is on its way, and makes the stream wait for the rest. Leases may
    /// nest. One that has no room evicts, then waits for those that other threads took, or fails.
    pub fn lease(&self, group: &str, stream: &Stream) -> Result<Lease> {
        let group = text::to_c(group)?;
        // SAFETY: the handles are live, and the name outlives the call.
        let handle = Handle::make(|made, message| unsafe {
            let (group, timeout) = (group.as_ptr(), ffi::HOISTRT_FOREVER);
            ffi::hoistrt_lease_create(
                self.raw(),
                group,
                stream.raw(),
                timeout,
                ptr::null(),
                made,
                message,
            )
        })?;
        Ok(Lease { handle, stream: stream.clone() })
    }

    /// The same, or `None` if it would have to block for longer. The group stays on its way.
    pub fn try_lease(
        &self,
        group: &str,
        stream: &Stream,
        timeout: Duration,
    ) -> Result<Option<Lease>> {
        let group = text::to_c(group)?;
        // SAFETY: the handles are live, and the name outlives the call.
        let handle = Handle::make_timed(|made, message| unsafe {
            let (group, timeout) = (group.as_ptr(), nanoseconds(timeout));
            ffi::hoistrt_lease_create(
                self.raw(),
                group,
                stream.raw(),
                timeout,
                ptr::null(),
                made,
                message,
            )
        })?;
        Ok(handle.map(|handle| Lease { handle, stream: stream.clone() }))
    }
}

impl Lease {
    /// By its full name, or by what follows the group's name and a dot. A packed weight may be
    /// decoded on the stream now, so ask before queuing the work that reads it.
    pub fn weight(&self, name: &str) -> Result<Weight<'_>> {
        let name = text::to_c(name)?;
        // SAFETY: the handle is live, and the result borrows it.
        unsafe {
            let weight = ffi::hoistrt_weight::ask(|weight, message| {
                ffi::hoistrt_weight_find(self.handle.raw(), name.as_ptr(), weight, message)
            })?;
            Ok(Weight::from_raw(&weight, &self.stream))
        }
    }

    /// All of the group's.
    pub fn weights(&self) -> Result<Vec<Weight<'_>>> {
        // SAFETY: the handle is live, and the result borrows it.
        list(|index| unsafe {
            let weight = ffi::hoistrt_weight::ask(|weight, message| {
                ffi::hoistrt_weight_at(self.handle.raw(), index, weight, message)
            })?;
            Ok(Weight::from_raw(&weight, &self.stream))
        })
    }

    /// [`Stream::run`] on the lease's stream, for a kernel that reads the weights of these names.
    /// They stay in place until it returns, so the lease can be dropped at once.
    pub fn run<const N: usize>(
        &self,
        names: [&str; N],
        kernel: impl for<'k> FnOnce([HostWeight<'k>; N]) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let addresses = names.iter().map(|name| self.weight(name)?.address());
        let addresses = addresses.collect::<Result<Vec<_>>>()?;
        self.stream.run(move || {
            // SAFETY: this was queued on the lease's stream during the lease, so the weights have
            // arrived and stay until it returns. The kernel takes any lifetime, and so keeps none.
            kernel(std::array::from_fn(|index| unsafe { addresses[index].read() }))
        })
    }

    /// Extends it to work that is queued from now on in another stream of the device.
    pub fn use_on(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the handles are live.
        check(|message| unsafe {
            ffi::hoistrt_lease_use_on(self.handle.raw(), stream.raw(), message)
        })
    }
}
