//! The vendors' own handles.

use std::ffi::c_void;

use crate::ffi;

/// What a [`Native`] is. A newer library may have more kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NativeKind(pub u32);

impl NativeKind {
    /// There is no handle, as for a stream of `cpu`.
    pub const NONE: Self = Self(ffi::HOISTRT_NATIVE_NONE);
    /// An address for closures given to [`Stream::run`](crate::Stream::run).
    pub const HOST_POINTER: Self = Self(ffi::HOISTRT_NATIVE_HOST_POINTER);
    /// An address on the device.
    pub const DEVICE_POINTER: Self = Self(ffi::HOISTRT_NATIVE_DEVICE_POINTER);
    /// OpenCL's `cl_mem`.
    pub const CL_MEM: Self = Self(ffi::HOISTRT_NATIVE_CL_MEM);
    /// WebGPU's `WGPUBuffer`.
    pub const WGPU_BUFFER: Self = Self(ffi::HOISTRT_NATIVE_WGPU_BUFFER);
    /// CUDA's `CUstream`.
    pub const CUDA_STREAM: Self = Self(ffi::HOISTRT_NATIVE_CUDA_STREAM);
    /// HIP's `hipStream_t`.
    pub const HIP_STREAM: Self = Self(ffi::HOISTRT_NATIVE_HIP_STREAM);
    /// An immediate command list of Level Zero.
    pub const ZE_COMMAND_LIST: Self = Self(ffi::HOISTRT_NATIVE_ZE_COMMAND_LIST);
    /// OpenCL's `cl_command_queue`.
    pub const CL_QUEUE: Self = Self(ffi::HOISTRT_NATIVE_CL_QUEUE);
    /// WebGPU's `WGPUQueue`.
    pub const WGPU_QUEUE: Self = Self(ffi::HOISTRT_NATIVE_WGPU_QUEUE);
}

/// A stream or memory as the host's own kernels know it. Like a raw pointer, it keeps nothing
/// alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Native {
    /// What `value` is.
    pub kind: NativeKind,
    /// The pointer or handle.
    pub value: *mut c_void,
    /// Where the memory starts within a handle. Hoist's pointers include it already.
    pub offset: u64,
}

// SAFETY: it is only a value. Whoever uses what it points to needs `unsafe`, and answers for that.
unsafe impl Send for Native {}
// SAFETY: the same.
unsafe impl Sync for Native {}

impl Native {
    /// With no offset.
    pub fn new(kind: NativeKind, value: *mut c_void) -> Self {
        Self { kind, value, offset: 0 }
    }

    /// `value` as a pointer to `T`. A closure that calls this captures the whole `Native`, and so
    /// is `Send`; one that names the field is not.
    pub fn as_ptr<T>(self) -> *mut T {
        self.value.cast()
    }

    pub(crate) fn from_raw(raw: ffi::hoistrt_native) -> Self {
        Self { kind: NativeKind(raw.kind), value: raw.value, offset: raw.offset }
    }

    pub(crate) fn raw(self) -> ffi::hoistrt_native {
        ffi::hoistrt_native { kind: self.kind.0, value: self.value, offset: self.offset }
    }
}
