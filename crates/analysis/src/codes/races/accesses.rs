//! The two sides of a race.

use std::sync::Arc;

use finding::{Location, Place, counted};
use record::races::{Access, AccessKind, Race, Unit};
use record::{Frame, Module};
use symbols::{Construct, Mention, Outline, Role};

use super::{line_of, place_of};
use crate::scene::Scene;
use crate::scene::paths::is_outlined;

pub struct Side<'r> {
    pub access: &'r Access,
    pub place: Place,
    /// Of the place's file.
    pub outline: Option<Arc<Outline>>,
    /// The place's own code makes the access, and not a function that it calls.
    pub is_direct: bool,
    /// A library without source makes it, which may touch any of the call's arguments, or memory of its own.
    pub is_in_library: bool,
    /// For a load or store in optimised code: a line of the function or construct that it came from.
    pub anchor: Option<Location>,
    /// The line of its statement, where an optimiser has given it another.
    pub true_line: Option<u32>,
}

pub fn is_mpis(access: &Access) -> bool {
    matches!(access.kind, AccessKind::MpiRead | AccessKind::MpiWrite)
}

pub fn changes(access: &Access) -> bool {
    !matches!(access.kind, AccessKind::Read | AccessKind::AtomicRead | AccessKind::MpiRead)
}

/// Such as "task".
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

/// The last line before an instruction that has none, in the same function.
fn line_before(scene: &Scene, modules: &[Module], frame: &Frame, own: &Location) -> Option<Location> {
    const FARTHEST: u64 = 64;
    let &Frame::Native { module, address } = frame else { return None };
    let earlier = (address.saturating_sub(FARTHEST)..address).rev().map(|address| Frame::Native { module, address });
    let places = earlier.filter_map(|frame| scene.symbols.resolve(modules, &frame).pop());
    let nearest = places.take_while(|place| place.function == own.function).find(|place| place.line.is_some())?;
    Some(Location { address: own.address, ..nearest })
}

/// The program's own comes before MPI's, and a write before a read.
pub fn sides<'r>(scene: &Scene, race: &'r Race, modules: &[Module]) -> [Side<'r>; 2] {
    let side = |access: &'r Access| {
        let mut place = place_of(scene, modules, &access.path, label(access));
        let innermost = access.path.first().map(|frame| scene.symbols.resolve(modules, frame).swap_remove(0));
        let is_own_line = innermost.as_ref().map(line_of) == place.path.first().map(line_of) && innermost.is_some();
        let is_direct = is_own_line && access.bytes > 0;
        let is_elsewhere = |inner: &Location| place.path.first().is_some_and(|shown| shown.module != inner.module);
        let is_in_library = innermost.as_ref().is_some_and(|inner| inner.line.is_none() && is_elsewhere(inner));
        let function = access.path.first().and_then(|frame| scene.symbols.optimised_function(modules, frame));
        let anchor = function.zip(innermost).filter(|_| access.bytes > 0).and_then(|(declared, innermost)| {
            match innermost.line {
                Some(_) => place.path.first().filter(|_| is_direct).cloned(),
                None if is_outlined(&innermost) => place.path.first().cloned(),
                None => Some(Location { function: innermost.function, module: innermost.module, ..declared }),
            }
        });
        if anchor.is_some()
            && let Some(shown) = place.path.first_mut().filter(|shown| shown.line.is_none())
            && let Some(nearest) = access.path.first().and_then(|frame| line_before(scene, modules, frame, shown))
        {
            *shown = nearest;
            place.label += "; the optimiser has left it no line, and this is the nearest";
        }
        let outline = anchor.as_ref().or(place.path.first()).and_then(|line| scene.symbols.outline(line));
        Side { access, place, outline, is_direct, is_in_library, anchor, true_line: None }
    };
    let mut sides = race.accesses.each_ref().map(side);
    sides.sort_by_key(|side| (is_mpis(side.access), !changes(side.access), side.line(), side.access.actor.thread));
    sides
}

