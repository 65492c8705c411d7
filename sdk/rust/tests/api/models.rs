use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use hoist::*;

use crate::support::*;

#[test]
fn a_model_has_a_group_for_each_layer_and_comes_back_after_it_is_unloaded() -> Result<()> {
    let rig = Rig::on("sim");
    let model = rig.runtime.load(ModelOptions { full: true, ..rig.options() })?;
    assert!(model.lease("h.7", &rig.stream)?.weight("bias")?.is_resident());
    let info = model.info()?;
    assert_eq!(info.groups, (0..LAYERS).map(|layer| format!("h.{layer}")).collect::<Vec<_>>());
    assert_eq!((&*info.device, info.dtype, info.model_bytes), ("sim:0", None, MODEL_BYTES));

    model.unload()?;
    assert_eq!(model.info()?.reserved_bytes, 0);
    assert_eq!(rig.read(&model, "h.7", "weight")?, weight_of(7));
    Ok(())
}

#[test]
fn the_host_may_choose_the_groups_and_the_dtype() -> Result<()> {
    let rig = Rig::on("cpu");
    let group = |name: &str, tensors: [&str; 2]| Group {
        name: name.into(),
        tensors: tensors.map(Into::into).into(),
    };
    let groups =
        [group("späte", ["h.6.bias", "h.7.bias"]), group("early", ["h.0.bias", "h.1.bias"])];
    let model =
        rig.runtime.load(ModelOptions { groups: &groups, dtype: Some("bf16"), ..rig.options() })?;
    let info = model.info()?;
    assert_eq!(
        (info.groups, info.dtype),
        (vec!["späte".into(), "early".into()], Some("bf16".into()))
    );

    let lease = model.lease("early", &rig.stream)?;
    let bias = lease.weight("h.1.bias")?.on_host()?;
    let exact = bias_of(1).into_iter().map(|element| Bf16((element.to_bits() >> 16) as u16));
    assert_eq!(bias.as_slice::<Bf16>()?, exact.collect::<Vec<_>>());
    assert_fails(bias.as_slice::<F16>(), ErrorKind::InvalidArgument, "is bf16, not f16");
    Ok(())
}

#[test]
fn the_config_may_name_a_model() -> Result<()> {
    let rig = Rig::on("cpu");
    let settings =
        format!("models.tiny = {{ file = '{}', device = 'sim:1' }}", rig.checkpoint.display());
    let runtime = runtime_with(&settings, None)?;
    assert_eq!(runtime.load(ModelOptions::named("tiny"))?.info()?.device, "sim:1");
    assert_fails(runtime.load(ModelOptions::named("huge")), ErrorKind::NotFound, "huge");
    Ok(())
}

#[test]
fn a_path_need_not_be_utf_8() -> Result<()> {
    let rig = Rig::on("cpu");
    let path = rig.folder.path().join(OsStr::from_bytes(b"caf\xe9.safetensors"));
    fs::rename(&rig.checkpoint, &path).unwrap();
    let model = rig.runtime.load(ModelOptions { path: Some(&path), ..rig.options() })?;
    assert_eq!(rig.read(&model, "h.1", "bias")?, bias_of(1));
    Ok(())
}

#[test]
fn what_cannot_be_loaded_is_an_error_that_says_why() {
    use ErrorKind::*;
    let rig = Rig::on("sim");
    let (absent, broken) = (rig.folder.path().join("absent"), rig.folder.path().join("broken"));
    fs::write(&broken, "no header").unwrap();
    let (usual, half) = (rig.options(), Some(MODEL_BYTES / 2));
    for (options, kind, cause) in [
        (ModelOptions::at(&absent), NotFound, "absent"),
        (ModelOptions::at(&broken), BadFile, "broken"),
        (ModelOptions::default(), InvalidArgument, "path"),
        (ModelOptions { dtype: Some("f17"), ..usual }, InvalidArgument, "f17"),
        (ModelOptions { role: Some("juggler"), ..usual }, InvalidArgument, "juggler"),
        (ModelOptions { memory: Some(0), ..usual }, InvalidArgument, "memory"),
        (ModelOptions { memory: Some(1), ..usual }, BudgetTooSmall, "sim:0"),
        (ModelOptions { memory: half, full: true, ..usual }, BudgetTooSmall, "sim:0"),
    ] {
        assert_fails(rig.runtime.load(options), kind, cause);
    }
    assert_fails(Adapter::open(&absent), NotFound, "absent");
}

#[test]
fn a_model_that_stays_is_not_evicted() -> Result<()> {
    for stays in [false, true] {
        let rig = Rig::on("sim");
        let model = rig.runtime.load(ModelOptions { stays, ..rig.options() })?;
        rig.read(&model, "h.7", "bias")?;
        rig.device.reclaim(u64::MAX)?;
        assert_eq!(model.info()?.reserved_bytes >= MODEL_BYTES, stays);
    }
    Ok(())
}

#[test]
fn a_patch_changes_the_clone_and_not_the_base() -> Result<()> {
    let rig = Rig::on("sim");
    let delta = |name: &str| (name.into(), vec![WIDTH], vec![4.0; WIDTH]);
    let file = rig.folder.safetensors("delta.safetensors", &[delta("h.2.bias"), delta("stray")]);
    let adapter = Adapter::open(file)?;
    let patches = [Patch::new(&adapter, 0.25)];
    let base = rig.runtime.load(rig.options())?;
    let clones = [
        base.with_patches(&patches)?,
        rig.runtime.load(ModelOptions { patches: &patches, ..rig.options() })?,
    ];
    drop(adapter);

    let raised: Vec<_> = bias_of(2).iter().map(|element| element + 1.0).collect();
    for patched in clones {
        assert_eq!(patched.info()?.unmatched_keys, ["stray"]);
        assert_eq!(rig.read(&patched, "h.2", "bias")?, raised);
        let lease = patched.lease("h.2", &rig.stream)?;
        assert!(lease.weight("bias")?.is_patched() && !lease.weight("weight")?.is_patched());
    }
    assert_eq!(rig.read(&base, "h.2", "bias")?, bias_of(2));
    Ok(())
}
