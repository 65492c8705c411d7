use std::ffi::c_void;
use std::sync::mpsc;
use std::time::Duration;
use std::{slice, thread};

use hoist::*;

use crate::support::*;

/// Queues a kernel that fails unless it is given that layer's weights.
fn queue_check(lease: &Lease, layer: usize) -> Result<()> {
    lease.run(["bias", "weight"], move |[bias, weight]| {
        assert_eq!(weight.name(), format!("h.{layer}.weight"));
        assert_eq!((weight.dtype(), weight.shape()), ("f32", &[WIDTH as u64; 2][..]));
        assert!(weight.as_slice::<f32>()? == weight_of(layer));
        assert_eq!(bias.as_slice::<f32>()?, bias_of(layer));
        Ok(())
    })
}

#[test]
fn kernels_on_two_threads_get_the_right_weights_within_half_the_models_size() -> Result<()> {
    for device in ["cpu", "sim"] {
        let rig = Rig::on(device);
        let model = rig.streamed()?;
        let passes = || {
            let stream = rig.device.create_stream()?;
            for layer in (0..LAYERS).cycle().take(3 * LAYERS) {
                queue_check(&model.lease(&format!("h.{layer}"), &stream)?, layer)?;
            }
            stream.synchronize()
        };
        thread::scope(|scope| {
            let other = scope.spawn(passes);
            passes().and(other.join().unwrap())
        })?;
        assert!(rig.device.memory()?.peak_bytes <= MODEL_BYTES / 2);
        assert!(model.info()?.bytes_moved > MODEL_BYTES);
    }
    Ok(())
}

#[test]
fn a_lease_lists_its_weights_and_refuses_other_names() -> Result<()> {
    let rig = Rig::on("sim");
    let model = rig.streamed()?;
    assert_fails(model.lease("h.8", &rig.stream), ErrorKind::NotFound, "h.8");
    let lease = model.lease("h.1", &rig.stream)?;
    let weights = lease.weights()?;
    let mut found: Vec<_> =
        weights.iter().map(|it| (it.name(), it.dtype(), it.shape(), it.region().bytes())).collect();
    found.sort_unstable();
    assert_eq!(
        found,
        [("h.1.bias", "f32", &[128][..], 512), ("h.1.weight", "f32", &[128, 128], 65536)]
    );
    assert_fails(lease.weight("h.2.bias"), ErrorKind::NotFound, "h.2.bias");
    assert_fails(lease.run(["bias", "gain"], |_| Ok(())), ErrorKind::NotFound, "gain");
    assert_fails(weights[0].on_host(), ErrorKind::Unsupported, "sim:0");
    Ok(())
}

#[test]
fn a_lease_is_refused_the_stream_of_another_device_or_runtime() -> Result<()> {
    let rig = Rig::on("sim");
    let (model, other) = (rig.streamed()?, runtime());
    let lease = model.lease("h.0", &rig.stream)?;
    for device in [rig.runtime.device("cpu")?, other.device("sim")?] {
        assert_fails(model.lease("h.0", &device.stream()?), ErrorKind::InvalidArgument, "stream");
        assert_fails(lease.use_on(&device.stream()?), ErrorKind::InvalidArgument, "stream");
    }
    lease.use_on(&rig.device.create_stream()?)
}

#[test]
fn a_weight_is_copied_and_converted_only_once_it_has_arrived() -> Result<()> {
    let rig = Rig::on("sim");
    let (model, buffer) = (rig.streamed()?, rig.runtime.device("sim:1")?.allocate(512)?);
    let lease = model.lease("h.4", &rig.stream)?;
    let bias = lease.weight("bias")?;
    let (wait, key) = gate();
    rig.stream.run(wait)?;
    let converted = rig.runtime.copy_view(&bias.view(), &buffer.view::<f32>(&[128]), NOW)?;
    let read =
        rig.runtime.submit(OperationOptions { reads: &[bias.region()], ..NOW }, || Ok(()))?;
    let download = rig.runtime.download::<f32>(&bias, NOW)?;
    drop(lease);
    let early =
        [&converted, &read, download.operation()].map(|it| it.wait_for(Duration::from_millis(5)));
    drop(key);
    assert_eq!(early, [Ok(false), Ok(false), Ok(false)]);
    assert_eq!(download.wait()?, bias_of(4));
    assert_eq!(rig.runtime.download::<f32>(&buffer, NOW)?.wait()?, bias_of(4));
    Ok(())
}

