//! Gives the shared library that cargo links the `cl*` names, where cargo's linker can do that.
//!
//! They need a version script beside rustc's own, which lld accepts and GNU ld does not. CMake links
//! the shared library itself, and so works with either.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn linker_accepts(out: &Path, version_script: &str) -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    let probe = out.join("probe.rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--crate-type=cdylib", "--target", &variable("TARGET"), "--out-dir"]).arg(out);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={version_script}")).arg("-Clink-arg=-Wl,--undefined-version");
    fs::write(&probe, "").is_ok() && rustc.arg(probe).output().is_ok_and(|run| run.status.success())
}

fn main() {
    println!("cargo::rerun-if-changed=exports/opencl.txt");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo"));
    let names = include_str!("exports/opencl.txt");
    let script = out.join("front.map");
    fs::write(&script, format!("HALIDE_ZE_PRIVATE {{ global: {} }};", names.replace('\n', "; ")))
        .expect("OUT_DIR is writable");
    let version_script = format!("-Wl,--version-script={}", script.display());
    if !linker_accepts(&out, &version_script) {
        println!(
            "cargo::warning=this linker leaves the cl* front out of cargo's libhalide_ze.so; for LD_PRELOAD, use the one that CMake builds"
        );
        return;
    }
    println!("cargo::rustc-cdylib-link-arg={version_script}");
    for name in names.lines() {
        println!("cargo::rustc-cdylib-link-arg=-Wl,--defsym={name}=halide_ze_front_{name}");
    }
}
