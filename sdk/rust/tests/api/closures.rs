//! What happens to the host's closures: their errors, their panics and what they own.

use std::panic;
use std::sync::{mpsc, Arc};

use hoist::*;

use crate::support::*;

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        panic!("in a destructor");
    }
}

#[test]
fn an_error_comes_back_as_it_was_returned() -> Result<()> {
    use ErrorKind::*;
    let runtime = runtime();
    let kinds = [Failed, InvalidArgument, OutOfMemory, Unsupported, NotFound, DeviceLost];
    for kind in kinds.into_iter().chain([BadConfig, BadFile, BudgetTooSmall, Io, Cancelled]) {
        let operation = runtime.submit(NOW, move || Err(Error::new(kind, "größer als 9")))?;
        assert_fails(operation.wait(), kind, "größer als 9");
    }
    Ok(())
}

#[test]
fn a_long_error_is_cut_between_characters_and_a_nul_does_not_end_it() -> Result<()> {
    let runtime = runtime();
    let long = Error::new(ErrorKind::Failed, format!("a\0{}", "é".repeat(5000)));
    let text = runtime.submit(NOW, || Err(long))?.wait().unwrap_err().to_string();
    assert!(text.contains("a\\0éé") && text.ends_with("éé..."), "{text}");
    Ok(())
}

#[test]
fn a_panic_fails_its_work_and_nothing_else() -> Result<()> {
    let Rig { runtime, device, stream, .. } = Rig::on("cpu");
    let failed = ErrorKind::Failed;
    assert_fails(
        runtime.submit(NOW, || panic!("on the host"))?.wait(),
        failed,
        "panicked: on the host",
    );
    let number = 7;
    let issued = runtime.submit_to(&device, NOW, move |_| panic!("issuing {number}"))?;
    assert_fails(issued.wait(), failed, "panicked: issuing 7");
    let issued = runtime.submit_to(&device, NOW, |stream| stream.run(|| panic!("in a kernel")))?;
    assert_fails(issued.wait(), failed, "panicked: in a kernel");
    let payload = runtime.submit(NOW, || panic::panic_any(PanicsWhenDropped))?;
    assert_fails(payload.wait(), failed, "a closure panicked");

    stream.run(|| panic!("in a stream"))?;
    assert_fails(stream.synchronize(), failed, "panicked: in a stream");
    stream.run(|| Ok(()))?;
    stream.synchronize()
}

#[test]
fn a_closure_that_is_cancelled_or_refused_is_dropped_even_if_that_panics() -> Result<()> {
    let (runtime, other) = (runtime(), runtime());
    let token = Arc::new(());
    let work = || {
        let owned = (Arc::clone(&token), PanicsWhenDropped);
        move || unreachable!("{:p}", &owned)
    };

    let (wait, _key) = gate();
    let first = runtime.submit(NOW, wait)?;
    let after_first = OperationOptions { after: &[&first], ..NOW };
    let second = runtime.submit(after_first, work())?;
    assert_eq!(Arc::strong_count(&token), 2);
    assert!(second.cancel()?);
    assert_fails(second.wait(), ErrorKind::Cancelled, "cancelled");
    assert_eq!(Arc::strong_count(&token), 1);

    assert_fails(other.submit(after_first, work()), ErrorKind::InvalidArgument, "runtime");
    assert_eq!(Arc::strong_count(&token), 1);
    Ok(())
}

#[test]
fn a_closure_may_drop_the_runtime_that_runs_it() -> Result<()> {
    let (alive, sink_dropped) = mpsc::channel();
    let sink = LogSink::new(move |_, _| alive.send(()).unwrap());
    let runtime = runtime_with("", Some(sink))?;
    let (give, take) = mpsc::channel::<Runtime>();
    let operation =
        runtime.submit(NOW, move || take.recv().map(drop).map_err(|_| unreachable!()))?;
    give.send(runtime).unwrap();
    operation.wait()?;
    assert_eq!(sink_dropped.iter().count(), 0);
    Ok(())
}

#[test]
fn a_kernel_may_own_the_last_handles_of_its_stream_and_model() -> Result<()> {
    for device in ["cpu", "sim"] {
        let rig = Rig::on(device);
        let (model, stream) = (rig.streamed()?, rig.device.create_stream()?);
        let lease = model.lease("h.5", &stream)?;
        let (give, take) = mpsc::channel();
        let (answer, answered) = mpsc::channel();
        lease.run(["bias"], move |[bias]| {
            drop(take.recv());
            answer.send(bias.as_slice::<f32>()?.to_vec()).unwrap();
            Ok(())
        })?;
        give.send((lease, model, stream)).unwrap();
        assert_eq!(answered.recv().unwrap(), bias_of(5));
    }
    Ok(())
}

#[test]
fn a_closure_that_never_runs_may_own_a_transfer_that_fails_with_it() -> Result<()> {
    let Rig { runtime, device, .. } = Rig::on("sim");
    let (buffer, (wait, key)) = (device.allocate(4096)?, gate());
    let fail = move || wait().and(Err(Error::new(ErrorKind::Io, "the first")));
    let first = runtime.submit_to(&device, NOW, move |stream| stream.run(fail))?;
    let after_first = OperationOptions { after: &[&first], ..NOW };
    let transfer = runtime.download::<u8>(&buffer, after_first)?;
    let reader = runtime.submit(after_first, move || transfer.wait().map(drop))?;
    drop(key);
    assert_fails(reader.wait(), ErrorKind::Io, "the first");
    Ok(())
}
