//! Builds the libraries of the probe and the race detector, which the program carries inside itself so that
//! `cargo install` delivers all of mpiscope. Cargo cannot depend on a cdylib, so a second cargo builds them.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SOURCES: [&str; 10] = [
    "crates/probe",
    "crates/race",
    "crates/rewriter",
    "crates/symbols",
    "crates/finding",
    "crates/stacks",
    "crates/record",
    "crates/mpi-api",
    "Cargo.toml",
    "Cargo.lock",
];
/// The threshold lets `catch_unwind` be inlined into the wrappers, whose state then stays in registers.
const FLAGS: [&str; 2] = ["-Cforce-frame-pointers=yes", "-Cllvm-args=-inlinehint-threshold=4000"];
const UNWINDER: &str = "libgcc_s.so.1";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut hasher = DefaultHasher::new();
    for (name, is_possible) in [("probe", true), ("race", env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64")] {
        let library = if is_possible { build(name, &workspace, &out)? } else { Vec::new() };
        hasher.write(&library);
        fs::write(out.join(format!("libmpiscope_{name}.so")), library)?;
    }
    println!("cargo::rustc-env=MPISCOPE_PROBE_HASH={:016x}", hasher.finish());
    Ok(())
}

fn build(name: &str, workspace: &Path, out: &Path) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let (package, target) = (format!("mpiscope-{name}"), env::var("TARGET")?);
    // The probe is the same for every profile, so they share one folder, which cargo locks. It
    // cannot be the outer cargo's own, which is locked already.
    let shared = out.ancestors().nth(4).unwrap_or(out).join("probe-build");

    let inherited = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let flags: Vec<&str> = inherited.split('\x1f').filter(|flag| !flag.is_empty()).chain(FLAGS).collect();
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(workspace).args(["rustc", "--package", &package, "--profile", "probe", "--target", &target]);
    cargo
        .env("CARGO_TARGET_DIR", &shared)
        .env("CARGO_BUILD_BUILD_DIR", &shared)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    for wrapper in ["RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS"] {
        cargo.env_remove(wrapper);
    }
    // The outer cargo may have its linker from the command line, or from a folder's settings.
    if let Some(linker) = env::var_os("RUSTC_LINKER").map(PathBuf::from) {
        cargo.env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace(['-', '.'], "_")), &linker);
        // Zig answers `-lgcc_s` with a static unwinder of its own.
        if linker.file_name().is_some_and(|name| name.to_string_lossy().contains("zig")) {
            cargo.args(["--", "-C", &format!("link-arg={}", system_unwinder()?.display())]);
        }
    }
    if !cargo.stdout(std::io::stderr()).status()?.success() {
        return Err(format!("{package} did not build").into());
    }

    let library = fs::read(shared.join(target).join("probe").join(format!("libmpiscope_{name}.so")))?;
    // A program's C++ exception would reach a second unwinder with the first one's state, and crash.
    if !library.windows(UNWINDER.len()).any(|bytes| bytes == UNWINDER.as_bytes()) {
        return Err(format!("{package} must link {UNWINDER} dynamically, and this linker did not").into());
    }
    Ok(library)
}

fn system_unwinder() -> Result<PathBuf, Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=TARGET_CC");
    let compiler = env::var("TARGET_CC").unwrap_or("cc".into());
    let answer = Command::new(&compiler).arg(format!("-print-file-name={UNWINDER}")).output();
    let answer = answer.map_err(|error| format!("cannot ask {compiler} for {UNWINDER}: {error}"))?;
    fs::canonicalize(String::from_utf8(answer.stdout)?.trim_end())
        .map_err(|_| format!("{compiler} has no {UNWINDER}; set TARGET_CC to a GCC for the target").into())
}
