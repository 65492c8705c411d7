//! Statuses and messages, as `Result`s.

use std::fmt;

use crate::{ffi, text};

/// What every call that can fail returns.
pub type Result<T> = std::result::Result<T, Error>;

/// The sort of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum ErrorKind {
    /// Anything not listed, such as a panic in a closure.
    Failed = ffi::HOISTRT_FAILED,
    /// The call makes no sense.
    InvalidArgument = ffi::HOISTRT_INVALID_ARGUMENT,
    /// It may succeed once memory is freed.
    OutOfMemory = ffi::HOISTRT_OUT_OF_MEMORY,
    /// The device cannot do that.
    Unsupported = ffi::HOISTRT_UNSUPPORTED,
    /// There is no such file, device, model, group or weight.
    NotFound = ffi::HOISTRT_NOT_FOUND,
    /// The device takes no more work.
    DeviceLost = ffi::HOISTRT_DEVICE_LOST,
    /// The config is malformed.
    BadConfig = ffi::HOISTRT_BAD_CONFIG,
    /// A checkpoint, a patch or a plugin is malformed.
    BadFile = ffi::HOISTRT_BAD_FILE,
    /// It can never succeed within the budget.
    BudgetTooSmall = ffi::HOISTRT_BUDGET_TOO_SMALL,
    /// A read failed after the file was opened.
    Io = ffi::HOISTRT_IO,
    /// The operation, or one that it depends on, was cancelled.
    Cancelled = ffi::HOISTRT_CANCELLED,
}

impl ErrorKind {
    fn of(status: ffi::hoistrt_status) -> Self {
        match status {
            ffi::HOISTRT_INVALID_ARGUMENT => Self::InvalidArgument,
            ffi::HOISTRT_OUT_OF_MEMORY => Self::OutOfMemory,
            ffi::HOISTRT_UNSUPPORTED => Self::Unsupported,
            ffi::HOISTRT_NOT_FOUND => Self::NotFound,
            ffi::HOISTRT_DEVICE_LOST => Self::DeviceLost,
            ffi::HOISTRT_BAD_CONFIG => Self::BadConfig,
            ffi::HOISTRT_BAD_FILE => Self::BadFile,
            ffi::HOISTRT_BUDGET_TOO_SMALL => Self::BudgetTooSmall,
            ffi::HOISTRT_IO => Self::Io,
            ffi::HOISTRT_CANCELLED => Self::Cancelled,
            _ => Self::Failed,
        }
    }
}

/// A failure. It is displayed as words that name the cause and are fit to show to a user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// For a closure to fail with.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    /// The way back into C.
    pub(crate) fn report(&self) -> (ffi::hoistrt_status, ffi::hoistrt_message) {
        (self.kind as i32, text::to_message(&self.message))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Makes a call that may time out, and says whether it ended in time.
pub(crate) fn check_timed(
    call: impl FnOnce(*mut ffi::hoistrt_message) -> ffi::hoistrt_status,
) -> Result<bool> {
    let mut message = text::to_message("");
    match call(&mut message) {
        ffi::HOISTRT_OK => Ok(true),
        ffi::HOISTRT_TIMED_OUT => Ok(false),
        status => Err(Error { kind: ErrorKind::of(status), message: text::from_message(&message) }),
    }
}

/// Makes a call that cannot time out.
pub(crate) fn check(
    call: impl FnOnce(*mut ffi::hoistrt_message) -> ffi::hoistrt_status,
) -> Result<()> {
    match check_timed(call)? {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Failed, "the call timed out")),
    }
}

/// Everything in one of the header's lists, which end with `NotFound`.
pub(crate) fn list<T>(at: impl FnMut(u32) -> Result<T>) -> Result<Vec<T>> {
    (0..)
        .map(at)
        .take_while(|item| !matches!(item, Err(error) if error.kind == ErrorKind::NotFound))
        .collect()
}
