//! Names for the locks of one finding.

use record::Module;
use record::races::{LockKind, Taking};

use super::memory::Memory;
use crate::scene::Scene;

/// Such as "mutex `left`". A lock that has no name gets a letter: its place in the cycle.
pub fn name(scene: &Scene, taking: &Taking, modules: &[Module], position: usize) -> String {
    let noun = match taking.kind {
        LockKind::Mutex => "mutex",
        LockKind::ReadWrite => "read-write lock",
        LockKind::Spin => "spin lock",
        LockKind::OpenMp => "lock",
        LockKind::Critical => "critical section",
    };
    let place = scene.observed_place(modules, &taking.path, String::new());
    let memory = Memory::at(scene, &taking.lock, modules, &[&place]);
    // Compilers keep a critical section's lock in a variable such as `.gomp_critical_user_io.var`.
    let section = |symbol: String| {
        let name = symbol.split_once("critical_user_")?.1.trim_end_matches(".var");
        (!name.is_empty()).then(|| format!("`{name}`"))
    };
    match if taking.kind == LockKind::Critical { memory.variable.and_then(section) } else { memory.name } {
        Some(name) => format!("{noun} {name}"),
        None => format!("{noun} {}", char::from(b'A' + (position % 26) as u8)),
    }
}
