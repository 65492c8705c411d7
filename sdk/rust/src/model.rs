//! Checkpoints on devices.

use std::path::Path;
use std::ptr;

use crate::error::check;
use crate::handle::{flag, struct_size, Answer, Handle};
use crate::text::{self, Strings};
use crate::{ffi, Device, Error, Patch, Result, Runtime};

/// Tensors that are used together, and therefore leased and moved together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    /// What it is leased by.
    pub name: String,
    /// By their names in the checkpoint.
    pub tensors: Vec<String>,
}

/// What to load, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct ModelOptions<'a> {
    /// A safetensors or GGUF file, a shard index, or a folder that holds one.
    pub path: Option<&'a Path>,
    /// For messages. Without a path it is the config's `[models.NAME]`, whose settings win.
    pub name: Option<&'a str>,
    /// By default, where the policy puts a model of its role.
    pub device: Option<&'a Device>,
    /// As in the config, such as "text_encoder".
    pub role: Option<&'a str>,
    /// What leases give weights as, such as "f16", or "auto". By default, as stored.
    pub dtype: Option<&'a str>,
    /// The most that it may reserve, besides the device's own budget.
    pub memory: Option<u64>,
    /// Lower ones are evicted first.
    pub priority: i8,
    /// It is never evicted to make room.
    pub stays: bool,
    /// Loading fails unless all of it can be resident.
    pub full: bool,
    /// By default, one for each layer.
    pub groups: &'a [Group],
    /// As [`Model::with_patches`], but the unpatched weights are not loaded first.
    pub patches: &'a [Patch<'a>],
}

impl<'a> ModelOptions<'a> {
    /// The defaults, for the checkpoint at `path`.
    pub fn at(path: &'a (impl AsRef<Path> + ?Sized)) -> Self {
        Self { path: Some(path.as_ref()), ..Self::default() }
    }

    /// The defaults, for the config's `[models.NAME]`.
    pub fn named(name: &'a str) -> Self {
        Self { name: Some(name), ..Self::default() }
    }
}

/// Where a model is now, and what it has done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The id of its device.
    pub device: String,
    /// What leases give weights as; `None` for as stored.
    pub dtype: Option<String>,
    /// In the order in which a pass is first expected to lease them.
    pub groups: Vec<String>,
    /// Keys of its patches that name no weight.
    pub unmatched_keys: Vec<String>,
    /// All its weights, as the device holds them.
    pub model_bytes: u64,
    /// Those that stay on the device from one pass to the next.
    pub resident_bytes: u64,
    /// All that it takes of the device's budget.
    pub reserved_bytes: u64,
    /// To the device, so far.
    pub bytes_moved: u64,
}

/// A checkpoint on a device. Its memory is freed after its last clone, lease and export.
#[derive(Debug)]
pub struct Model(Handle<ffi::hoistrt_model>);

impl Runtime {
    /// Reads the headers, plans, evicts what it must and waits for the readers of that. It returns
    /// while the weights are on their way.
    pub fn load(&self, options: ModelOptions<'_>) -> Result<Model> {
        if options.memory == Some(0) {
            // To C, that is no limit.
            return Err(Error::invalid("memory is 0; leave it None for no limit"));
        }
        let mut strings = Strings::default();
        let tensors = options.groups.iter().map(|group| {
            group.tensors.iter().map(|name| strings.add(name)).collect::<Result<Vec<_>>>()
        });
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        let mut groups = Vec::new();
        for (group, names) in options.groups.iter().zip(&tensors) {
            groups.push(ffi::hoistrt_group {
                struct_size: struct_size::<ffi::hoistrt_group>(),
                flags: 0,
                name: strings.add(&group.name)?,
                tensors: names.as_ptr(),
                tensor_count: names.len() as u64,
            });
        }
        let patches: Vec<_> = options.patches.iter().map(Patch::raw).collect();
        let options = ffi::hoistrt_model_options {
            struct_size: struct_size::<ffi::hoistrt_model_options>(),
            priority: options.priority.into(),
            flags: flag(options.stays, ffi::HOISTRT_MODEL_STAYS)
                | flag(options.full, ffi::HOISTRT_MODEL_FULL),
            path: strings.add_or_null(options.path)?,
            name: strings.add_or_null(options.name)?,
            device: options.device.map_or(ptr::null(), Device::raw),
            role: strings.add_or_null(options.role)?,
            dtype: strings.add_or_null(options.dtype)?,
            memory: options.memory.unwrap_or(0),
            groups: groups.as_ptr(),
            group_count: groups.len() as u64,
            patches: patches.as_ptr(),
            patch_count: patches.len() as u64,
        };
        // SAFETY: the handles are live, and the strings and arrays outlive the call.
        Handle::make(|made, message| unsafe {
            ffi::hoistrt_model_load(self.raw(), &options, made, message)
        })
        .map(Model)
    }
}

impl Model {
    /// A clone that shares the base weights, with these patches in place of any that this one has.
    pub fn with_patches(&self, patches: &[Patch<'_>]) -> Result<Self> {
        let patches: Vec<_> = patches.iter().map(Patch::raw).collect();
        let count = patches.len() as u64;
        // SAFETY: the handles are live, and the array outlives the call.
        Handle::make(|made, message| unsafe {
            ffi::hoistrt_model_patch(self.raw(), patches.as_ptr(), count, made, message)
        })
        .map(Self)
    }

    /// Its groups, and its figures as they are now.
    pub fn info(&self) -> Result<ModelInfo> {
        // SAFETY: the handle is live, and the strings last as long as it does.
        unsafe {
            let info = ffi::hoistrt_model_info::ask(|info, message| {
                ffi::hoistrt_model_describe(self.raw(), info, message)
            })?;
            Ok(ModelInfo {
                device: text::from_c(info.device),
                dtype: Some(text::from_c(info.dtype)).filter(|dtype| !dtype.is_empty()),
                groups: text::all_from_c(info.groups, info.group_count),
                unmatched_keys: text::all_from_c(info.unmatched_keys, info.unmatched_key_count),
                model_bytes: info.model_bytes,
                resident_bytes: info.resident_bytes,
                reserved_bytes: info.reserved_bytes,
                bytes_moved: info.bytes_moved,
            })
        }
    }

    /// Frees all but what is leased, waiting for its readers. The next lease brings it back.
    pub fn unload(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check(|message| unsafe { ffi::hoistrt_model_unload(self.raw(), message) })
    }

    pub(crate) fn raw(&self) -> *const ffi::hoistrt_model {
        self.0.raw()
    }
}
