//! Finds the installed library through pkg-config.

use std::env;
use std::process::{self, Command};

/// What pkg-config says of the package, as one line.
fn ask(question: &str) -> Result<String, String> {
    let program = env::var("PKG_CONFIG").unwrap_or_else(|_| "pkg-config".into());
    let package = concat!("hoist >= ", env!("CARGO_PKG_VERSION"));
    let output = Command::new(&program)
        .args([question, "--print-errors", "--short-errors", package])
        .output()
        .map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(format!(
            "{}\nInstall Hoist, and add the folder that holds hoist.pc to PKG_CONFIG_PATH.",
            String::from_utf8_lossy(&output.stderr).trim_end()
        ));
    }
    let answer = String::from_utf8(output.stdout).map_err(|_| "Hoist's path is not UTF-8")?;
    Ok(unescaped(answer.trim_end_matches('\n')))
}

/// pkg-config puts a backslash before a space in a path.
fn unescaped(path: &str) -> String {
    path.replace("\\ ", " ")
}

fn link() -> Result<(), String> {
    for variable in ["PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"] {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let libdir = ask("--variable=libdir")?;
    println!("cargo:rerun-if-changed={libdir}/libhoist.so");
    println!("cargo:rustc-link-search=native={libdir}");
    println!("cargo:rustc-link-lib=dylib=hoist");
    // Cargo passes this to the crate's own tests and examples only.
    println!("cargo:rustc-link-arg=-Wl,-rpath,{libdir}");
    // The build script of a crate that depends on this one gets it as DEP_HOIST_LIBDIR.
    println!("cargo:libdir={libdir}");
    Ok(())
}

fn main() {
    if let Err(message) = link() {
        eprintln!("{message}");
        process::exit(1);
    }
}
