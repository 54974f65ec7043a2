//! The statements behind an access that an optimiser has moved off its line, or merged with others.
//!
//! A shared scalar is kept in a register, loaded before its loop and stored after it. Equal ends of sections become one.

use std::ops::RangeInclusive;

use finding::Place;
use record::races::Unit;
use symbols::{Construct, Mention, Outline, Role};

use super::accesses::{Side, changes};
use crate::scene::Scene;

const MOST_STATEMENTS: usize = 4;

/// How a statement is tied to an access at another line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tie {
    /// The access's own line has nothing that it could be.
    Moved,
    /// Its line has something else that it could be, such as a pointer's target.
    MayBeMoved,
    /// Its line is right, but it may stand for this statement too.
    MayBeMerged,
    /// The variable is not known.
    Suspected,
}

pub struct Statement {
    pub mention: Mention,
    pub tie: Tie,
    /// The index of the access.
    pub side: usize,
}

impl Side<'_> {
    /// Those that make such an access to what `is_meant`, if its own line does not.
    pub fn moved_from(&self, is_meant: impl Fn(&Mention) -> bool) -> Option<(Vec<Mention>, Tie)> {
        let (outline, anchor) = self.outline.as_deref().zip(self.anchor.as_ref()?.line)?;
        let own = self.candidates();
        if own.iter().any(|mention| is_meant(mention)) {
            return None;
        }
        let fits = |mention: &Mention| match changes(self.access) {
            true => mention.is_written(),
            false => mention.role != Role::Assigned,
        };
        let constructs: Vec<&Construct> = outline.constructs_around(anchor).collect();
        // No access leaves its region, which is a function of its own.
        let within = constructs.iter().position(|one| one.starts_threads()).map_or(constructs.len(), |last| last + 1);
        let function = constructs.is_empty().then(|| outline.function_around(anchor));
        let scopes = constructs[..within].iter().map(|construct| construct.lines.clone()).chain(function);
        // Without a line, a task's access is shown at the region around the task.
        let is_in_unit = |mention: &Mention| {
            self.access.actor.unit != Unit::Task
                || constructs.is_empty()
                || outline.constructs_around(mention.line()).any(|construct| construct.directive.contains("task"))
        };
        let in_scope = |scope| shared_in(outline, &scope, |one| is_meant(one) && fits(one) && is_in_unit(one));
        let found = scopes.map(in_scope).find(|found| !found.is_empty())?;
        Some((found, if own.iter().all(|mention| mention.is_whole()) { Tie::Moved } else { Tie::MayBeMoved }))
    }

    /// All uses of a scalar in its loop or its sections: no barrier parts them, and one register may serve them all.
    pub fn merged_with(&self, name: &str) -> Vec<Mention> {
        let Some(outline) = self.outline.as_deref().filter(|_| self.anchor.is_some()) else { return Vec::new() };
        let shares_work = |one: &&Construct| one.is_loop() || one.has_sections();
        let construct = self.constructs().find(|one| one.directive != "section").filter(shares_work);
        let is_it = |mention: &Mention| mention.is_whole() && mention.root == name;
        construct.map(|construct| shared_in(outline, &construct.lines, is_it)).unwrap_or_default()
    }
}

fn shared_in(outline: &Outline, scope: &RangeInclusive<u32>, is_wanted: impl Fn(&Mention) -> bool) -> Vec<Mention> {
    let is_private = |mention: &Mention| {
        let mut around = outline.constructs_around(mention.line()).filter(|one| scope.contains(one.lines.start()));
        mention.is_declaration || mention.is_whole() && around.any(|construct| construct.privatises(&mention.root))
    };
    let inside = outline.mentions.iter().filter(|mention| scope.contains(&mention.line()));
    inside.filter(|mention| is_wanted(mention) && !is_private(mention)).cloned().collect()
}

/// The surest first, and of equals the writes.
pub fn places(scene: &Scene, sides: &[Side; 2], statements: &[Statement]) -> Vec<Place> {
    let mut statements: Vec<&Statement> = statements.iter().collect();
    statements.sort_by_key(|one| (one.tie as u8, !one.mention.is_written()));
    let place = |&Statement { ref mention, tie, side }: &Statement| {
        let line = scene.symbols.beside(sides[side].anchor.as_ref()?, mention.line());
        let writes = changes(sides[side].access);
        let access = if writes { "write" } else { "read" };
        let why = match tie {
            Tie::Moved => format!("the optimiser has moved the {access}"),
            Tie::MayBeMoved => format!("the optimiser may have moved the {access}"),
            Tie::MayBeMerged => "the optimiser may have merged this with the above".into(),
            Tie::Suspected => format!("it may be this {access}, moved by the optimiser"),
        };
        let deed = if mention.role == Role::Assigned || mention.is_written() && writes { "assigned" } else { "used" };
        let label = format!("`{}` is {deed} here; {why}", mention.path);
        Some(Place { label, callee: mention.root.clone(), path: vec![line], ..Place::default() })
    };
    statements.into_iter().filter_map(place).collect()
}

/// Adds a few of `statements` that tell something new.
pub fn add(places: &mut Vec<Place>, statements: impl IntoIterator<Item = Place>) {
    let most = places.len() + MOST_STATEMENTS;
    let key = |place: &Place| (place.path.first().map(super::line_of), place.callee.clone());
    for statement in statements {
        if places.len() < most && places.iter().all(|place| key(place) != key(&statement)) {
            places.push(statement);
        }
    }
}
