//! What the memory of a race or a lock is called. No name is better than a wrong one.

use finding::{Location, Place, counted};
use record::Module;
use record::memory::{Home, Spot};
use symbols::Mention;

use super::accesses::Side;
use super::element;
use crate::codes::memory::subject::mentions;
use crate::scene::Scene;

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
        let element = element::of(&variable);
        Some(Self {
            name: Some(format!("`{}`", element.expression)),
            variable: Some(variable.name),
            is_atomic: element.is_atomic,
            is_static: matches!(spot, Spot::Static { .. }),
            ..Self::default()
        })
    }

    /// What debug information does not tell, the source may. The sides' variables are then underlined.
    pub fn of_race(scene: &Scene, home: &Home, modules: &[Module], sides: &mut [Side; 2]) -> Self {
        let mut memory = Self::at(scene, home, modules, &[&sides[0].place, &sides[1].place]);
        memory.mention = memory.in_source(sides, matches!(home, Home::Block { .. }));
        if let Some(mention) = memory.mention.as_ref().filter(|_| memory.name.is_none()) {
            let is_element = !mention.subscripts.is_empty() && !mention.path.contains(['[', '(']);
            memory.name = Some(format!("{}`{}`", if is_element { "an element of " } else { "" }, mention.path));
            memory.variable = Some(mention.root.clone());
        }
        if let Some((pointer, origin)) =
            memory.origin.as_mut().and_then(|origin| Some((pointer(scene, origin)?, origin)))
        {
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

    /// The first side writes, unless the second is MPI's.
    pub fn in_source(&self, [first, second]: &[Side; 2], is_on_heap: bool) -> Option<Mention> {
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
