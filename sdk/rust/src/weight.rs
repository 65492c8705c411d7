//! The tensors of a lease: as a device's kernels see them, and as the host's do.

use std::{fmt, mem};

use crate::buffer::Memory;
use crate::handle::array;
use crate::view::DataType;
use crate::{
    ffi, text, Element, Error, ErrorKind, Native, NativeKind, Region, Result, Stream, View,
};

#[derive(Clone, Debug)]
struct Description {
    name: String,
    dtype: String,
    shape: Vec<u64>,
}

/// What both kinds of weight tell of their `description`.
macro_rules! describing_methods {
    () => {
        /// In full.
        pub fn name(&self) -> &str {
            &self.description.name
        }

        /// Such as "f16" or "q8_0".
        pub fn dtype(&self) -> &str {
            &self.description.dtype
        }

        /// Outermost first. GGUF's block types are rows of bytes.
        pub fn shape(&self) -> &[u64] {
            &self.description.shape
        }
    };
}

/// A dense, row-major tensor of a [`Lease`](crate::Lease), which it cannot outlive.
#[derive(Clone, Debug)]
pub struct Weight<'lease> {
    description: Description,
    flags: u32,
    data_type: DataType,
    region: Region<'lease>,
    stream: &'lease Stream,
}

impl<'lease> Weight<'lease> {
    /// # Safety
    /// `raw` was filled in by the lease that owns `stream`.
    pub(crate) unsafe fn from_raw(raw: &ffi::hoistrt_weight, stream: &'lease Stream) -> Self {
        let tensor = &raw.view.tensor;
        // SAFETY: all that it points to is the lease's.
        let description = unsafe {
            Description {
                name: text::from_c(raw.name),
                dtype: text::from_c(raw.dtype),
                shape: array(tensor.shape.cast(), tensor.ndim as u64).into(),
            }
        };
        let memory = Memory { buffer: raw.view.buffer, leased_on: Some(stream) };
        Self {
            description,
            flags: raw.flags,
            data_type: (tensor.dtype_code, tensor.dtype_bits, tensor.dtype_lanes),
            region: Region { memory, offset: 0, bytes: raw.bytes },
            stream,
        }
    }

    describing_methods!();

    /// Whether later leases find it at the same address, until the model is evicted or planned
    /// anew. Graph capture needs that.
    pub fn is_resident(&self) -> bool {
        self.flags & ffi::HOISTRT_WEIGHT_RESIDENT != 0
    }

    /// Whether a patch has changed it.
    pub fn is_patched(&self) -> bool {
        self.flags & ffi::HOISTRT_WEIGHT_PATCHED != 0
    }

    /// For kernels that read it, and are queued on a stream of the lease before that ends.
    pub fn native(&self) -> Result<Native> {
        self.region.memory.native()
    }

    /// Its bytes, to copy from. A reference to the weight converts to the same.
    pub fn region(&self) -> Region<'lease> {
        self.region
    }

    /// Its elements, to convert or export.
    pub fn view(&self) -> View<'lease> {
        View::dense(self.region.memory, self.data_type, self.shape())
    }

    /// Lets this thread read it in place, on a device that is host-addressable. It synchronizes the
    /// lease's stream, which [`Lease::run`](crate::Lease::run) need not.
    pub fn on_host(&self) -> Result<HostWeight<'lease>> {
        if !self.stream.device().info().host_addressable {
            return Err(self.out_of_reach());
        }
        let address = self.address()?;
        self.stream.synchronize()?;
        // SAFETY: it has arrived, any thread may use the address, and the result borrows the lease.
        Ok(unsafe { address.read() })
    }

    pub(crate) fn address(&self) -> Result<Address> {
        let (native, bytes) = (self.native()?, self.region.bytes);
        if native.kind != NativeKind::HOST_POINTER && bytes > 0 {
            return Err(self.out_of_reach());
        }
        Ok(Address { description: self.description.clone(), native, bytes })
    }

    fn out_of_reach(&self) -> Error {
        let (device, name) = (&self.stream.device().info().id, self.name());
        let message = format!("{device}: the host cannot read {name:?} in place; download it");
        Error::new(ErrorKind::Unsupported, message)
    }
}

impl<'lease> From<&Weight<'lease>> for Region<'lease> {
    fn from(weight: &Weight<'lease>) -> Self {
        weight.region
    }
}

/// Where a weight lies in the host's address space, whether or not it has arrived.
pub(crate) struct Address {
    description: Description,
    native: Native,
    bytes: u64,
}

impl Address {
    /// # Safety
    /// The weight has arrived, and stays for `'a`.
    pub(crate) unsafe fn read<'a>(&self) -> HostWeight<'a> {
        // SAFETY: the caller's, and Hoist refuses to write a weight.
        let bytes = unsafe { array(self.native.as_ptr::<u8>(), self.bytes) };
        HostWeight { description: self.description.clone(), bytes }
    }
}

/// A weight that has arrived where the host can read it, and stays there for `'a`.
#[derive(Clone)]
pub struct HostWeight<'a> {
    description: Description,
    bytes: &'a [u8],
}

impl<'a> HostWeight<'a> {
    describing_methods!();

    /// Whatever its dtype.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Its elements, in row-major order. It is an error if they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T]> {
        let (name, dtype, wanted) = (self.name(), self.dtype(), T::DTYPE);
        if dtype != wanted {
            return Err(Error::invalid(format!("{name:?} is {dtype}, not {wanted}")));
        }
        let first = self.bytes.as_ptr();
        if !self.bytes.is_empty() && first as usize % mem::align_of::<T>() != 0 {
            let message = format!("{name:?} is not aligned for {wanted}; read it as bytes");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: they are aligned and within the bytes, and any bits are an `Element`.
        Ok(unsafe { array(first.cast(), (self.bytes.len() / mem::size_of::<T>()) as u64) })
    }
}

impl fmt::Debug for HostWeight<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("HostWeight").field(&self.description).finish()
    }
}
