//! The header's rules for handles, sized structs and timeouts, each written once.

use std::ptr::{self, NonNull};
use std::time::Duration;
use std::{fmt, mem, slice};

use crate::error::{check, check_timed};
use crate::{ffi, Error, ErrorKind, Result};

/// What a handle points to.
pub(crate) trait Opaque {
    const DESTROY: unsafe extern "C" fn(*mut Self);
}

macro_rules! opaque {
    ($($name:ident: $destroy:ident,)*) => {
        $(impl Opaque for ffi::$name {
            const DESTROY: unsafe extern "C" fn(*mut Self) = ffi::$destroy;
        })*
    };
}

opaque! {
    hoistrt_runtime: hoistrt_runtime_destroy,
    hoistrt_device: hoistrt_device_destroy,
    hoistrt_stream: hoistrt_stream_destroy,
    hoistrt_buffer: hoistrt_buffer_destroy,
    hoistrt_operation: hoistrt_operation_destroy,
    hoistrt_adapter: hoistrt_adapter_destroy,
    hoistrt_model: hoistrt_model_destroy,
    hoistrt_lease: hoistrt_lease_destroy,
}

/// The one owner of a handle.
pub(crate) struct Handle<T: Opaque>(NonNull<T>);

// SAFETY: by the header's [threads], any thread may use any handle, and several at once.
unsafe impl<T: Opaque> Send for Handle<T> {}
// SAFETY: the same.
unsafe impl<T: Opaque> Sync for Handle<T> {}

impl<T: Opaque> Handle<T> {
    /// Owns what `call` makes, which must be a new handle.
    pub(crate) fn make(
        call: impl FnOnce(*mut *mut T, *mut ffi::hoistrt_message) -> ffi::hoistrt_status,
    ) -> Result<Self> {
        Self::make_timed(call)?
            .ok_or_else(|| Error::new(ErrorKind::Failed, "the library gave no handle"))
    }

    /// The same, or nothing if the call times out.
    pub(crate) fn make_timed(
        call: impl FnOnce(*mut *mut T, *mut ffi::hoistrt_message) -> ffi::hoistrt_status,
    ) -> Result<Option<Self>> {
        let mut made = ptr::null_mut();
        check_timed(|message| call(&mut made, message))?;
        Ok(NonNull::new(made).map(Self))
    }

    pub(crate) fn raw(&self) -> *const T {
        self.0.as_ptr()
    }
}

impl<T: Opaque> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and by [lifetime] the order does not matter.
        unsafe { T::DESTROY(self.0.as_ptr()) }
    }
}

impl<T: Opaque> fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A struct that a function of the header fills in.
pub(crate) trait Answer: Sized {
    /// Zeroed, with its `struct_size` if it has one.
    fn blank() -> Self;

    fn ask(
        call: impl FnOnce(*mut Self, *mut ffi::hoistrt_message) -> ffi::hoistrt_status,
    ) -> Result<Self> {
        let mut answer = Self::blank();
        check(|message| call(&mut answer, message))?;
        Ok(answer)
    }
}

macro_rules! answers {
    ($($name:ident $(.$size:ident)?,)*) => {
        $(impl Answer for ffi::$name {
            fn blank() -> Self {
                // SAFETY: it holds only integers and raw pointers.
                let zeroed: Self = unsafe { mem::zeroed() };
                Self { $($size: struct_size::<Self>(),)? ..zeroed }
            }
        })*
    };
}

answers! {
    hoistrt_native,
    hoistrt_view,
    hoistrt_plugin_info.struct_size,
    hoistrt_device_info.struct_size,
    hoistrt_memory_stats.struct_size,
    hoistrt_model_info.struct_size,
    hoistrt_weight.struct_size,
    hoistrt_policy_answer.struct_size,
}

pub(crate) const fn struct_size<T>() -> u32 {
    mem::size_of::<T>() as u32
}

/// The header allows null for no elements, where a slice does not.
///
/// # Safety
/// `count` elements lie at `first`, and stay as they are for `'a`.
pub(crate) unsafe fn array<'a, T>(first: *const T, count: u64) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller's.
    unsafe { slice::from_raw_parts(first, count as usize) }
}

pub(crate) fn nanoseconds(timeout: Duration) -> u64 {
    timeout.as_nanos().try_into().unwrap_or(ffi::HOISTRT_FOREVER)
}

pub(crate) fn flag<T: Default>(is_set: bool, flag: T) -> T {
    if is_set {
        flag
    } else {
        T::default()
    }
}
