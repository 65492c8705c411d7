//! The backends that a runtime found.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{check, list};
use crate::handle::Answer;
use crate::{ffi, text, Result, Runtime};

/// What became of a plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PluginStatus {
    /// Its devices can be used.
    Loaded,
    /// It is sound, but lacks its driver or a device.
    Unavailable,
    /// It was refused.
    Rejected,
}

/// A plugin that was found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PluginInfo {
    /// Its backend, such as "cuda".
    pub name: String,
    /// Its file.
    pub path: PathBuf,
    /// What became of it.
    pub status: PluginStatus,
    /// Why it is not loaded, or else empty.
    pub reason: String,
}

impl Runtime {
    /// Every plugin found. Blocks while their backends start.
    pub fn plugins(&self) -> Result<Vec<PluginInfo>> {
        // SAFETY: the handle is live, and the strings last as long as it does.
        list(|index| unsafe {
            let info = ffi::hoistrt_plugin_info::ask(|info, message| {
                ffi::hoistrt_plugin_at(self.raw(), index, info, message)
            })?;
            Ok(PluginInfo {
                name: text::from_c(info.name),
                path: OsStr::from_bytes(CStr::from_ptr(info.path).to_bytes()).into(),
                status: match info.status {
                    ffi::HOISTRT_PLUGIN_LOADED => PluginStatus::Loaded,
                    ffi::HOISTRT_PLUGIN_UNAVAILABLE => PluginStatus::Unavailable,
                    _ => PluginStatus::Rejected,
                },
                reason: text::from_c(info.reason),
            })
        })
    }

    /// Loads one more plugin, under the same rules as those found at the start. A file that is
    /// rejected is [`BadFile`](crate::ErrorKind::BadFile).
    pub fn add_plugin(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = text::to_c(path.as_ref())?;
        // SAFETY: the handle is live, and the path outlives the call.
        check(|message| unsafe { ffi::hoistrt_plugin_add(self.raw(), path.as_ptr(), message) })
    }
}
