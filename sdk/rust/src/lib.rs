//! Runs a model that does not fit a device almost as fast as one that does. Hoist finds the
//! devices, owns their memory and streams, and moves the weights. The kernels are yours.
//!
//! ```no_run
//! use hoist::{ModelOptions, Runtime, RuntimeOptions};
//!
//! # fn main() -> hoist::Result<()> {
//! let runtime = Runtime::new(RuntimeOptions::default())?;
//! let device = runtime.device("cpu")?;
//! device.set_budget(256 << 20)?;
//! let stream = device.stream()?;
//! let model = runtime.load(ModelOptions {
//!     device: Some(&device),
//!     ..ModelOptions::at("model.safetensors")
//! })?;
//! for group in model.info()?.groups {
//!     model.lease(&group, &stream)?.run(["weight"], |[weight]| {
//!         println!("{}", weight.as_slice::<f32>()?.iter().sum::<f32>());
//!         Ok(())
//!     })?;
//! }
//! stream.synchronize()
//! # }
//! ```
//!
//! Every handle is `Send` and `Sync`, and they may be dropped in any order. A panic in a closure
//! fails the work that it belongs to. Plugins are native code, and are trusted as the library is.
#![warn(missing_docs, unsafe_op_in_unsafe_fn)]

mod buffer;
mod callback;
mod device;
mod element;
mod error;
mod ffi;
mod handle;
mod lease;
mod log;
mod model;
mod native;
mod operation;
mod patch;
mod plugin;
mod policy;
mod runtime;
mod stream;
mod text;
mod transfer;
mod view;
mod weight;

pub use buffer::{Buffer, Region};
pub use device::{Device, DeviceInfo, MemoryStats};
pub use element::{Bf16, Element, F16};
pub use error::{Error, ErrorKind, Result};
pub use lease::Lease;
pub use log::{LogLevel, LogSink};
pub use model::{Group, Model, ModelInfo, ModelOptions};
pub use native::{Native, NativeKind};
pub use operation::{Operation, OperationOptions};
pub use patch::{Adapter, Patch};
pub use plugin::{PluginInfo, PluginStatus};
pub use policy::{PolicyAnswer, PolicyQuestion};
pub use runtime::{Runtime, RuntimeOptions};
pub use stream::Stream;
pub use transfer::Transfer;
pub use view::{ManagedTensor, View};
pub use weight::{HostWeight, Weight};
