//! Has the linker lay the functions that every node runs side by side, so that the rest is never paged in.
//!
//! `benches/order` writes the list. Its names hold for one version of Rust, of the lock file and of the release
//! profile. Those that the linker does not find are passed over.

use std::env::var;
use std::path::Path;
use std::process::Command;

const LIST: &str = "src/hot-code.txt";

fn main() {
    println!("cargo::rerun-if-changed={LIST}");
    // Only LLD takes such a list, and only on this target does Rust link with it unless told otherwise.
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let has_lld = var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu")
        && var("RUSTC_LINKER").is_err()
        && !flags.contains("link")
        && ships_lld();
    if let (true, Ok("release"), Ok(root)) = (has_lld, var("PROFILE").as_deref(), var("CARGO_MANIFEST_DIR")) {
        for argument in
            ["-Xlinker", &format!("--symbol-ordering-file={root}/{LIST}"), "-Wl,--no-warn-symbol-ordering"]
        {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

/// A distribution's Rust does not.
fn ships_lld() -> bool {
    let asked = var("RUSTC")
        .ok()
        .and_then(|rustc| Command::new(rustc).args(["--print", "target-libdir"]).output().ok());
    asked.is_some_and(|it| {
        Path::new(String::from_utf8_lossy(&it.stdout).trim()).with_file_name("bin").join("gcc-ld").exists()
    })
}
