use std::{mem, ptr};

use hoist::*;

use crate::support::*;

const INVALID: ErrorKind = ErrorKind::InvalidArgument;

#[test]
fn elements_go_from_device_to_device_and_back() -> Result<()> {
    let runtime = runtime();
    let buffers = ["sim:0", "sim:1", "cpu"].map(|id| runtime.device(id)?.allocate(4000));
    let buffers = buffers.into_iter().collect::<Result<Vec<_>>>()?;
    let elements: Vec<u32> = (0..1000).collect();
    let upload = runtime.upload(elements.clone(), &buffers[0], NOW)?;
    runtime.copy(&buffers[0], &buffers[1], NOW)?;
    runtime.copy(&buffers[1], &buffers[2], NOW)?;
    let part = buffers[2].region().slice(400..4000)?.slice(8..20)?;
    assert_eq!(runtime.download::<u32>(part, NOW)?.wait()?, [102, 103, 104]);
    assert_eq!(runtime.download::<u32>(part.slice(4..4)?, NOW)?.wait()?, []);
    assert_eq!(upload.wait()?, elements);
    Ok(())
}

#[test]
fn a_transfer_that_is_dropped_or_forgotten_still_copies_its_elements() -> Result<()> {
    let Rig { runtime, device, .. } = Rig::on("sim");
    let buffer = device.allocate(64)?;
    drop(runtime.upload(vec![7_u8; 64], &buffer, NOW)?);
    assert_eq!(runtime.download::<u8>(&buffer, NOW)?.wait()?, [7; 64]);

    let (wait, key) = gate();
    let gate = runtime.submit(NOW, wait)?;
    let later = OperationOptions { after: &[&gate], ..NOW };
    mem::forget(runtime.upload(vec![9_u8; 64], &buffer, later)?);
    let cancelled = runtime.upload(vec![1_u8; 64], &device.allocate(64)?, later)?;
    assert!(cancelled.operation().cancel()?);
    drop(key);
    assert_fails(cancelled.wait(), ErrorKind::Cancelled, "cancelled");
    assert_eq!(runtime.download::<u8>(&buffer, NOW)?.wait()?, [9; 64]);
    Ok(())
}

#[test]
fn views_are_converted_and_transposed() -> Result<()> {
    let Rig { runtime, device, .. } = Rig::on("sim");
    let (wide, narrow) = (device.allocate(20)?, device.allocate(8)?);
    runtime.upload(vec![9.0_f32, 1.0, 2.0, -0.5, 0.0], &wide, NOW)?.wait()?;
    let transposed = wide.view::<f32>(&[5]).strided(4, &[2, 2], &[1, 2]);

    runtime.copy_view(&transposed, &narrow.view::<F16>(&[2, 2]), NOW)?;
    assert_eq!(
        runtime.download::<F16>(&narrow, NOW)?.wait()?,
        [0x3c00, 0xb800, 0x4000, 0].map(F16)
    );
    runtime.copy_view(&transposed, &narrow.view::<Bf16>(&[2, 2]), NOW)?;
    assert_eq!(runtime.download::<u16>(&narrow, NOW)?.wait()?, [0x3f80, 0xbf00, 0x4000, 0]);
    Ok(())
}

#[test]
fn nothing_reaches_past_its_memory() -> Result<()> {
    let Rig { runtime, device, .. } = Rig::on("cpu");
    let (buffer, other) = (device.allocate(16)?, device.allocate(16)?);
    assert_fails(buffer.region().slice(8..17), INVALID, "8..17 is no part of 16 bytes");
    assert_fails(runtime.upload(vec![0_u8; 17], &buffer, NOW), INVALID, "17");
    assert_fails(runtime.download::<f64>(buffer.region().slice(0..12)?, NOW), INVALID, "f64");

    let row = buffer.view::<f32>(&[4]);
    for (view, cause) in [
        (buffer.view::<f64>(&[4]), "16"),
        (buffer.view::<f32>(&[u64::MAX]), "shape"),
        (row.clone().strided(4, &[4], &[1]), "12"),
        (row.clone().strided(u64::MAX, &[4], &[1]), "within its buffer"),
        (row.clone().strided(0, &[4], &[2]), "16"),
        (row.clone().strided(0, &[4], &[1 << 62]), ""),
        (row.clone().strided(0, &[4], &[u64::MAX]), "strides"),
        (row.clone().strided(0, &[2, 2], &[1]), "strides"),
    ] {
        assert_fails(runtime.copy_view(&view, &other.view::<f32>(&[4]), NOW), INVALID, cause);
        assert_fails(runtime.copy_view(&other.view::<f32>(&[4]), &view, NOW), INVALID, cause);
        assert_fails(view.export(), INVALID, cause);
    }
    Ok(())
}

#[test]
fn a_device_without_imports_says_so() {
    let device = Rig::on("cpu").device;
    // SAFETY: null is the default stream.
    let stream = unsafe { device.import_stream(Native::new(NativeKind::NONE, ptr::null_mut())) };
    assert_fails(stream, ErrorKind::Unsupported, "cpu:0");
}

/// The host's own queue and memory are made through Hoist too, so that this links no OpenCL.
#[test]
#[ignore = "needs an OpenCL driver"]
fn the_hosts_own_stream_and_buffer_are_imported() -> Result<()> {
    let runtime = Runtime::new(RuntimeOptions { isolated: true, ..RuntimeOptions::default() })?;
    let rig = Rig::of(runtime, "opencl");
    let (own_stream, own_buffer) = (rig.device.create_stream()?, rig.device.allocate(512)?);
    let (queue, memory) = (own_stream.native()?, own_buffer.native()?);
    assert_eq!((queue.kind, memory.kind), (NativeKind::CL_QUEUE, NativeKind::CL_MEM));
    mem::forget(own_stream);
    // SAFETY: the queue is never destroyed, and the memory outlives the copy.
    let (stream, buffer) =
        unsafe { (rig.device.import_stream(queue)?, rig.device.import_buffer(memory, 512)?) };
    assert_eq!((stream.native()?, buffer.native()?), (queue, memory));

    let lease = rig.runtime.load(rig.options())?.lease("h.3", &stream)?;
    let bias = lease.weight("bias")?;
    rig.runtime.copy(&bias, &buffer, NOW)?.wait()?;
    assert_eq!(rig.runtime.download::<f32>(&own_buffer, NOW)?.wait()?, bias_of(3));
    assert_fails(bias.on_host(), ErrorKind::Unsupported, "opencl:0");
    assert_fails(lease.run(["bias"], |_| Ok(())), ErrorKind::Unsupported, "opencl:0");
    Ok(())
}
