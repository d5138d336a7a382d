//! Builds the emulator as an optimised shared library, whatever the profile of the user's build.
//!
//! A dependency cannot choose its own profile, and without optimisation the emulator is dozens of
//! times as slow. It has no dependencies, so one call of the compiler builds it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(as_driver)");
    let variable = |name| env::var_os(name).expect("cargo sets it");
    let library = PathBuf::from(variable("OUT_DIR")).join("driver");

    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["src/lib.rs", "--crate-name=scrutineer_emulator", "--crate-type=cdylib"]);
    rustc.args(["--edition=2024", "--cap-lints=allow", "--cfg=as_driver"]);
    rustc.args(["--cfg=feature=\"engine\"", "-Copt-level=3", "-Cstrip=symbols"]);
    rustc.arg("--target").arg(variable("TARGET"));
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={}", linker.display()));
    }
    if variable("CARGO_CFG_TARGET_OS") == "linux" {
        // Code that asks for the driver by this name then finds the emulator, once it is loaded.
        rustc.arg("-Clink-arg=-Wl,-soname,libcuda.so.1");
        // Its calls of its own exports must not reach a real driver that the program has linked.
        rustc.arg("-Clink-arg=-Wl,-Bsymbolic-functions");
    }
    let status = rustc.arg("-o").arg(library).status().expect("the compiler can be started");
    assert!(status.success(), "the emulator does not compile");
}
