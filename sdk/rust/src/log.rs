//! Where a runtime's messages go.

use std::cell::Cell;
use std::ffi::c_void;
use std::fmt;
use std::os::raw::c_char;
use std::sync::{Arc, Mutex, PoisonError};

use crate::callback::guarded;
use crate::{ffi, text};

/// How much a message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum LogLevel {
    Debug,
    Info,
    Warning,
    Error,
}

thread_local! {
    static IS_IN_SINK: Cell<bool> = Cell::default();
}

/// Whether this thread is running the closure of a [`LogSink`].
pub(crate) fn is_in_sink() -> bool {
    IS_IN_SINK.with(Cell::get)
}

type Writer = Mutex<Box<dyn FnMut(LogLevel, &str) + Send>>;

/// Takes the place of standard error, from the config's `logging.level` up. Clones share the
/// closure.
#[derive(Clone)]
pub struct LogSink(Arc<Writer>);

impl LogSink {
    /// `write` gets one line at a time, in order, on a thread of Hoist's. If it panics, it still
    /// gets the next.
    pub fn new(write: impl FnMut(LogLevel, &str) + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Box::new(write))))
    }

    /// For `deliver`, while this sink lives.
    pub(crate) fn context(&self) -> *mut c_void {
        Arc::as_ptr(&self.0) as *mut c_void
    }

    pub(crate) unsafe extern "C" fn deliver(context: *mut c_void, level: u32, line: *const c_char) {
        // SAFETY: the runtime keeps its sink until it is destroyed, and Hoist passes a C string.
        let (writer, line) = unsafe { (&*context.cast::<Writer>(), text::from_c(line)) };
        let level = match level {
            ffi::HOISTRT_LOG_DEBUG => LogLevel::Debug,
            ffi::HOISTRT_LOG_INFO => LogLevel::Info,
            ffi::HOISTRT_LOG_WARNING => LogLevel::Warning,
            _ => LogLevel::Error,
        };
        let mut write = writer.lock().unwrap_or_else(PoisonError::into_inner);
        IS_IN_SINK.with(|flag| flag.set(true));
        guarded(|| write(level, &line)).ok();
        IS_IN_SINK.with(|flag| flag.set(false));
    }
}

impl fmt::Debug for LogSink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("LogSink").finish_non_exhaustive()
    }
}