#[test]
fn nothing_writes_a_weight() -> Result<()> {
    let rig = Rig::on("cpu");
    let (runtime, buffer) = (&rig.runtime, rig.device.allocate(512)?);
    let lease = runtime.load(rig.options())?.lease("h.0", &rig.stream)?;
    let bias = lease.weight("bias")?;
    for result in [
        runtime.upload(vec![0_u8; 512], &bias, NOW).map(drop),
        runtime.copy(&buffer, &bias, NOW).map(drop),
        runtime.copy_view(&buffer.view::<f32>(&[128]), &bias.view(), NOW).map(drop),
        runtime.submit(OperationOptions { writes: &[bias.region()], ..NOW }, || Ok(())).map(drop),
    ] {
        assert_fails(result, ErrorKind::InvalidArgument, "weight");
    }
    Ok(())
}

#[test]
fn a_try_gives_nothing_while_another_thread_holds_all_the_room() -> Result<()> {
    let rig = Rig::on("sim");
    rig.device.set_budget(MODEL_BYTES / LAYERS as u64 * 3 / 2)?;
    let model = rig.runtime.load(rig.options())?;
    let held = model.lease("h.0", &rig.stream)?;
    let attempt = || model.try_lease("h.1", &rig.stream, Duration::from_millis(1));
    assert!(thread::scope(|scope| scope.spawn(attempt).join().unwrap())?.is_none());
    drop(held);
    queue_check(&model.try_lease("h.1", &rig.stream, Duration::MAX)?.unwrap(), 1)?;
    rig.stream.synchronize()
}

#[test]
fn a_slice_outlasts_eviction_and_every_handle_but_its_lease() -> Result<()> {
    let rig = Rig::on("cpu");
    let model = rig.streamed()?;
    let lease = model.lease("h.3", &rig.stream)?;
    let elements = lease.weight("weight")?.on_host()?.as_slice::<f32>()?;
    for layer in (0..LAYERS).cycle().take(2 * LAYERS) {
        queue_check(&model.lease(&format!("h.{layer}"), &rig.stream)?, layer)?;
    }
    rig.stream.synchronize()?;
    model.unload()?;
    rig.device.reclaim(u64::MAX)?;
    drop((rig, model));
    assert!(elements == weight_of(3));
    Ok(())
}

#[test]
fn a_queued_kernel_outlasts_every_handle() -> Result<()> {
    for device in ["cpu", "sim"] {
        let rig = Rig::on(device);
        let (model, stream) = (rig.streamed()?, rig.device.create_stream()?);
        let ((wait, key), (answer, answered)) = (gate(), mpsc::channel());
        let lease = model.lease("h.6", &stream)?;
        lease.run(["weight"], move |[weight]| {
            wait()?;
            answer.send(weight.as_slice::<f32>()?.to_vec()).unwrap();
            Ok(())
        })?;
        drop(lease);
        // Those that wait for the kernel do so on a thread of their own.
        let dropping = thread::spawn(move || drop((model, stream, rig)));
        thread::yield_now();
        drop(key);
        assert!(answered.recv().unwrap() == weight_of(6));
        dropping.join().unwrap();
    }
    Ok(())
}

/// DLManagedTensorVersioned, as a consumer declares it.
#[repr(C)]
struct Dlpack {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Dlpack),
    flags: u64,
    data: *const u8,
    device: [i32; 2],
    ndim: i32,
    dtype: [u8; 4],
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[test]
fn an_export_keeps_its_weight_until_it_is_deleted() -> Result<()> {
    let rig = Rig::on("cpu");
    let model = rig.streamed()?;
    let export = || model.lease("h.2", &rig.stream)?.weight("bias")?.view().export();
    let (handed_over, kept) = (export()?.into_raw().cast::<Dlpack>(), export()?);
    rig.stream.synchronize()?;
    drop(model);
    // SAFETY: by DLPack's rules.
    unsafe {
        let tensor = &*handed_over;
        assert_eq!((tensor.version[0], tensor.flags, tensor.device), (1, 1, [1, 0]));
        assert_eq!((tensor.ndim, *tensor.shape, tensor.dtype), (1, 128, [2, 32, 1, 0]));
        let first = tensor.data.add(tensor.byte_offset as usize).cast::<f32>();
        assert_eq!(slice::from_raw_parts(first, WIDTH), bias_of(2));
        (tensor.deleter)(handed_over);
    }
    assert!(rig.device.memory()?.active_bytes > 0);
    drop(kept);
    rig.device.reclaim(u64::MAX)?;
    assert_eq!(rig.device.memory()?.reserved_bytes, 0);
    Ok(())
}
