use std::fs;
use std::sync::mpsc;

use hoist::*;

use crate::support::*;

#[test]
fn every_handle_can_be_shared_among_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<(Runtime, Device, Stream, Buffer, Operation, Transfer<f32>, Adapter, Model, Lease)>();
    shared::<(Weight, HostWeight, Region, View, ManagedTensor, Native, LogSink, Error)>();
}

#[test]
fn the_config_text_wins_over_the_file() -> Result<()> {
    let folder = Folder::new();
    let file = folder.path().join("hoist.toml");
    fs::write(&file, "[backends.sim]\ndevices = 3\nmemory = '1MiB'").unwrap();
    let runtime = Runtime::new(RuntimeOptions {
        isolated: true,
        config_file: Some(&file),
        config_text: Some("backends.sim.memory = '32MiB'"),
        log: None,
    })?;
    assert_eq!(runtime.device("sim:2")?.info().total_bytes, 32 << 20);
    Ok(())
}

#[test]
fn bad_input_is_an_error_that_names_its_cause() {
    assert_fails(runtime_with("host.memory = 'much'", None), ErrorKind::BadConfig, "host.memory");
    let runtime = runtime();
    assert_fails(runtime.device("sim:7"), ErrorKind::NotFound, "sim:7");
    assert_fails(runtime.device("cpu\0:7"), ErrorKind::InvalidArgument, "contains a NUL");

    let folder = Folder::new();
    let file = folder.path().join("libhoist-text.so");
    fs::write(&file, "not a plugin").unwrap();
    assert_fails(runtime.add_plugin(&file), ErrorKind::BadFile, "libhoist-text.so");
}

#[test]
fn devices_and_plugins_are_listed() -> Result<()> {
    let runtime = runtime();
    let devices = runtime.devices()?;
    let mut infos: Vec<_> = devices.iter().map(Device::info).collect();
    infos.sort_by_key(|info| &info.id);
    let found: Vec<_> = infos
        .iter()
        .map(|info| (&*info.id, &*info.backend, info.simulated, info.host_addressable))
        .collect();
    let expected = [
        ("cpu:0", "cpu", false, true),
        ("sim:0", "sim", true, false),
        ("sim:1", "sim", true, false),
    ];
    assert_eq!(found, expected);
    assert_eq!(runtime.device("auto")?.info().id, "cpu:0");

    let cpu = runtime.plugins()?.into_iter().find(|plugin| plugin.name == "cpu").unwrap();
    assert_eq!((cpu.status, &*cpu.reason), (PluginStatus::Loaded, ""));
    assert!(cpu.path.ends_with("libhoist-cpu.so") && cpu.path.is_file());
    Ok(())
}

#[test]
fn a_buffer_counts_in_the_budget_until_it_is_dropped() -> Result<()> {
    let runtime = runtime();
    let device = runtime.device("sim")?;
    device.set_budget(4 << 20)?;
    let buffer = device.allocate(3 << 20)?;
    let memory = device.memory()?;
    assert_eq!((memory.budget_bytes, memory.active_bytes), (4 << 20, 3 << 20));
    assert_fails(device.allocate(2 << 20), ErrorKind::OutOfMemory, "sim:0");
    assert_fails(device.set_budget(1 << 20), ErrorKind::BudgetTooSmall, "sim:0");

    drop(buffer);
    assert_eq!(device.reclaim(u64::MAX)?, memory.reserved_bytes);
    let after = device.memory()?;
    assert_eq!((after.reserved_bytes, after.peak_bytes), (0, memory.reserved_bytes));
    Ok(())
}

#[test]
fn the_log_goes_to_a_closure_which_may_panic_and_is_dropped_with_the_runtime() -> Result<()> {
    let folder = Folder::new();
    for stray in ["libhoist_first.so", "libhoist_second.so"] {
        fs::write(folder.path().join(stray), "").unwrap();
    }
    let (sender, lines) = mpsc::channel();
    let sink = LogSink::new(move |level, line| {
        sender.send((level, line.to_owned())).unwrap();
        panic!("in the sink");
    });
    let settings =
        format!("logging.level = 'info'\nplugins.paths = ['{}']", folder.path().display());
    runtime_with(&settings, Some(sink))?.plugins()?;

    // This ends only when the sender has been dropped.
    let strays = lines.iter().filter(|(_, line)| line.contains("é/libhoist_"));
    assert_eq!(strays.map(|(level, _)| level).collect::<Vec<_>>(), [LogLevel::Info; 2]);
    Ok(())
}

#[test]
fn a_runtime_that_a_closure_drops_has_ended_its_log_by_then() -> Result<()> {
    let (alive, sink_dropped) = mpsc::channel();
    let runtime = runtime_with("", Some(LogSink::new(move |_, _| alive.send(()).unwrap())))?;
    let (give, take) = mpsc::channel::<Runtime>();
    let operation = runtime.submit(NOW, move || {
        drop(take.recv());
        assert_eq!(sink_dropped.try_recv(), Err(mpsc::TryRecvError::Disconnected));
        Ok(())
    })?;
    give.send(runtime).unwrap();
    operation.wait()
}

#[test]
fn a_sink_may_drop_its_own_runtime() -> Result<()> {
    let (give, take) = mpsc::channel::<Runtime>();
    let (sender, lines) = mpsc::channel();
    let sink = LogSink::new(move |_, line| {
        drop(take.recv());
        sender.send(line.to_owned()).unwrap();
    });
    give.send(runtime_with("backends.absent.size = 1", Some(sink))?).unwrap();
    drop(give);
    assert!(lines.iter().collect::<String>().contains("backends.absent"));
    Ok(())
}

#[test]
fn the_policy_answers_with_its_reasons() -> Result<()> {
    let runtime = runtime();
    let cpu = runtime.device("cpu")?;
    let question = PolicyQuestion { parameters: 1000, ..PolicyQuestion::default() };
    let answer = runtime.ask_policy(&cpu, question)?;
    assert_eq!((&*answer.weight_dtype, &*answer.compute_dtype), ("f32", "f32"));
    assert!(!answer.fp8_compute && !answer.tf32 && !answer.reasons.is_empty());

    let narrow = PolicyQuestion { requested: Some("f8_e4m3fn"), ..question };
    assert_eq!(runtime.ask_policy(&cpu, narrow)?.weight_dtype, "f8_e4m3fn");
    let unknown = PolicyQuestion { role: Some("juggler"), ..question };
    assert_fails(runtime.ask_policy(&cpu, unknown), ErrorKind::InvalidArgument, "juggler");
    Ok(())
}
