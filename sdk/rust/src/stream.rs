//! Queues of work on a device.

use std::ptr;
use std::sync::Arc;

use crate::error::check;
use crate::handle::{Answer, Handle};
use crate::{callback, ffi, Buffer, Device, Native, Result};

/// Work that a device runs in order, while the host goes on. Clones name the same stream, and
/// dropping the last may wait for what it holds.
#[derive(Clone, Debug)]
pub struct Stream {
    handle: Arc<Handle<ffi::hoistrt_stream>>,
    device: Device,
}

impl Device {
    /// The device's compute stream.
    pub fn stream(&self) -> Result<Stream> {
        // SAFETY: the handle is live.
        Handle::make(|made, message| unsafe {
            ffi::hoistrt_stream_default(self.raw(), made, message)
        })
        .map(|handle| Stream::new(handle, self))
    }

    /// A new stream.
    pub fn create_stream(&self) -> Result<Stream> {
        // SAFETY: the handle is live.
        Handle::make(|made, message| unsafe {
            ffi::hoistrt_stream_create(self.raw(), ptr::null(), made, message)
        })
        .map(|handle| Stream::new(handle, self))
    }

    /// The host's own stream. A null value is the vendor's default one.
    ///
    /// # Safety
    /// It is a stream of this device, and outlives the runtime and all handles made from that.
    pub unsafe fn import_stream(&self, stream: Native) -> Result<Stream> {
        // SAFETY: the handle is live, and the caller answers for the stream.
        Handle::make(|made, message| unsafe {
            ffi::hoistrt_stream_import(self.raw(), &stream.raw(), made, message)
        })
        .map(|handle| Stream::new(handle, self))
    }
}

impl Stream {
    fn new(handle: Handle<ffi::hoistrt_stream>, device: &Device) -> Self {
        Self { handle: Arc::new(handle), device: device.clone() }
    }

    /// The device that runs it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// For queuing the host's own kernels on a GPU.
    pub fn native(&self) -> Result<Native> {
        // SAFETY: the handle is live.
        ffi::hoistrt_native::ask(|native, message| unsafe {
            ffi::hoistrt_stream_native(self.raw(), native, message)
        })
        .map(Native::from_raw)
    }

    /// Queues a closure, on a device whose kernels are host functions, such as `cpu`. It must not
    /// wait for Hoist. Its error or panic fails the operation that queued it, or else the next
    /// [`synchronize`](Self::synchronize). [`Lease::run`](crate::Lease::run) gives it weights too.
    pub fn run(&self, kernel: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        // SAFETY: the handle is live, and Hoist takes the function over.
        check(|message| unsafe {
            ffi::hoistrt_stream_run(self.raw(), &callback::function(kernel), message)
        })
    }

    /// Keeps a buffer from reuse until what is queued now has finished, so that it can be dropped.
    pub fn keep(&self, buffer: &Buffer) -> Result<()> {
        // SAFETY: both handles are live.
        check(|message| unsafe { ffi::hoistrt_stream_keep(self.raw(), buffer.raw(), message) })
    }

    /// Waits for all that has been queued, through the native handle too.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(|message| unsafe { ffi::hoistrt_stream_synchronize(self.raw(), message) })
    }

    pub(crate) fn raw(&self) -> *const ffi::hoistrt_stream {
        self.handle.raw()
    }
}
