use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::{fs, process};

use hoist::*;

pub const LAYERS: usize = 8;
pub const WIDTH: usize = 128;
pub const MODEL_BYTES: u64 = (LAYERS * (WIDTH + 1) * WIDTH * 4) as u64;

/// An operation that waits for nothing in particular.
pub const NOW: OperationOptions =
    OperationOptions { priority: 0, after: &[], reads: &[], writes: &[] };

pub fn runtime_with(settings: &str, log: Option<LogSink>) -> Result<Runtime> {
    let config = format!(
        "plugins.allowed = ['cpu', 'sim']
         backends.sim = {{ devices = 2, memory = '64MiB', bandwidth = '100GB/s' }}
         {settings}"
    );
    Runtime::new(RuntimeOptions {
        isolated: true,
        config_text: Some(&config),
        config_file: None,
        log,
    })
}

pub fn runtime() -> Runtime {
    runtime_with("", None).unwrap()
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
}

/// Work that blocks until the other half is dropped.
pub fn gate() -> (impl FnOnce() -> Result<()> + Send, Sender<()>) {
    let (key, lock) = mpsc::channel();
    let wait = move || {
        lock.recv().ok();
        Ok(())
    };
    (wait, key)
}

/// A folder of one test's own.
pub struct Folder(PathBuf);

impl Folder {
    pub fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{}-{} é", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Of tensors in f32: their names, shapes and elements.
    pub fn safetensors(&self, file: &str, tensors: &[(String, Vec<usize>, Vec<f32>)]) -> PathBuf {
        let (mut entries, mut data) = (Vec::new(), Vec::new());
        for (name, shape, elements) in tensors {
            let offsets = [data.len(), data.len() + 4 * elements.len()];
            entries.push(format!(
                r#""{name}":{{"dtype":"F32","shape":{shape:?},"data_offsets":{offsets:?}}}"#
            ));
            data.extend(elements.iter().flat_map(|element| element.to_le_bytes()));
        }
        let header = format!("{{{}}}", entries.join(","));
        let path = self.0.join(file);
        let length = (header.len() as u64).to_le_bytes();
        fs::write(&path, [&length, header.as_bytes(), &data].concat()).unwrap();
        path
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).ok();
    }
}

pub fn weight_of(layer: usize) -> Vec<f32> {
    (0..WIDTH * WIDTH).map(|index| (layer * WIDTH * WIDTH + index) as f32).collect()
}

pub fn bias_of(layer: usize) -> Vec<f32> {
    (0..WIDTH).map(|index| -((layer * WIDTH + index) as f32)).collect()
}

/// A checkpoint of `LAYERS` layers, and a device to load it on.
pub struct Rig {
    pub runtime: Runtime,
    pub device: Device,
    pub stream: Stream,
    pub checkpoint: PathBuf,
    pub folder: Folder,
}

impl Rig {
    pub fn on(device: &str) -> Self {
        Self::of(runtime(), device)
    }

    pub fn of(runtime: Runtime, device: &str) -> Self {
        let layer = |layer| {
            [
                (format!("h.{layer}.weight"), vec![WIDTH, WIDTH], weight_of(layer)),
                (format!("h.{layer}.bias"), vec![WIDTH], bias_of(layer)),
            ]
        };
        let folder = Folder::new();
        let tensors: Vec<_> = (0..LAYERS).flat_map(layer).collect();
        let checkpoint = folder.safetensors("model.safetensors", &tensors);
        let device = runtime.device(device).unwrap();
        Self { stream: device.stream().unwrap(), runtime, device, checkpoint, folder }
    }

    pub fn options(&self) -> ModelOptions<'_> {
        ModelOptions { device: Some(&self.device), ..ModelOptions::at(&self.checkpoint) }
    }

    /// Under a budget of half the model.
    pub fn streamed(&self) -> Result<Model> {
        self.device.set_budget(MODEL_BYTES / 2)?;
        self.runtime.load(self.options())
    }

    pub fn read(&self, model: &Model, group: &str, name: &str) -> Result<Vec<f32>> {
        let lease = model.lease(group, &self.stream)?;
        self.runtime.download(&lease.weight(name)?, NOW)?.wait()
    }
}
