//! Addresses to functions and source lines.

use finding::Location;
use record::{Frame, Module};

#[derive(Default)]
pub struct Symbolizer {}

impl Symbolizer {
    /// Keeps the module's file open, so that it still resolves after a rebuild. Reads nothing yet.
    pub fn pin(&self, _module: &Module) {}

    /// The frame and what was inlined into it, innermost first; never empty.
    pub fn resolve(&self, _modules: &[Module], _frame: &Frame) -> Vec<Location> { todo!() }

    /// The same from the symbol table alone, for system libraries, whose debug files are large.
    pub fn name(&self, _modules: &[Module], _frame: &Frame) -> Location { todo!() }
}
