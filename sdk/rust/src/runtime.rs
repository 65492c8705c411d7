//! The object that an application holds.

use std::mem::ManuallyDrop;
use std::path::Path;
use std::{ptr, thread};

use crate::handle::{flag, struct_size, Handle};
use crate::log::is_in_sink;
use crate::text::Strings;
use crate::{ffi, Error, ErrorKind, LogSink, Result};

/// Where a [`Runtime`] takes its settings from, and where its messages go.
#[derive(Clone, Debug, Default)]
pub struct RuntimeOptions<'a> {
    /// Ignore the machine's and the user's config files, and `HOIST_*` variables.
    pub isolated: bool,
    /// Read in place of `$HOIST_CONFIG`.
    pub config_file: Option<&'a Path>,
    /// TOML, which wins over all else.
    pub config_text: Option<&'a str>,
    /// By default, standard error.
    pub log: Option<LogSink>,
}

/// Finds the devices, loads models and schedules operations. Runtimes are independent.
///
/// Dropping it cancels the operations that have not started, and waits for the rest and for the
/// log. Other handles may outlive it, but it takes no more work from them. If a closure that Hoist
/// runs drops it, only the log is waited for, and a new thread does the rest. If a [`LogSink`]
/// drops it, that thread does it all.
#[derive(Debug)]
pub struct Runtime(Option<Parts>); // `None` only while it is dropped

#[derive(Debug)]
struct Parts {
    handle: Handle<ffi::hoistrt_runtime>,
    _log: Option<LogSink>, // dropped after the handle, which calls it until then
}

impl Runtime {
    /// Reads the config.
    pub fn new(options: RuntimeOptions<'_>) -> Result<Self> {
        require_abi()?;
        let log = options.log;
        let mut strings = Strings::default();
        let options = ffi::hoistrt_runtime_options {
            struct_size: struct_size::<ffi::hoistrt_runtime_options>(),
            flags: flag(options.isolated, ffi::HOISTRT_RUNTIME_ISOLATED),
            config_file: strings.add_or_null(options.config_file)?,
            config_text: strings.add_or_null(options.config_text)?,
            log: log.as_ref().map(|_| LogSink::deliver as _),
            log_context: log.as_ref().map_or(ptr::null_mut(), LogSink::context),
            on_destroyed: None,
            on_destroyed_context: ptr::null_mut(),
        };
        // SAFETY: the strings outlive the call, and the sink outlives the handle.
        let handle = Handle::make(|made, message| unsafe {
            ffi::hoistrt_runtime_create(&options, made, message)
        })?;
        Ok(Self(Some(Parts { handle, _log: log })))
    }

    pub(crate) fn raw(&self) -> *const ffi::hoistrt_runtime {
        self.0.as_ref().map_or(ptr::null(), |parts| parts.handle.raw())
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // The library sees to any other closure, and also lets its thread finish before an exit.
        if is_in_sink() {
            // The sink must outlast this call of it. If no other thread can be had, it leaks.
            let parts = ManuallyDrop::new(self.0.take());
            let destroy = move || drop(ManuallyDrop::into_inner(parts));
            thread::Builder::new().spawn(destroy).ok();
        }
    }
}

fn require_abi() -> Result<()> {
    // SAFETY: it takes nothing.
    let found = unsafe { ffi::hoistrt_version() } >> 16;
    let wanted = ffi::HOISTRT_ABI_MAJOR;
    if found == wanted {
        return Ok(());
    }
    let message = format!("libhoist has version {found} of the C API; the crate needs {wanted}");
    Err(Error::new(ErrorKind::Unsupported, message))
}
