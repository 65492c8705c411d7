//! Tensors within buffers and weights, and their export by DLPack.

use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::ptr;

use crate::buffer::Memory;
use crate::error::check;
use crate::handle::Answer;
use crate::{ffi, Buffer, Element, Error, Result};

/// The elements of a [`Buffer`] or a [`Weight`](crate::Weight). The call that is given a view
/// refuses it if it reaches past its memory.
#[derive(Clone, Debug)]
pub struct View<'a> {
    memory: Memory<'a>,
    dtype: DataType,
    shape: Vec<u64>,
    strides: Option<Vec<u64>>,
    offset: u64,
}

/// DLPack's code, bits and lanes.
pub(crate) type DataType = (u8, u8, u16);

impl Buffer {
    /// Its first bytes, as a dense, row-major tensor.
    pub fn view<T: Element>(&self, shape: &[u64]) -> View<'_> {
        View::dense(self.region().memory, (T::CODE, 8 * mem::size_of::<T>() as u8, 1), shape)
    }
}

impl<'a> View<'a> {
    pub(crate) fn dense(memory: Memory<'a>, dtype: DataType, shape: &[u64]) -> Self {
        Self { memory, dtype, shape: shape.into(), strides: None, offset: 0 }
    }

    /// Other elements of the same memory, from `offset` bytes into it. A stride counts elements.
    #[must_use]
    pub fn strided(self, offset: u64, shape: &[u64], strides: &[u64]) -> Self {
        Self { shape: shape.into(), strides: Some(strides.into()), offset, ..self }
    }

    /// For another library, which may read a weight once the lease's stream is synchronized.
    pub fn export(&self) -> Result<ManagedTensor> {
        let (view, mut tensor) = (self.raw()?, ptr::null_mut());
        // SAFETY: the view's handle is live, and its arrays outlive the call.
        check(|message| unsafe { ffi::hoistrt_view_export(&view, &mut tensor, message) })?;
        Ok(ManagedTensor(tensor))
    }

    pub(crate) fn memory(&self) -> Memory<'a> {
        self.memory
    }

    /// The result points into `self`. To C, an extent of 2^63 or more is negative, and refused.
    pub(crate) fn raw(&self) -> Result<ffi::hoistrt_view> {
        let (shape, rank) = (&self.shape, self.shape.len());
        let strides = match &self.strides {
            None => ptr::null(),
            Some(strides) if strides.len() == rank => strides.as_ptr(),
            Some(strides) => {
                let message = format!("the strides {strides:?} do not suit the shape {shape:?}");
                return Err(Error::invalid(message));
            }
        };
        // SAFETY: the handle is live.
        let mut view = ffi::hoistrt_view::ask(|view, message| unsafe {
            ffi::hoistrt_buffer_view(self.memory.buffer, view, message)
        })?;
        let tensor = &mut view.tensor;
        (tensor.dtype_code, tensor.dtype_bits, tensor.dtype_lanes) = self.dtype;
        tensor.ndim = rank.try_into().map_err(|_| Error::invalid(format!("a rank of {rank}")))?;
        tensor.shape = shape.as_ptr().cast();
        tensor.strides = strides.cast();
        tensor.byte_offset = tensor.byte_offset.saturating_add(self.offset);
        Ok(view)
    }
}

/// DLPack's `DLManagedTensorVersioned`. It keeps its memory, inside the budget, even after a lease.
#[derive(Debug)]
pub struct ManagedTensor(*mut ffi::DLManagedTensorVersioned);

// SAFETY: all that it does is call the deleter once, which any thread may.
unsafe impl Send for ManagedTensor {}
// SAFETY: a shared reference can do nothing with it.
unsafe impl Sync for ManagedTensor {}

impl ManagedTensor {
    /// Hands it over. The receiver calls its deleter, after all work on it.
    #[must_use]
    pub fn into_raw(self) -> *mut c_void {
        ManuallyDrop::new(self).0.cast()
    }
}

impl Drop for ManagedTensor {
    fn drop(&mut self) {
        // SAFETY: Hoist made it, and nobody else has been given it.
        unsafe {
            if let Some(deleter) = (*self.0).deleter {
                deleter(self.0);
            }
        }
    }
}
