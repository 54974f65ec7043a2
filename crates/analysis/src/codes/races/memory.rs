//! What the memory of a race or a lock is called. No name is better than a wrong one.

use finding::{Location, Place, counted};
use record::Module;
use record::memory::{Home, Spot, StackSpot};
use record::races::Unit;
use symbols::{Mention, Role, Variable};

use super::accesses::Side;
use super::element;
use super::moved::{Statement, Tie};
use crate::codes::memory::subject::mentions;
use crate::scene::Scene;

/// Of the scalars that optimisers pack into a vector, in bytes.
const SMALLEST_LANE: u32 = 4;

#[derive(Default)]
pub struct Memory {
    /// Such as "`u[2001]`" or "an element of `u`".
    pub name: Option<String>,
    /// Such as `u`.
    pub variable: Option<String>,
    /// How the source writes it where it is written.
    pub mention: Option<Mention>,
    pub is_atomic: bool,
    pub is_static: bool,
    /// Its allocation.
    pub origin: Option<Place>,
    /// The further scalars that one vector store writes.
    pub neighbours: Vec<String>,
    /// What an optimiser has made the accesses from.
    pub statements: Vec<Statement>,
}

impl Memory {
    /// `places` are those that use it.
    pub fn at(scene: &Scene, home: &Home, modules: &[Module], places: &[&Place]) -> Self {
        match home {
            Home::Unknown => Self::default(),
            Home::Variable(spot) => Self::of_variable(scene, spot, modules, places).unwrap_or_default(),
            Home::Block { size, offset, allocated } => {
                let label = format!("it lies at offset {offset} of the {} allocated here", counted(*size, "byte"));
                let origin = scene.observed_place(modules, allocated, label);
                Self { origin: Some(origin).filter(|place| !place.path.is_empty()), ..Self::default() }
            }
        }
    }

    fn of_variable(scene: &Scene, spot: &Spot, modules: &[Module], places: &[&Place]) -> Option<Self> {
        let mut variable = scene.symbols.variable(modules, spot)?;
        variable = variable.member.take().map_or(variable, |member| *member);
        let lines = places.iter().flat_map(|place| &place.path);
        let mut statements = lines.filter_map(|line| scene.symbols.statement(line));
        let is_in_region = |line: &Location| {
            let outline = scene.symbols.outline(line)?;
            let region = outline.constructs_around(line.line?).find(|construct| construct.starts_threads())?;
            Some(outline.mentions_in(region).any(|mention| mention.root == variable.name))
        };
        let is_in_a_region = || places.iter().any(|place| place.path.first().and_then(is_in_region) == Some(true));
        // GCC's record of a region's shared variables may have the slot of another.
        if variable.may_be_lent && !statements.any(|text| mentions(&text, &variable.name)) && !is_in_a_region() {
            return None;
        }
        Some(Self::named(variable, spot))
    }

    fn named(variable: Variable, spot: &Spot) -> Self {
        let element = element::of(&variable);
        Self {
            name: Some(format!("`{}`", element.expression)),
            variable: Some(variable.name),
            is_atomic: element.is_atomic,
            is_static: matches!(spot, Spot::Static { .. }),
            ..Self::default()
        }
    }

    /// The same as [`Self::at`], and also GCC's copy of a shared scalar.
    fn of_sides(scene: &Scene, home: &Home, modules: &[Module], sides: &[Side; 2]) -> Self {
        let copy = |spot: &Spot| {
            let Spot::Stack(on_stack) = spot else { return None };
            // A task has a record of its own.
            let mut paths =
                sides.iter().filter(|side| side.access.actor.unit != Unit::Task).map(|side| &side.access.path);
            paths.find_map(|path| scene.symbols.shared_with_region(modules, on_stack, path))
        };
        let places = [&sides[0].place, &sides[1].place];
        let Home::Variable(spot) = home else { return Self::at(scene, home, modules, &places) };
        let at = |spot: Spot| match copy(&spot) {
            Some(variable) => Self::named(variable, &spot),
            None => Self::at(scene, &Home::Variable(spot), modules, &places),
        };
        let mut memory = at(*spot);
        // Only if both are one instruction is it known how far they overlap.
        let [first, second] = sides.each_ref().map(|side| side.access);
        if first.path.first() == second.path.first() && memory.variable.is_some() {
            let scalars = sides[0].shared_scalars();
            let further = (SMALLEST_LANE..first.bytes).step_by(SMALLEST_LANE as usize);
            memory.neighbours = further.filter_map(|bytes| at(shifted(*spot, bytes)).variable).collect();
            memory.neighbours.dedup();
            memory.neighbours.retain(|name| {
                Some(name) != memory.variable.as_ref() && scalars.iter().any(|scalar| scalar.root == *name)
            });
        }
        memory
    }

    /// What debug information does not tell, the source may. The sides' variables are then underlined.
    pub fn of_race(scene: &Scene, home: &Home, modules: &[Module], sides: &mut [Side; 2]) -> Self {
        let mut memory = Self::of_sides(scene, home, modules, sides);
        let pointer = memory.origin.as_ref().and_then(|origin| pointer(scene, origin));
        memory.read_source(sides, home, pointer.as_ref());
        if let Some(mention) = memory.mention.as_ref().filter(|_| memory.name.is_none()) {
            let is_element = !mention.subscripts.is_empty() && !mention.path.contains(['[', '(']);
            memory.name = Some(format!("{}`{}`", if is_element { "an element of " } else { "" }, mention.path));
            memory.variable = Some(mention.root.clone());
        }
        if let Some((pointer, origin)) = pointer.zip(memory.origin.as_mut()) {
            memory.name.get_or_insert(format!("memory allocated for `{pointer}`"));
            origin.callee = pointer;
        }
        let names = [memory.mention.as_ref().map(|mention| &mention.root), memory.variable.as_ref()];
        for side in sides {
            let source = side.place.path.first().and_then(|line| line.source.as_deref()).unwrap_or_default();
            if let Some(name) = names.into_iter().flatten().find(|name| mentions(source, name)) {
                side.place.callee = name.clone();
            }
        }
        memory
    }

