//! Nothing that is taken from a lease outlives it.

use hoist::{Lease, Model, OperationOptions, Result, Runtime, Stream};

pub fn weight(model: &Model, stream: &Stream) -> Result<usize> {
    let weight = {
        let lease = model.lease("h.0", stream)?;
        lease.weight("bias")? // error: E0597
    };
    Ok(weight.shape().len())
}

pub fn weights(lease: Lease) -> Result<usize> {
    let weights = lease.weights()?;
    drop(lease); // error: E0505
    Ok(weights.len())
}

pub fn slice(lease: Lease) -> Result<f32> {
    let elements = lease.weight("bias")?.on_host()?.as_slice::<f32>()?;
    drop(lease); // error: E0505
    Ok(elements[0])
}

pub fn bytes(lease: Lease) -> Result<&'static [u8]> {
    Ok(lease.weight("bias")?.on_host()?.as_bytes()) // error: E0515
}

pub fn view(lease: Lease) -> Result<()> {
    let view = lease.weight("bias")?.view();
    drop(lease); // error: E0505
    view.export().map(drop)
}

pub fn region(runtime: &Runtime, lease: Lease) -> Result<Vec<f32>> {
    let region = lease.weight("bias")?.region();
    drop(lease); // error: E0505
    runtime.download(region, OperationOptions::default())?.wait()
}

pub fn into_queued_work(lease: Lease, stream: &Stream) -> Result<()> {
    let bias = lease.weight("bias")?.on_host()?; // error: E0597
    stream.run(move || bias.as_slice::<f32>().map(drop))
}
