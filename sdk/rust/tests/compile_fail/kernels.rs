//! A closure that runs later and on another thread keeps no weight, and borrows nothing.

use std::sync::mpsc::Sender;

use hoist::{Lease, OperationOptions, Result, Runtime, Stream};

pub fn keeps_a_weight(lease: &Lease, kept: Sender<&'static [u8]>) -> Result<()> {
    lease.run(["bias"], move |[bias]| {
        kept.send(bias.as_bytes()).ok(); // error: E0521
        Ok(())
    })
}

pub fn borrows(stream: &Stream) -> Result<()> {
    let result = Ok(());
    stream.run(|| result.clone()) // error: E0373
}

pub fn borrows_in_an_operation(runtime: &Runtime) -> Result<()> {
    let result = Ok(());
    runtime.submit(OperationOptions::default(), || result.clone())?.wait() // error: E0373
}