    /// Finds its mention, and the statements of the sides that an optimiser has moved. `pointer` is its block's.
    pub fn read_source(&mut self, sides: &mut [Side; 2], home: &Home, pointer: Option<&String>) {
        let is_on_heap = matches!(home, Home::Block { .. });
        self.mention = self.in_source(sides, is_on_heap);
        if self.variable.is_none() && sides[0].anchor.is_some() && matches!(home, Home::Variable(Spot::Stack(_))) {
            match sides[0].shared_targets()[..] {
                [only] if only.is_whole() && sides[0].candidates().is_empty() => self.mention = Some(only.clone()),
                // The store of one scalar may have the line of another's.
                _ if sides[0].shared_scalars().len() > 1 => drop(self.mention.take_if(|mention| mention.is_whole())),
                _ => {}
            }
        }
        let root = self.variable.as_ref().or(self.mention.as_ref().map(|mention| &mention.root)).or(pointer).cloned();
        let path = self.mention.as_ref().filter(|one| Some(&one.root) == root.as_ref()).map(|one| one.path.clone());
        let is_meant = |mention: &Mention| {
            Some(&mention.root) == root.as_ref()
                && path.as_ref().is_none_or(|path| *path == mention.path)
                && !(is_on_heap && mention.is_whole())
        };
        for (index, side) in sides.iter_mut().enumerate() {
            let mut add = |mentions: Vec<Mention>, tie| {
                self.statements.extend(mentions.into_iter().map(|mention| Statement { mention, tie, side: index }));
            };
            for name in &self.neighbours {
                add(side.merged_with(name), Tie::MayBeMerged);
            }
            if let Some((found, tie)) = side.moved_from(is_meant) {
                // An update tells more about the fix than the assignment that prepares it.
                let telling = found.iter().find(|one| matches!(one.role, Role::Updated(_))).unwrap_or(&found[0]);
                side.true_line = Some(telling.line());
                if index == 0 && (tie == Tie::Moved || self.mention.is_none()) {
                    let is_one_part = found.iter().all(|one| one.path == telling.path);
                    self.mention = is_one_part.then(|| telling.clone());
                }
                add(found, tie);
            } else if root.is_none() && !is_on_heap && side.anchor.is_some() {
                for scalar in side.shared_scalars() {
                    let found = side.moved_from(|mention| mention.is_whole() && mention.root == scalar.root);
                    add(found.map(|(found, _)| found).unwrap_or_default(), Tie::Suspected);
                }
            }
            if let Some(name) = root.as_ref().filter(|_| !is_on_heap) {
                add(side.merged_with(name), Tie::MayBeMerged);
            }
        }
    }

    /// The first side writes, unless the second is MPI's.
    fn in_source(&self, [first, second]: &[Side; 2], is_on_heap: bool) -> Option<Mention> {
        let mut found = first.candidates();
        let others = second.candidates();
        let column = first.place.path.first()?.column;
        narrow(&mut found, |mention| Some(&mention.root) == self.variable.as_ref());
        narrow(&mut found, |mention| others.iter().any(|other| other.path == mention.path));
        narrow(&mut found, |mention| is_on_heap && !mention.is_whole());
        narrow(&mut found, |mention| mention.columns.as_ref().zip(column).is_some_and(|(all, one)| all.contains(&one)));
        let only = *found.first()?;
        // An access inside a library's function is to the object that both lines name, if to any.
        let is_sure = first.is_direct || others.iter().any(|other| other.path == only.path);
        // An optimiser may give the store of a shared scalar the line of an array's.
        let may_be_scalar = !is_on_heap
            && self.variable.as_ref() != Some(&only.root)
            && !only.is_whole()
            && !second.has_other_element(only)
            && !first.shared_scalars().is_empty();
        (is_sure && !may_be_scalar && found.iter().all(|mention| mention.path == only.path)).then(|| only.clone())
    }

    pub fn is_known(&self) -> bool {
        self.name.is_some() || self.origin.is_some()
    }
}

fn shifted(spot: Spot, bytes: u32) -> Spot {
    let shift = |distance: i64| distance.saturating_add(bytes.into());
    match spot {
        Spot::Static { module, address } => Spot::Static { module, address: address.saturating_add(bytes.into()) },
        Spot::Stack(at) => Spot::Stack(StackSpot {
            from_cfa: shift(at.from_cfa),
            from_sp: shift(at.from_sp),
            from_fp: at.from_fp.map(shift),
            ..at
        }),
    }
}

/// Keeps those that fit, if any does.
fn narrow(mentions: &mut Vec<&Mention>, fits: impl Fn(&Mention) -> bool) {
    if mentions.iter().any(|mention| fits(mention)) {
        mentions.retain(|mention| fits(mention));
    }
}

/// The one variable to which the line of an allocation assigns.
fn pointer(scene: &Scene, origin: &Place) -> Option<String> {
    let line = origin.path.first()?;
    let outline = scene.symbols.outline(line)?;
    let mut targets = outline.mentions_on(line.line?).filter(|mention| mention.is_written());
    let only = targets.next().filter(|only| only.is_whole())?;
    targets.next().is_none().then(|| only.root.clone())
}
