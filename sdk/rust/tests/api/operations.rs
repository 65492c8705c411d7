use std::sync::mpsc;
use std::time::Duration;

use hoist::*;

use crate::support::*;

#[test]
fn an_operation_can_be_polled_and_only_cancelled_before_it_starts() -> Result<()> {
    let runtime = runtime();
    let (wait, key) = gate();
    let first = runtime.submit(NOW, wait)?;
    let second = runtime.submit(OperationOptions { after: &[&first], ..NOW }, || Ok(()))?;
    assert!(!first.wait_for(Duration::ZERO)? && !second.wait_for(Duration::from_millis(1))?);
    drop(key);
    assert!(second.wait_for(Duration::MAX)? && first.wait_for(Duration::ZERO)?);
    assert!(!second.cancel()?);
    second.wait()
}

#[test]
fn a_failure_reaches_what_goes_after_it() -> Result<()> {
    let runtime = runtime();
    let first = runtime.submit(NOW, || Err(Error::new(ErrorKind::Io, "the disk is gone")))?;
    let second = runtime.submit(OperationOptions { after: &[&first], ..NOW }, || Ok(()))?;
    assert_fails(second.wait(), ErrorKind::Io, "the disk is gone");
    Ok(())
}

#[test]
fn the_highest_priority_goes_first() -> Result<()> {
    let runtime = runtime_with("scheduler.manual = true", None)?;
    let (sender, order) = mpsc::channel();
    let submit = |priority| {
        let sender = sender.clone();
        runtime.submit(OperationOptions { priority, ..NOW }, move || {
            sender.send(priority).unwrap();
            Ok(())
        })
    };
    let [_, last, ..] = [0, i8::MIN, i8::MAX, -1].map(submit);
    last?.wait()?;
    assert_eq!(order.try_iter().collect::<Vec<_>>(), [i8::MAX, 0, -1, i8::MIN]);
    Ok(())
}

#[test]
fn a_record_ends_when_its_stream_gets_there() -> Result<()> {
    let rig = Rig::on("sim");
    let stream = rig.device.create_stream()?;
    let (wait, key) = gate();
    stream.run(wait)?;
    let recorded = rig.runtime.record(&stream)?;
    rig.runtime.record(&rig.stream)?.wait()?;
    assert!(!recorded.wait_for(Duration::ZERO)?);
    drop(key);
    recorded.wait()
}

#[test]
fn the_hosts_kernel_runs_between_the_copies_of_its_buffers() -> Result<()> {
    let Rig { runtime, device, .. } = Rig::on("sim");
    let (x, y) = (device.allocate(12)?, device.allocate(4)?);
    let (wait, key) = gate();
    let gate = runtime.submit(NOW, wait)?;
    let _upload = runtime.upload(vec![2, 3, 7], &x, OperationOptions { after: &[&gate], ..NOW })?;

    let (from, to) = (x.native()?, y.native()?);
    assert_eq!(from.kind, NativeKind::HOST_POINTER);
    let uses = OperationOptions { reads: &[x.region()], writes: &[y.region()], ..NOW };
    runtime.submit_to(&device, uses, move |stream| {
        stream.run(move || {
            // SAFETY: the operation has declared both buffers.
            unsafe { *to.as_ptr::<i32>() = (*from.as_ptr::<[i32; 3]>()).iter().product() };
            Ok(())
        })
    })?;
    let download = runtime.download::<i32>(&y, NOW)?;
    drop(key);
    assert_eq!(download.wait()?, [42]);
    Ok(())
}

#[test]
fn a_stream_keeps_a_buffer_that_is_dropped_under_its_kernel() -> Result<()> {
    let Rig { runtime, device, stream, .. } = Rig::on("sim");
    let buffer = device.allocate(4)?;
    runtime.upload(vec![1.5_f32], &buffer, NOW)?.wait()?;
    let (native, (wait, key)) = (buffer.native()?, gate());
    stream.run(move || {
        wait()?;
        // SAFETY: the stream keeps the buffer.
        assert_eq!(unsafe { *native.as_ptr::<f32>() }, 1.5);
        Ok(())
    })?;
    stream.keep(&buffer)?;
    drop(buffer);
    assert_ne!(device.allocate(4)?.native()?, native);
    drop(key);
    stream.synchronize()
}