impl Side<'_> {
    pub fn line(&self) -> Option<u32> {
        self.true_line.or_else(|| self.anchor.as_ref().or(self.place.path.first())?.line)
    }

    /// The OpenMP constructs whose text holds it, innermost first.
    pub fn constructs(&self) -> impl Iterator<Item = &Construct> {
        self.outline.as_deref().zip(self.line()).into_iter().flat_map(|(outline, line)| outline.constructs_around(line))
    }

    /// What the access may be in its statement.
    pub fn candidates(&self) -> Vec<&Mention> {
        let Some((outline, line)) = self.outline.as_deref().zip(self.line()) else { return Vec::new() };
        let fits = |mention: &&Mention| match self.is_direct {
            // It has no line of its own.
            false if self.anchor.is_some() && self.true_line.is_none() => false,
            false if self.is_in_library => mention.role == Role::Called,
            true if changes(self.access) => mention.is_written(),
            true => mention.role != Role::Assigned,
            false => mention.role == Role::Called || !mention.subscripts.is_empty() || mention.is_written(),
        };
        outline.mentions_on(line).filter(fits).filter(|mention| !self.is_private(outline, mention)).collect()
    }

    /// The variables that its region writes as a whole, and shares: a mention that writes each.
    pub fn shared_scalars(&self) -> Vec<&Mention> {
        self.shared_targets().into_iter().filter(|one| one.is_whole()).collect()
    }

    /// The same, with the elements, members and pointers' targets that it writes.
    pub fn shared_targets(&self) -> Vec<&Mention> {
        let Some((outline, region)) = self.outline.as_deref().zip(self.region()) else { return Vec::new() };
        let mut written: Vec<&Mention> = outline.mentions_in(region).filter(|one| one.is_written()).collect();
        written.sort_by_key(|mention| (&mention.root, mention.is_whole()));
        written.dedup_by_key(|mention| (&mention.root, mention.is_whole()));
        let inside = || outline.constructs.iter().filter(|construct| region.lines.contains(construct.lines.start()));
        written.retain(|mention| {
            !mention.is_whole() || !inside().any(|construct| owns(outline, construct, &mention.root))
        });
        written
    }

    /// The innermost construct that starts threads.
    pub fn region(&self) -> Option<&Construct> {
        self.constructs().find(|construct| construct.starts_threads())
    }

    /// Whether its statement has the array with other subscripts.
    pub fn has_other_element(&self, mention: &Mention) -> bool {
        self.candidates().iter().any(|other| other.path == mention.path && other.subscripts != mention.subscripts)
    }

    /// An optimiser may give a store the line of a loop's head, whose counter is then not what races.
    fn is_private(&self, outline: &Outline, mention: &Mention) -> bool {
        // What is private to a thread, the tasks and the nested regions that it makes may share.
        let shares = |construct: &Construct| construct.starts_threads() || construct.is("task");
        let Some(unit) = self.constructs().find(|construct| shares(construct)) else { return mention.is_declaration };
        let is_inside = |construct: &&Construct| construct.lines.start() >= unit.lines.start();
        let mut nested =
            outline.constructs.iter().filter(|other| *other != unit && unit.lines.contains(other.lines.start()));
        mention.is_whole()
            && !nested.any(shares)
            && self.constructs().take_while(is_inside).any(|construct| owns(outline, construct, &mention.root))
    }
}

/// Whether the construct gives each thread its own variable of this name.
fn owns(outline: &Outline, construct: &Construct, name: &str) -> bool {
    let counter = outline.mentions_in(construct).find(|first| first.is_written()).filter(|_| construct.is_loop());
    construct.privatises(name)
        || counter.is_some_and(|counter| counter.root == name)
        || outline.mentions_in(construct).any(|other| other.is_declaration && other.root == name)
}
