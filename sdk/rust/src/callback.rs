//! Closures as C functions. Nothing unwinds out of one.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_void;
use std::mem;
use std::panic::{self, AssertUnwindSafe};

use crate::{ffi, Error, ErrorKind, Result};

thread_local! {
    static IS_CALLED_BACK: Cell<bool> = Cell::default();
}

/// Whether Hoist called the code that this thread is running.
pub(crate) fn is_called_back() -> bool {
    IS_CALLED_BACK.with(Cell::get)
}

/// All that C calls runs inside this, which turns a panic into an error.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T> {
    let outer = IS_CALLED_BACK.with(|flag| flag.replace(true));
    let result = panic::catch_unwind(AssertUnwindSafe(work)).map_err(error_of);
    IS_CALLED_BACK.with(|flag| flag.set(outer));
    result
}

fn error_of(payload: Box<dyn Any + Send>) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let message = match text.or_else(|| payload.downcast_ref::<&str>().copied()) {
        Some(text) => format!("a closure panicked: {text}"),
        None => "a closure panicked".into(),
    };
    // A payload's own destructor may panic.
    if let Err(another) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        mem::forget(another);
    }
    Error::new(ErrorKind::Failed, message)
}

/// The closure leaks unless the result goes to Hoist, which releases even what it refuses.
pub(crate) fn function<F>(work: F) -> ffi::hoistrt_function
where
    F: FnOnce() -> Result<()> + Send + 'static,
{
    ffi::hoistrt_function {
        context: Box::into_raw(Box::new(Some(work))).cast(),
        call: Some(call::<F>),
        release: Some(release::<F>),
    }
}

unsafe extern "C" fn call<F: FnOnce() -> Result<()>>(
    context: *mut c_void,
    message: *mut ffi::hoistrt_message,
) -> ffi::hoistrt_status {
    // SAFETY: this is the box from `function`. It is released later, and nothing else uses it.
    let work = unsafe { &mut *context.cast::<Option<F>>() }.take();
    match guarded(|| work.map_or(Ok(()), |work| work())) {
        Ok(Ok(())) => ffi::HOISTRT_OK,
        Ok(Err(error)) | Err(error) => {
            let (status, text) = error.report();
            // SAFETY: Hoist provides the storage.
            unsafe { message.write(text) };
            status
        }
    }
}

unsafe extern "C" fn release<F>(context: *mut c_void) {
    // SAFETY: this is the box from `function`, and Hoist releases it once.
    let work = unsafe { Box::from_raw(context.cast::<Option<F>>()) };
    // There is no work left to fail, and the panic hook has had its say.
    guarded(|| drop(work)).ok();
}
