//! Tests on programs that real compilers have built.

#[cfg(target_arch = "x86_64")]
mod atomics;
mod resolve;
mod variables;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use object::Object;
use record::Module;
use tempfile::TempDir;

fn shell(folder: &TempDir, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// `build` makes the program `solver`.
fn built(build: &str) -> (TempDir, Module) {
    let folder = TempDir::new().unwrap();
    shell(&folder, concat!("cp '", env!("CARGO_MANIFEST_DIR"), "'/tests/programs/* . && cc -c mark.c"));
    shell(&folder, build);
    let path = folder.path().join("solver");
    let (bytes, metadata) = (fs::read(&path).unwrap(), fs::metadata(&path).unwrap());
    let module = Module {
        path: path.to_str().unwrap().to_owned(),
        build_id: object::File::parse(&*bytes).unwrap().build_id().unwrap().unwrap_or_default().to_vec(),
        size: metadata.len(),
        modified: (metadata.mtime() * 1_000_000_000 + metadata.mtime_nsec()) as u64,
    };
    (folder, module)
}
