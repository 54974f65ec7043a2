//! A sighting in the program's own terms.

use std::cell::OnceCell;

use finding::{Location, Place, counted};
use record::Process;
use record::memory::{Home, Sighting, Spot};
use symbols::{Kind, Type, Variable};

use super::layout::part_at;
use crate::scene::Scene;

pub struct Subject<'s> {
    pub scene: &'s Scene<'s, 's>,
    pub process: &'s Process,
    pub sighting: &'s Sighting,
    pub variable: Option<Variable>,
    statement: OnceCell<String>,
}

/// Whether source text has the word. Debug information has Fortran's names in lower case.
pub fn mentions(text: &str, word: &str) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|found| found.eq_ignore_ascii_case(word))
}

impl<'s> Subject<'s> {
    pub fn new(scene: &'s Scene<'s, 's>, process: &'s Process, sighting: &'s Sighting) -> Self {
        let variable = match &sighting.home {
            Home::Variable(spot) => scene.symbols.variable(&process.code.modules, spot),
            _ => None,
        };
        Self { scene, process, sighting, variable, statement: OnceCell::new() }
    }

    pub fn procedure(&self) -> &str {
        model::procedure(self.process, self.sighting.site)
    }

    fn position(&self) -> Option<Location> {
        self.scene.position(self.process, self.sighting.site)
    }

    /// The text of the statement that calls MPI; empty without the source.
    pub fn statement(&self) -> &str {
        self.statement.get_or_init(|| {
            let innermost = self.scene.site_path(self.process, self.sighting.site).into_iter().next();
            innermost.and_then(|line| self.scene.symbols.statement(&line)).unwrap_or_default()
        })
    }

    /// Whether the variable, rather than a temporary in its slot, is surely what the address means.
    /// It is if the statement that its function is running uses it.
    pub fn is_surely(&self, variable: &Variable) -> bool {
        let Home::Variable(Spot::Stack(spot)) = &self.sighting.home else { return true };
        let symbols = self.scene.symbols;
        let lines = symbols.resolve(&self.process.code.modules, &spot.frame());
        let has_begun = lines.iter().any(|line| line.line >= variable.declared.line);
        !variable.may_be_lent && has_begun
            || lines.iter().filter_map(|line| symbols.statement(line)).any(|text| mentions(&text, &variable.name))
    }

    /// Whether the statement that calls MPI names the variable, so that no other type was put on it on the way.
    pub fn is_direct(&self, variable: &Variable) -> bool {
        mentions(self.statement(), &variable.name)
    }

    /// The variables that hold the buffer's address.
    pub fn holders(&self) -> impl Iterator<Item = Variable> {
        self.sighting.holders.iter().filter_map(|spot| self.scene.symbols.variable(&self.process.code.modules, spot))
    }

    /// A holder's expression and what it points at, if the call names it. Others may be left over from earlier.
    pub fn pointee<'v>(&self, holder: &'v Variable) -> Option<(String, &'v Type)> {
        let part = part_at(holder, holder.offset).filter(|part| part.start == holder.offset)?;
        let (Kind::Pointer(Some(element)) | Kind::Descriptor(element)) = &part.layout.kind else { return None };
        let mut names = part.expression.split(['.', '%', '[', ']', '(', ':', ')']).filter(|name| !name.is_empty());
        names.all(|name| mentions(self.statement(), name)).then(|| (part.expression.clone(), &**element))
    }

    pub fn pointer_hint(&self) -> Option<String> {
        let variable = self.variable.as_ref()?;
        let part = part_at(variable, variable.offset)?;
        (matches!(part.layout.kind, Kind::Pointer(_)) && part.records.is_empty()).then(|| {
            format!("the call gets the address of the pointer in `{}`, not what it points at", part.expression)
        })
    }

    /// The function in whose frame it lies.
    pub fn frame_owner(&self) -> Option<String> {
        let Home::Variable(Spot::Stack(spot)) = &self.sighting.home else { return None };
        self.scene.symbols.resolve(&self.process.code.modules, &spot.frame()).pop()?.function
    }

    pub fn call(&self, label: String) -> Place {
        self.scene.place([], self.process, self.sighting.site, label)
    }

    /// The declaration or the allocation, if its line is known.
    pub fn origin(&self) -> Option<Place> {
        let place = match (&self.sighting.home, &self.variable) {
            (Home::Block { size, allocated, .. }, _) => {
                let label = format!("{} allocated here", counted(*size, "byte"));
                self.scene.frames_place(&self.process.code.modules, allocated, label)
            }
            (_, Some(variable)) if self.is_surely(variable) => declaration(variable, counted(variable.size, "byte")),
            _ => return None,
        };
        place.path.first()?.line.map(|_| place)
    }

    pub fn identity(&self) -> (Option<Location>, Option<Location>, String) {
        let line = |location: Location| match location.line {
            Some(_) => Location { file: location.file, line: location.line, ..Location::default() },
            None => location,
        };
        let origin = self.origin().and_then(|place| place.path.into_iter().next());
        (self.position().map(line), origin.map(line), self.sighting.argument.clone())
    }
}

pub fn declaration(variable: &Variable, detail: String) -> Place {
    Place {
        label: format!("`{}` is declared here: {detail}", variable.name),
        callee: variable.name.clone(),
        path: vec![variable.declared.clone()],
        ..Place::default()
    }
}
