//! gdb's command line.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use mpi_api::modules::{Owner, owner};
use record::hold::HELD_SYMBOL;

/// gdb's own commands cannot pick a thread by the kernel's id.
const LANDING: &str = include_str!("landing.py");

pub fn is_installed() -> bool {
    let is_program = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join("gdb").metadata().is_ok_and(is_program))
}

/// Attaches, and goes to the innermost frame of the program's own in a thread. Only numbers enter gdb's commands.
pub fn command(pid: u32, tid: u32, is_held: bool) -> Command {
    let own_code = stacks::outside::mappings(pid).filter(|mapping| {
        mapping.is_code && owner(mapping.path.rsplit('/').next().unwrap_or_default()) == Owner::Program
    });
    let own_code: Vec<(usize, usize)> = own_code.map(|mapping| (mapping.range.start, mapping.range.end)).collect();
    let mut gdb = Command::new("gdb");
    gdb.args(["-q", "-p", &pid.to_string()]);
    if is_held {
        let release = format!("set var *(int *) &{HELD_SYMBOL} = 0");
        gdb.args(["-ex", "set language c", "-ex", &release, "-ex", "set language auto"]);
    }
    gdb.args(["-ex", &format!("python {LANDING}\nland({tid}, {own_code:?})")]);
    gdb
}
