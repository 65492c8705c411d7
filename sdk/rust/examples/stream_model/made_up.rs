//! The C example's model, with made-up weights. Layer N computes tanh(h.N.weight * x + h.N.bias).

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::{env, process};

const LAYERS: usize = 16;
const WIDTH: usize = 512;
pub const MODEL_BYTES: usize = LAYERS * (WIDTH + 1) * WIDTH * 4;

/// From -0.1 to 0.1. A layer's bias is its row `WIDTH`.
fn parameter(layer: usize, row: usize, column: usize) -> f32 {
    let index = (layer * (WIDTH + 1) + row) * WIDTH + column;
    let bits = (index as u32).wrapping_mul(2_654_435_761);
    let bits = (bits ^ (bits >> 15)).wrapping_mul(2_654_435_761);
    ((bits >> 16) as f32 - 32_768.0) / 327_680.0
}

fn header() -> String {
    let entry = |name: String, shape: &[usize], first: usize| {
        let offsets = [first, first + 4 * shape.iter().product::<usize>()];
        format!(r#""{name}":{{"dtype":"F32","shape":{shape:?},"data_offsets":{offsets:?}}}"#)
    };
    let mut entries = Vec::new();
    for layer in 0..LAYERS {
        let first = layer * (MODEL_BYTES / LAYERS);
        entries.push(entry(format!("h.{layer}.weight"), &[WIDTH, WIDTH], first));
        entries.push(entry(format!("h.{layer}.bias"), &[WIDTH], first + WIDTH * WIDTH * 4));
    }
    format!("{{{}}}", entries.join(","))
}

/// The model as a temporary safetensors file.
pub struct Checkpoint(PathBuf);

impl Checkpoint {
    pub fn write() -> io::Result<Self> {
        let path = env::temp_dir().join(format!("hoist-{}.safetensors", process::id()));
        let mut file = BufWriter::new(File::options().write(true).create_new(true).open(&path)?);
        let checkpoint = Self(path);
        let header = header();
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(header.as_bytes())?;
        for layer in 0..LAYERS {
            for row in 0..=WIDTH {
                for column in 0..WIDTH {
                    file.write_all(&parameter(layer, row, column).to_le_bytes())?;
                }
            }
        }
        file.flush()?;
        Ok(checkpoint)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

pub fn input() -> Vec<f32> {
    (0..WIDTH).map(|index| ((index % 7) as f32 - 3.0) / 4.0).collect()
}

/// One pass in double precision, which uses neither Hoist nor the file.
pub fn pass(input: Vec<f32>) -> Vec<f32> {
    (0..LAYERS).fold(input, |x, layer| {
        let output = |row| {
            let mut sum = f64::from(parameter(layer, WIDTH, row));
            for (column, &x) in x.iter().enumerate() {
                sum += f64::from(parameter(layer, row, column)) * f64::from(x);
            }
            sum.tanh() as f32
        };
        (0..WIDTH).map(output).collect()
    })
}
