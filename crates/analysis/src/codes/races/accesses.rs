//! The two sides of a race.

use finding::{Place, counted};
use record::Module;
use record::races::{Access, AccessKind, Race, Unit};

use crate::scene::Scene;

pub fn is_mpis(access: &Access) -> bool {
    matches!(access.kind, AccessKind::MpiRead | AccessKind::MpiWrite)
}

pub fn changes(access: &Access) -> bool {
    !matches!(access.kind, AccessKind::Read | AccessKind::AtomicRead | AccessKind::MpiRead)
}

/// Such as "a task".
pub fn unit_name(unit: Unit) -> Option<&'static str> {
    match unit {
        Unit::Thread | Unit::Region => None,
        Unit::Task => Some("task"),
        Unit::Section => Some("section"),
        Unit::Chunk => Some("loop chunk"),
        Unit::Team => Some("team"),
    }
}

fn label(access: &Access) -> String {
    let size = if access.bytes == 0 { String::new() } else { counted(access.bytes.into(), "byte") + " " };
    let deed = match access.kind {
        AccessKind::Read => "read",
        AccessKind::Write => "written",
        AccessKind::AtomicRead => "read atomically",
        AccessKind::AtomicWrite => "written atomically",
        AccessKind::Free => "freed",
        AccessKind::MpiRead => return "MPI may read it from this call until the operation is complete".into(),
        AccessKind::MpiWrite => return "MPI may write it from this call until the operation is complete".into(),
    };
    let unit = unit_name(access.actor.unit).map(|unit| format!(", in a {unit}")).unwrap_or_default();
    format!("{size}{deed} by thread {}{unit}", access.actor.thread)
}

/// Each with its place. The program's own comes before MPI's, and a write before a read.
pub fn sides<'r>(scene: &Scene, race: &'r Race, modules: &[Module]) -> [(&'r Access, Place); 2] {
    let side = |access: &'r Access| (access, scene.observed_place(modules, &access.path, "", label(access)));
    let mut sides = race.accesses.each_ref().map(side);
    sides.sort_by_key(|(access, place)| {
        (is_mpis(access), !changes(access), place.path.first().map(|first| first.line), access.actor.thread)
    });
    sides
}
