//! What the memory of a race or a lock is called.

use finding::{Place, counted};
use record::Module;
use record::memory::Home;

use crate::scene::Scene;

#[derive(Default)]
pub struct Memory {
    /// Such as `u[2001]`.
    pub expression: Option<String>,
    /// Its declaration or allocation.
    pub origin: Option<Place>,
}

impl Memory {
    pub fn of(scene: &Scene, home: &Home, modules: &[Module]) -> Self {
        match home {
            Home::Unknown => Self::default(),
            Home::Variable(spot) => {
                Self { expression: scene.symbols.variable(modules, spot).map(|variable| variable.name), origin: None }
            }
            Home::Block { size, offset, allocated } => {
                let label = format!("at offset {offset} of the {} allocated here", counted(*size, "byte"));
                let origin = Some(scene.observed_place(modules, allocated, "", label));
                Self { expression: None, origin: origin.filter(|place| !place.path.is_empty()) }
            }
        }
    }

    pub fn name(&self) -> String {
        self.expression.as_ref().map_or("the same memory".into(), |expression| format!("`{expression}`"))
    }
}
