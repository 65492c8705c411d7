//! The crate as a host uses it, on `cpu` and on two simulated devices.

mod closures;
mod compile_fail;
mod leases;
mod models;
mod operations;
mod runtime;
mod support;
mod transfers;
