//! A Rust host with its own matrix kernel. Hoist streams a model past that kernel within half of
//! the model's size, and the result is compared with a plain computation.
//!
//!     cargo run --release --example stream_model [DEVICE]
#![forbid(unsafe_code)]

mod made_up;

use std::error::Error;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use hoist::{Model, ModelOptions, Runtime, RuntimeOptions, Stream};

const PASSES: usize = 3;

/// The host's own kernel: tanh(weight * x + bias).
fn layer(weight: &[f32], bias: &[f32], x: &[f32]) -> Vec<f32> {
    let dot = |row: &[f32]| row.iter().zip(x).map(|(w, x)| w * x).sum::<f32>();
    weight.chunks(x.len()).zip(bias).map(|(row, bias)| (dot(row) + bias).tanh()).collect()
}

/// The loop only queues. The stream waits for each layer's weights, and the next ones follow while
/// it computes.
fn pass(model: &Model, stream: &Stream, input: Vec<f32>) -> hoist::Result<Vec<f32>> {
    let activations = Arc::new(Mutex::new(input));
    for group in model.info()?.groups {
        let activations = Arc::clone(&activations);
        let lease = model.lease(&group, stream)?;
        lease.run(["weight", "bias"], move |[weight, bias]| {
            let mut x = activations.lock().unwrap();
            *x = layer(weight.as_slice()?, bias.as_slice()?, &x);
            Ok(())
        })?;
    }
    stream.synchronize()?;
    let result = activations.lock().unwrap().clone();
    Ok(result)
}

fn run(device: &str) -> Result<(), Box<dyn Error>> {
    let checkpoint = made_up::Checkpoint::write()?;

    let runtime = Runtime::new(RuntimeOptions::default())?;
    let device = runtime.device(device)?;
    device.set_budget(made_up::MODEL_BYTES as u64 / 2)?;
    let stream = device.stream()?;
    let options = ModelOptions { device: Some(&device), ..ModelOptions::at(checkpoint.path()) };
    let model = runtime.load(options)?;

    let mut result = Vec::new();
    for _ in 0..PASSES {
        result = pass(&model, &stream, made_up::input())?;
    }

    let info = model.info()?;
    println!("device: {}\nmodel bytes: {}", info.device, info.model_bytes);
    println!("peak bytes: {}\nbytes moved: {}", device.memory()?.peak_bytes, info.bytes_moved);
    println!("result: {:.6} {:.6} {:.6} {:.6} ...", result[0], result[1], result[2], result[3]);

    let expected = made_up::pass(made_up::input());
    let right = result.iter().zip(&expected).filter(|(a, b)| (*a - *b).abs() < 1e-4).count();
    println!("as without Hoist: {right} of {}", expected.len());
    if right < expected.len() {
        return Err("the result is wrong".into());
    }
    Ok(())
}

fn main() -> ExitCode {
    match run(std::env::args().nth(1).as_deref().unwrap_or("cpu")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
