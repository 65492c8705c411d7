//! Work given to the scheduler.

use std::time::Duration;

use crate::error::{check, check_timed};
use crate::handle::{nanoseconds, struct_size, Handle};
use crate::{callback, ffi, Device, Region, Result, Runtime, Stream};

/// When an operation may start.
#[derive(Clone, Copy, Debug, Default)]
pub struct OperationOptions<'a> {
    /// Of the operations that are ready, the highest goes first.
    pub priority: i8,
    /// If one of these is not done, the operation ends as that one did.
    pub after: &'a [&'a Operation],
    /// It goes after earlier operations that write these. A copy declares its own two ends.
    pub reads: &'a [Region<'a>],
    /// It goes after earlier operations that use these.
    pub writes: &'a [Region<'a>],
}

/// It ends exactly once: done, failed or cancelled. Dropping it neither waits nor cancels.
#[derive(Debug)]
pub struct Operation(Handle<ffi::hoistrt_operation>);

impl Operation {
    /// Blocks until it has ended and its closure is dropped, and returns its error if it has one.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(|message| unsafe {
            ffi::hoistrt_operation_wait(self.0.raw(), ffi::HOISTRT_FOREVER, message)
        })
    }

    /// The same, but gives `false` if the time passes first.
    pub fn wait_for(&self, timeout: Duration) -> Result<bool> {
        // SAFETY: the handle is live.
        check_timed(|message| unsafe {
            ffi::hoistrt_operation_wait(self.0.raw(), nanoseconds(timeout), message)
        })
    }

    /// Gives `false`, and does nothing, if it has already started.
    pub fn cancel(&self) -> Result<bool> {
        let mut is_cancelled = 0;
        // SAFETY: the handle is live.
        check(|message| unsafe {
            ffi::hoistrt_operation_cancel(self.0.raw(), &mut is_cancelled, message)
        })?;
        Ok(is_cancelled != 0)
    }
}

impl Runtime {
    /// Runs a closure on a host thread. Its error or panic fails the operation.
    pub fn submit(
        &self,
        options: OperationOptions<'_>,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Operation> {
        // SAFETY: the handle is live, and Hoist takes the function over.
        self.schedule(options, None, |options, made, message| unsafe {
            let work = callback::function(work);
            ffi::hoistrt_operation_submit(self.raw(), &work, options, made, message)
        })
    }

    /// Calls a closure that queues work on the device's compute stream. It is done when that is.
    pub fn submit_to(
        &self,
        device: &Device,
        options: OperationOptions<'_>,
        issue: impl FnOnce(&Stream) -> Result<()> + Send + 'static,
    ) -> Result<Operation> {
        let stream = device.stream()?;
        // SAFETY: the handles are live, and Hoist takes the function over.
        self.schedule(options, None, |options, made, message| unsafe {
            let issue = callback::function(move || issue(&stream));
            ffi::hoistrt_operation_submit_to(
                self.raw(),
                device.raw(),
                &issue,
                options,
                made,
                message,
            )
        })
    }

    /// Ends when the stream has finished what it holds now, so that others can go after that.
    pub fn record(&self, stream: &Stream) -> Result<Operation> {
        // SAFETY: the handles are live.
        Handle::make(|made, message| unsafe {
            ffi::hoistrt_operation_record(self.raw(), stream.raw(), made, message)
        })
        .map(Operation)
    }

    /// Lends `call` the options in their C form. The operation goes after what `stream` holds, and
    /// likewise after the arrival of any weight that it reads.
    pub(crate) fn schedule(
        &self,
        options: OperationOptions<'_>,
        stream: Option<&Stream>,
        call: impl FnOnce(
            *const ffi::hoistrt_operation_options,
            *mut *mut ffi::hoistrt_operation,
            *mut ffi::hoistrt_message,
        ) -> ffi::hoistrt_status,
    ) -> Result<Operation> {
        let leased_on = options.reads.iter().filter_map(|region| region.memory.leased_on);
        let arrivals = leased_on.chain(stream).map(|stream| self.record(stream));
        let arrivals = arrivals.collect::<Result<Vec<_>>>()?;

        let after = options.after.iter().copied().chain(&arrivals);
        let after: Vec<_> = after.map(|operation| operation.0.raw()).collect();
        let reads: Vec<_> = options.reads.iter().map(Region::raw).collect();
        let writes: Vec<_> = options.writes.iter().map(Region::raw).collect();
        let options = ffi::hoistrt_operation_options {
            struct_size: struct_size::<ffi::hoistrt_operation_options>(),
            priority: options.priority.into(),
            after: after.as_ptr(),
            after_count: after.len() as u64,
            reads: reads.as_ptr(),
            read_count: reads.len() as u64,
            writes: writes.as_ptr(),
            write_count: writes.len() as u64,
        };
        Handle::make(|made, message| call(&options, made, message)).map(Operation)
    }
}
