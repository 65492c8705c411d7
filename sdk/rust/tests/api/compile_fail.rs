//! Programs that must not compile. Stable rustdoc takes any error for a `compile_fail`, so this
//! runs rustc, and expects exactly the errors that tests/compile_fail marks, each on its line.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::Folder;

/// The lines and codes of a library's errors.
fn check(source: &Path, name: &str, folder: &Folder) -> BTreeSet<(usize, String)> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    rustc.args(["--edition=2021", "--crate-type=lib", "--emit=metadata", "--error-format=short"]);
    rustc.args(["--crate-name", name, "-Awarnings", "--out-dir"]).arg(folder.path());
    if name != "hoist" {
        rustc.args(["--extern", "hoist", "-L"]).arg(folder.path());
    }
    let output = rustc.arg(source).output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    let errors: BTreeSet<_> = report.lines().filter_map(parse).collect();
    assert_eq!(output.status.success(), errors.is_empty(), "{report}");
    errors
}

/// "a.rs:8:9: error[E0597]: words" is line 8 and E0597.
fn parse(line: &str) -> Option<(usize, String)> {
    let (place, rest) = line.split_once(": error")?;
    let code = rest.split(':').next()?.trim_matches(&['[', ']'][..]);
    Some((place.rsplit(':').nth(1)?.parse().ok()?, code.into()))
}

fn expect_the_marked_errors(case: &str) {
    let (folder, root) = (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    assert!(check(&root.join("src/lib.rs"), "hoist", &folder).is_empty());

    let source = root.join(format!("tests/compile_fail/{case}.rs"));
    let mark = |(line, text): (usize, &str)| Some((line, text.split_once("// error: ")?.1.into()));
    let text = fs::read_to_string(&source).unwrap();
    let marked: BTreeSet<_> = (1..).zip(text.lines()).filter_map(mark).collect();
    assert!(!marked.is_empty());
    assert_eq!(check(&source, case, &folder), marked);
}

#[test]
fn a_view_cannot_escape_its_lease() {
    expect_the_marked_errors("escapes");
}

#[test]
fn a_kernel_neither_keeps_a_weight_nor_borrows() {
    expect_the_marked_errors("kernels");
}

#[test]
fn a_closure_must_be_send() {
    expect_the_marked_errors("threads");
}

#[test]
fn an_import_is_unsafe() {
    expect_the_marked_errors("unchecked");
}
