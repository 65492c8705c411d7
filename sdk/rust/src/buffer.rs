//! Device memory, and ranges of it.

use std::ops::Range;
use std::ptr;

use crate::handle::{Answer, Handle};
use crate::{ffi, Device, Error, Native, Result, Stream};

/// Memory on a device. Operations that name it keep it; the host's kernels need [`Stream::keep`].
#[derive(Debug)]
pub struct Buffer {
    handle: Handle<ffi::hoistrt_buffer>,
    bytes: u64,
}

impl Device {
    /// Memory within the budget, with any contents, which any stream may use at once. To make room,
    /// it may evict weights and wait for their readers.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer> {
        // SAFETY: the handle is live.
        let handle = Handle::make(|made, message| unsafe {
            ffi::hoistrt_buffer_allocate(self.raw(), bytes, ptr::null(), made, message)
        })?;
        Ok(Buffer { handle, bytes })
    }

    /// The host's own memory, outside the budget.
    ///
    /// # Safety
    /// It is that many bytes of this device. It outlives the result, its exports and all work on
    /// them, and the host leaves it alone while that work uses it.
    pub unsafe fn import_buffer(&self, memory: Native, bytes: u64) -> Result<Buffer> {
        // SAFETY: the handle is live, and the caller answers for the memory.
        let handle = Handle::make(|made, message| unsafe {
            ffi::hoistrt_buffer_import(self.raw(), &memory.raw(), bytes, made, message)
        })?;
        Ok(Buffer { handle, bytes })
    }
}

impl Buffer {
    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// For the host's own kernels.
    pub fn native(&self) -> Result<Native> {
        self.region().memory.native()
    }

    /// All of it. A reference to the buffer converts to the same.
    pub fn region(&self) -> Region<'_> {
        let memory = Memory { buffer: self.raw(), leased_on: None };
        Region { memory, offset: 0, bytes: self.bytes }
    }

    pub(crate) fn raw(&self) -> *const ffi::hoistrt_buffer {
        self.handle.raw()
    }
}

/// The handle of a buffer or of a weight, which is live for `'a`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory<'a> {
    pub(crate) buffer: *const ffi::hoistrt_buffer,
    /// Of a weight: the stream in whose order it arrives.
    pub(crate) leased_on: Option<&'a Stream>,
}

// SAFETY: it stands for a shared reference to a `Handle`.
unsafe impl Send for Memory<'_> {}
// SAFETY: the same.
unsafe impl Sync for Memory<'_> {}

impl Memory<'_> {
    pub(crate) fn native(self) -> Result<Native> {
        // SAFETY: the handle is live.
        ffi::hoistrt_native::ask(|native, message| unsafe {
            ffi::hoistrt_buffer_native(self.buffer, native, message)
        })
        .map(Native::from_raw)
    }
}

/// Some bytes of a [`Buffer`] or a [`Weight`](crate::Weight). An operation that reads a weight goes
/// after what the lease's stream holds, and one that would write it is refused.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    pub(crate) memory: Memory<'a>,
    pub(crate) offset: u64,
    pub(crate) bytes: u64,
}

impl Region<'_> {
    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// A part of it, counted in bytes from its start.
    pub fn slice(self, range: Range<u64>) -> Result<Self> {
        if range.start > range.end || range.end > self.bytes {
            return Err(Error::invalid(format!("{range:?} is no part of {} bytes", self.bytes)));
        }
        Ok(Self { offset: self.offset + range.start, bytes: range.end - range.start, ..self })
    }

    pub(crate) fn raw(&self) -> ffi::hoistrt_region {
        ffi::hoistrt_region {
            buffer: self.memory.buffer,
            host: ptr::null_mut(),
            offset: self.offset,
            bytes: self.bytes,
        }
    }
}

impl<'a> From<&'a Buffer> for Region<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        buffer.region()
    }
}
