//! Copies between devices and the host.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem, ptr, thread};

use crate::callback::is_called_back;
use crate::{ffi, Element, Error, ErrorKind, Operation, OperationOptions, Region, Result};
use crate::{Runtime, Stream, View};

/// A copy that owns its end on the host. That is what makes it safe: a borrow would end early if
/// the transfer were forgotten. Dropping it waits for the copy. If a closure that Hoist runs or
/// cancels drops it, the waiting is left to a new thread.
#[must_use = "dropping a transfer waits for it, and ignores its error"]
pub struct Transfer<T: Element> {
    operation: Arc<Operation>,
    elements: Vec<T>, // Hoist's until the operation has ended, so not even `Debug` reads them
}

impl<T: Element> Transfer<T> {
    /// To go after, to cancel, or to wait for with a timeout.
    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    /// Blocks until the copy has ended, and gives the elements back.
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.operation.wait()?;
        Ok(mem::take(&mut self.elements))
    }
}

impl<T: Element> Drop for Transfer<T> {
    fn drop(&mut self) {
        let operation = Arc::clone(&self.operation);
        let elements = ManuallyDrop::new(mem::take(&mut self.elements));
        let finish = move || {
            // An error may be that of the wait, with the copy still under way.
            if operation.wait().is_ok() || !is_under_way(&operation) {
                drop(ManuallyDrop::into_inner(elements));
            }
        };
        if is_called_back() && is_under_way(&self.operation) {
            // This very thread may be the one to end the copy. If no other can be had, it leaks.
            thread::Builder::new().spawn(finish).ok();
        } else {
            finish();
        }
    }
}

fn is_under_way(operation: &Operation) -> bool {
    operation.wait_for(Duration::ZERO) == Ok(false)
}

impl<T: Element> fmt::Debug for Transfer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Transfer").field(&self.operation).finish()
    }
}

impl Runtime {
    /// Copies the elements to a region of their size.
    pub fn upload<'a, T: Element>(
        &self,
        mut elements: Vec<T>,
        to: impl Into<Region<'a>>,
        options: OperationOptions<'_>,
    ) -> Result<Transfer<T>> {
        let (from, to) = (region_of(&mut elements), to.into().raw());
        // SAFETY: the transfer keeps the elements until the operation has ended.
        let operation = unsafe { self.copy_raw(from, to, None, options) }?;
        Ok(Transfer { operation: Arc::new(operation), elements })
    }

    /// Copies a region to the host. Its bytes are taken as `T`, and not converted.
    pub fn download<'a, T: Element>(
        &self,
        from: impl Into<Region<'a>>,
        options: OperationOptions<'_>,
    ) -> Result<Transfer<T>> {
        let from = from.into();
        let mut elements = room_for(from.bytes)?;
        let to = region_of(&mut elements);
        // SAFETY: the transfer keeps the elements until the operation has ended, and any bits do.
        let operation = unsafe { self.copy_raw(from.raw(), to, from.memory.leased_on, options) }?;
        Ok(Transfer { operation: Arc::new(operation), elements })
    }

    /// Copies between regions of one size, on any devices, by the best route.
    pub fn copy<'a, 'b>(
        &self,
        from: impl Into<Region<'a>>,
        to: impl Into<Region<'b>>,
        options: OperationOptions<'_>,
    ) -> Result<Operation> {
        let (from, to) = (from.into(), to.into());
        // SAFETY: neither end is the host's memory.
        unsafe { self.copy_raw(from.raw(), to.raw(), from.memory.leased_on, options) }
    }

    /// The same between views of one shape, which may differ in strides and floating-point dtype.
    pub fn copy_view(
        &self,
        from: &View<'_>,
        to: &View<'_>,
        options: OperationOptions<'_>,
    ) -> Result<Operation> {
        let (source, target) = (from.raw()?, to.raw()?);
        // SAFETY: the handles are live, and Hoist holds each view against its buffer.
        self.schedule(options, from.memory().leased_on, |options, made, message| unsafe {
            ffi::hoistrt_operation_copy_view(self.raw(), &source, &target, options, made, message)
        })
    }

    /// # Safety
    /// The regions' handles are live, and their host memory stays until the operation has ended.
    unsafe fn copy_raw(
        &self,
        from: ffi::hoistrt_region,
        to: ffi::hoistrt_region,
        leased_on: Option<&Stream>,
        options: OperationOptions<'_>,
    ) -> Result<Operation> {
        // SAFETY: the caller's.
        self.schedule(options, leased_on, |options, made, message| unsafe {
            ffi::hoistrt_operation_copy(self.raw(), &from, &to, options, made, message)
        })
    }
}

/// Not through a slice, whose pointer would end with its borrow.
fn region_of<T>(elements: &mut Vec<T>) -> ffi::hoistrt_region {
    ffi::hoistrt_region {
        buffer: ptr::null(),
        bytes: mem::size_of_val(elements.as_slice()) as u64,
        host: elements.as_mut_ptr().cast(),
        offset: 0,
    }
}

fn room_for<T: Element>(bytes: u64) -> Result<Vec<T>> {
    let size = mem::size_of::<T>() as u64;
    if bytes % size != 0 {
        return Err(Error::invalid(format!("{bytes} bytes are no whole number of {}", T::DTYPE)));
    }
    let count = (bytes / size).try_into().unwrap_or(usize::MAX);
    let mut elements = Vec::new();
    elements.try_reserve_exact(count).map_err(|_| {
        Error::new(ErrorKind::OutOfMemory, format!("the host has no room for {bytes} bytes"))
    })?;
    elements.resize(count, T::default());
    Ok(elements)
}
