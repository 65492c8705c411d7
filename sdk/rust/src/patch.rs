//! Adapters, and how strongly they change a model's weights.

use std::path::Path;

use crate::handle::{struct_size, Handle};
use crate::{ffi, text, Result};

/// A LoRA or a delta. Open each once: clones of a model share the weights that they patch with the
/// same adapters at the same strengths.
#[derive(Debug)]
pub struct Adapter(Handle<ffi::hoistrt_adapter>);

impl Adapter {
    /// Reads the headers of a checkpoint or a PEFT folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = text::to_c(path.as_ref())?;
        // SAFETY: the path outlives the call.
        Handle::make(|made, message| unsafe {
            ffi::hoistrt_adapter_open(path.as_ptr(), made, message)
        })
        .map(Self)
    }
}

/// One use of an adapter. A model keeps what it needs of it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Patch<'a> {
    /// What to add.
    pub adapter: &'a Adapter,
    /// 1 applies it as trained.
    pub strength: f32,
}

impl<'a> Patch<'a> {
    /// The adapter at that strength.
    pub fn new(adapter: &'a Adapter, strength: f32) -> Self {
        Self { adapter, strength }
    }

    pub(crate) fn raw(&self) -> ffi::hoistrt_patch {
        ffi::hoistrt_patch {
            struct_size: struct_size::<ffi::hoistrt_patch>(),
            strength: self.strength,
            adapter: self.adapter.0.raw(),
        }
    }
}
